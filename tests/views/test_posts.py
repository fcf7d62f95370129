from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier
from urllib.parse import parse_qs, urlsplit

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from dashboard.models import Case, Event, Report, Submission, Token
from tests.support import prints, report

COMMAND = "mlir-opt case.mlir --canonicalize | mlir-runner -e main -entry-point-result=void"


@pytest.fixture
def case(make_case):
    return make_case(report(prints(1)))


@pytest.fixture
def browser(admin_user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin_user)
    return client


def filled(client, url, action=None, **typed):
    """Returns where a page's form goes, and what it sends."""
    page = BeautifulSoup(client.get(url).content, "html.parser")
    form = page.select_one(f"form[action='{action}']" if action else "main form[method=post]")
    fields = {field["name"]: field.get("value", "") for field in form.select("input[name]")}
    return action or url, fields | typed


def comment_form(client, case, text="Seen on 19"):
    return filled(client, f"/cases/{case.pk}/", f"/cases/{case.pk}/comment/", text=text)


def comments():
    return Event.objects.filter(kind="comment").count()


def test_a_form_that_is_sent_twice_takes_effect_once(browser, case):
    typed = {"title": "Twice", "program": prints(2), "sides-0-command": COMMAND, "draft": ""}
    for form, count in [
        (filled(browser, "/cases/new/", **typed), Case.objects.filter(title="Twice").count),
        (comment_form(browser, case), comments),
        (filled(browser, "/account/", "/account/tokens/", name="ci"), Token.objects.count),
    ]:
        first, second = browser.post(*form), browser.post(*form)
        assert count() == 1
        assert second["Location"] == first.get("Location", "/account/")


def test_posts_that_arrive_together_take_effect_once(transactional_db, browser, case):
    form, together = comment_form(browser, case), Barrier(4)

    def post(_):
        client = Client(enforce_csrf_checks=True)
        client.cookies.update(browser.cookies)
        together.wait()
        try:
            return client.post(*form)["Location"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(post, range(4)))) == 1
    assert comments() == 1


def test_other_text_another_page_or_no_key_is_another_post(browser, case):
    url, fields = comment_form(browser, case)
    browser.post(url, fields)
    browser.post(url, fields | {"text": "And on 22"})
    browser.post(*comment_form(browser, case))
    del fields["once"]
    browser.post(url, fields)
    browser.post(url, fields)
    assert comments() == 5


def test_another_file_is_another_post(browser):
    url, fields = filled(browser, "/import/")
    for value in (1, 2):
        file = SimpleUploadedFile("report.md", report(prints(value)).encode())
        browser.post(url, fields | {"files": file})
    assert Report.objects.count() == 2


def test_a_refused_form_is_refused_again_for_the_same_reason(browser, case):
    form = comment_form(browser, case, " ")
    for _ in range(2):
        assert "A comment has from 1" in browser.post(*form, follow=True).text
    assert "wrongcode_saved" not in browser.cookies


def test_a_post_whose_twin_never_ended_is_not_done_blindly(browser, case):
    form = comment_form(browser, case)
    browser.post(*form)
    Submission.objects.update(led_to="", created=timezone.now() - timedelta(minutes=5))
    assert "Check whether it was done" in browser.post(*form, follow=True).text
    assert comments() == 1


@pytest.mark.parametrize("lost", [["wrongcode_session"], ["wrongcode_session", "wrongcode_csrf"]])
@pytest.mark.parametrize("query", ["", "?timeline=all"])
def test_a_post_after_the_session_leads_by_signing_in_to_its_page(browser, case, lost, query):
    form, page = comment_form(browser, case), f"/cases/{case.pk}/{query}"
    for name in lost:
        del browser.cookies[name]
    headers = {"Referer": f"http://testserver{page}"} if query else {}
    location = urlsplit(browser.post(*form, headers=headers)["Location"])
    assert (location.path, parse_qs(location.query)) == ("/sign-in/", {"next": [page]})
    assert comments() == 0


def test_a_wrong_csrf_token_does_nothing_and_only_our_own_form_is_led_back(browser, case):
    url, fields = comment_form(browser, case)
    fields["csrfmiddlewaretoken"] = "a" * 64
    assert "earlier session" in browser.post(url, fields, follow=True).text
    assert browser.post(url, fields, headers={"Origin": "http://other.test"}).status_code == 403
    assert browser.post(url, {"text": "No token"}).status_code == 403
    assert comments() == 0


@pytest.mark.parametrize("detail", [{"duplicate_of": 7}, {"reason": "It reads poison"}])
def test_a_detail_that_the_state_would_drop_is_refused(browser, case, detail):
    page = f"/cases/{case.pk}/"
    form = filled(browser, page, f"{page}triage/", state="confirmed", labels="tosa", **detail)
    assert "Set the state to" in browser.post(*form, follow=True).text
    case.refresh_from_db()
    assert (case.state, case.labels.get().name) == ("new", "tosa")
