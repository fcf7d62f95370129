"""Typing, focus and clicks. The site runs in this process, with no workers, so jobs stay queued."""

import re

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect, sync_playwright

from dashboard.domain.roles import Role
from dashboard.models import Case, Event, Job, Token, job_kinds
from dashboard.services import accounts, jobs
from tests.support import prints, report, tool

pytestmark = pytest.mark.once


@pytest.fixture
def tab(live_server, transactional_db, admin_user, monkeypatch):
    """Gives a signed-in page. A script error fails the test."""
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs a loop in this thread
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"))
        page = browser.new_page(base_url=live_server.url, viewport={"width": 1280, "height": 900})
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto("/sign-in/?next=/account/")
        sign_in(page)
        yield page
        browser.close()
    assert errors == []


@pytest.fixture
def add_case(make_case, transactional_db):
    return lambda title: make_case(report(prints(Case.objects.count()), title=title))


def sign_in(page):
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("password")
    click(page, "Sign in")


def click(page, name, within=None, **how):
    with page.expect_navigation():
        (within or page).get_by_role("button", name=name, exact=True).click(**how)


def press(page, *keys):
    """Presses keys, of which the last loads a page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def states():
    return dict(Case.objects.exclude(state="new").values_list("title", "state"))


def test_typing_outlives_other_buttons_refusals_and_the_session(tab, add_case):
    case = add_case("One")
    comment, labels = tab.get_by_label("Comment, in"), tab.get_by_label("Labels")
    tab.goto(case.get_absolute_url())
    tab.locator("#triage summary").click()
    comment.fill("Half a thought")
    labels.fill("tosa,easy")
    tab.get_by_label("State").select_option("fixed")
    click(tab, "Confirm")
    assert (comment.input_value(), labels.input_value()) == ("Half a thought", "tosa,easy")
    assert "“State” has changed to “confirmed”" in tab.locator("#triage .draft").inner_text()
    click(tab, "Save")
    assert (labels.input_value(), states()) == ("easy, tosa", {"One": "fixed"})

    tab.locator("#triage summary").click()
    tab.get_by_label("If a duplicate").fill("7")
    click(tab, "Save")
    assert tab.get_by_label("If a duplicate").input_value() == "7"
    tab.locator("#triage").get_by_role("button", name="Discard").click()

    tab.context.clear_cookies()
    click(tab, "Comment")
    sign_in(tab)
    assert (comment.input_value(), tab.locator(".draft").count()) == ("Half a thought", 1)
    click(tab, "Comment")
    assert (comment.input_value(), Event.objects.get(kind="comment").text) == ("", "Half a thought")

    tab.goto("/cases/new/")
    tab.get_by_label("Title").fill("No program yet")
    click(tab, "Save only")
    tab.context.clear_cookies(name="wrongcode_session")
    click(tab, "Save only")
    sign_in(tab)
    assert tab.get_by_label("Title").input_value() == "No program yet"

    for name in ("ann", "bob"):
        accounts.invite(name, Role.VIEWER)
    tab.goto("/people/")
    tab.get_by_label("Role of ann").select_option("triager")
    tab.get_by_label("Role of bob").select_option("admin")
    click(tab, "Change", tab.get_by_role("row").filter(has_text="ann"))
    assert tab.get_by_label("Role of bob").input_value() == "admin"
    roles = [accounts.role_of(User.objects.get(username=name)) for name in ("ann", "bob")]
    assert roles == [Role.TRIAGER, Role.VIEWER]


def test_a_double_click_makes_one_token_and_shows_it(tab):
    tab.get_by_label("What it is for").fill("ci")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Make a token").evaluate(
            "button => { button.click(); setTimeout(() => button.click(), 10); }"
        )
    assert (tab.locator("h1").inner_text(), Token.objects.count()) == ("Copy this", 1)


def test_keys_act_on_the_case_that_has_the_focus(tab, add_case):
    for title in "ABCD":
        add_case(title)
    tab.goto("/cases/")
    add_case("E")  # so every row moves down
    press(tab, "j", "j", "a")
    press(tab, "c")
    assert states() == {"C": "confirmed"}
    press(tab, "s", "Escape", "j", "f")
    assert states() == {"C": "confirmed", "B": "fixed"}

    tab.goto("/")
    press(tab, "j", "j", "u")
    press(tab, "s", "i", "Tab", "x", "Enter")  # D has left the list, and A came after it
    assert states() == {"C": "confirmed", "B": "fixed", "D": "reported", "A": "invalid"}


def test_a_live_redraw_keeps_scroll_focus_typing_and_clicks(tab, add_case):
    def redraw(title):
        add_case(title)
        Job.objects.update(claims=Case.objects.count())

    case = add_case("A")
    add_case("B")
    jobs.enqueue(job_kinds.Prune())
    Job.objects.update(kind=job_kinds.RunMany.name)
    tab.goto("/cases/")
    tab.add_style_tag(content="table { min-width: 3000px }")
    table, detail = tab.get_by_role("group", name="Cases", exact=True), tab.locator("[name=detail]")
    tab.get_by_label(f"Choose case {case.pk}").check()
    detail.press_sequentially("half")
    table.evaluate("table => table.scrollLeft = 40")
    redraw("C")
    expect(tab.locator("[data-open]")).to_have_text(list("CBA"))
    tab.keyboard.type(" typed")
    assert detail.input_value() == "half typed"
    assert table.evaluate("table => table.scrollLeft") == 40
    assert tab.locator("[name=case]:checked").input_value() == str(case.pk)

    tab.get_by_role("link", name="B", exact=True).hover()
    tab.mouse.down()
    redraw("D")
    for _ in range(2):
        tab.wait_for_event("response", lambda response: response.status == 200)
    tab.mouse.up()
    expect(tab.locator("h1")).to_have_text(re.compile(" B$"))

    tab.goto("/cases/")
    tab.keyboard.press("j")
    add_case("E")
    Job.objects.update(state="done")
    expect(tab.locator("#live:not([hx-get]) [data-row]")).to_have_count(5)
    assert not tab.evaluate("document.getElementById('live')['htmx-internal-data'].polling")
    press(tab, "c")
    assert states() == {"D": "confirmed"}
