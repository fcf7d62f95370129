"""The first admin, and one-time sign-in links."""

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone


class _SignInTokens(PasswordResetTokenGenerator):
    key_salt = "wrongcode.sign-in"

    def _make_hash_value(self, user: AbstractBaseUser, timestamp: int) -> str:
        # Django's own drops the microseconds, so a link could be used twice within a second.
        return f"{user.pk}{user.password}{user.last_login}{timestamp}"


_tokens = _SignInTokens()


def first_admin() -> User:
    admin = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
    return admin or User.objects.create_superuser("admin")


def sign_in_link(user: User) -> str:
    return settings.SITE_URL + reverse("sign-in-link", args=[user.pk, _tokens.make_token(user)])


@transaction.atomic
def redeem(user_id: int, token: str) -> User | None:
    user = User.objects.select_for_update().filter(pk=user_id, is_active=True).first()
    if user is None or not _tokens.check_token(user, token):
        return None
    user.last_login = timezone.now()  # which spends the link
    user.save(update_fields=["last_login"])
    return user
