import pytest
from django.contrib.auth.models import User
from django.test import Client

from dashboard.domain.roles import Role
from dashboard.services import accounts


def signs_in(link):
    client = Client()
    client.get(link.partition(":8000")[2])
    return client.get("/cases/").status_code == 200


def test_a_new_link_ends_that_persons_earlier_one(db):
    ann, bo = (accounts.invite(name, Role.VIEWER) for name in ("ann", "bo"))
    links = [accounts.sign_in_link(user) for user in (bo, ann, ann)]
    assert [signs_in(link) for link in links] == [True, False, True]


@pytest.mark.parametrize(
    "shut",
    [
        lambda user: accounts.set_role(user, Role.NOBODY),
        lambda user: User.objects.filter(pk=user.pk).update(is_active=False),
    ],
    ids=["now", "in release 1"],
)
def test_access_that_is_given_again_revives_nothing(client, admin_client, admin_user, shut):
    user = accounts.invite("ann", Role.TRIAGER)
    client.force_login(user)
    link, token = accounts.sign_in_link(user), accounts.new_token(user, "a")
    others = accounts.new_token(admin_user, "a")
    shut(user)
    accounts.set_role(user, Role.TRIAGER)
    assert client.get("/cases/").status_code == 302
    assert (signs_in(link), accounts.owner_of(token)) == (False, None)
    assert signs_in(accounts.sign_in_link(user))
    assert (admin_client.get("/cases/").status_code, accounts.owner_of(others)) == (200, admin_user)


def test_another_role_keeps_sessions_and_tokens(client, db):
    user = accounts.invite("ann", Role.TRIAGER)
    client.force_login(user)
    token = accounts.new_token(user, "a")
    accounts.set_role(user, Role.VIEWER)
    assert (client.get("/cases/").status_code, accounts.owner_of(token)) == (200, user)
