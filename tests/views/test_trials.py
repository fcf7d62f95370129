"""Starting and steering a trial, on its pages and through the API."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.domain.roles import Role
from dashboard.models import Settings, Trial
from dashboard.services import accounts
from tests.support import prints, report

PATCH = "Subject: [PATCH] <i>Mend\n\n--- a/mlir/a\n+++ b/mlir/a\n@@ -1 +1 @@\n-a\n+<script>\n"


@pytest.fixture
def case(make_case):
    return make_case(report(prints(1)))


def test_a_cases_button_leads_to_a_trial_of_it(case, page, submit, admin_client, client):
    url = page(case.get_absolute_url()).find("a", string="Try a fix")["href"]
    submit(url, patch=PATCH.replace("\n", "\r\n").strip())
    trial = Trial.objects.get()
    assert (trial.is_of_watched, trial.cases.get().revision) == (False, case.current)
    assert admin_client.get(f"/trials/{trial.pk}/change.patch").text == PATCH
    shown = page(trial.get_absolute_url())
    assert shown.h1.text.endswith("<i>Mend")
    assert shown.select("pre")[-1].text == PATCH
    assert "<i>Mend" in page(url).table.text
    assert "<i>Mend" in page("/trials/").table.text

    Settings(pk=1, is_public=True).save()
    assert "Subject:" not in client.get(trial.get_absolute_url()).text

    for deed, states in (("cancel", ["cancelled"]), ("again", ["cancelled", "running"])):
        admin_client.post(f"/trials/{trial.pk}/steer/", {"do": deed})
        assert [each.state for each in Trial.objects.order_by("pk")] == states


def test_a_patch_can_be_a_file(case, admin_client):
    admin_client.post("/trials/new/", {"file": SimpleUploadedFile("a.diff", PATCH.encode())})
    assert Trial.objects.get().change == "patch:a.diff"


@pytest.mark.parametrize(
    ("sent", "why"),
    [
        ({"change": "7"}, "Give one change"),
        ({"cases": "1, x"}, "x is not a case"),
        ({"cases": "999"}, "case 999"),
        ({"base": "main"}, "is not a toolchain"),
    ],
)
def test_a_refused_form_keeps_the_patch(case, admin_client, sent, why):
    text = admin_client.post("/trials/new/", {"patch": PATCH, **sent}).text
    assert why in text
    assert "+&lt;script&gt;" in text
    assert not Trial.objects.exists()


def test_the_api(case, client):
    user = accounts.invite("triager", Role.TRIAGER)
    headers = {"Authorization": f"Bearer {accounts.new_token(user, 'a')}"}

    def post(path, **body):
        return client.post(f"/api/v1/trials{path}", body, "application/json", headers=headers)

    for refused in (
        {},
        {"change": "path:/opt"},
        {"patch": "\0"},
        {"change": "7", "cases": [2**70]},
    ):
        assert post("", **refused).status_code == 400
    started = post("", patch=PATCH, cases=[case.pk])
    number = started.json()["trial"]
    assert (started.status_code, started.json()["state"]) == (202, "running")
    assert client.get(f"/api/v1/trials/{number}", headers=headers).json() == started.json()
    assert post(f"/{number}/cancel").json()["state"] == "cancelled"
    again = post(f"/{number}/again").json()["trial"]
    listed = client.get("/api/v1/trials", headers=headers).json()["items"]
    assert [(row["trial"], row["title"]) for row in listed] == [
        (again, "<i>Mend"),
        (number, "<i>Mend"),
    ]
