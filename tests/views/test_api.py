import pytest

from dashboard.models import Case
from dashboard.services import accounts
from tests.support import example, prints, report


@pytest.fixture
def call(client, admin_user):
    headers = {"Authorization": f"Bearer {accounts.new_token(admin_user, 'fuzzer')}"}
    return lambda method, path, body=None: getattr(client, method)(
        f"/api/v1{path}", body, content_type="application/json", headers=headers
    )


def test_a_fuzzer_submits_a_case_and_reads_its_verdict(call, toolchain, work):
    toolchain()
    first, again = (call("post", "/cases", {"report": example(2).read_text()}) for _ in range(2))
    assert (first.status_code, again.status_code, first.json()["running"]) == (201, 200, True)
    work()
    case = call("get", f"/cases/{first.json()['id']}").json()
    assert (case["running"], [v["verdict"] for v in case["verdicts"]]) == (False, ["diverges"])
    assert (
        call("put", f"/cases/{case['id']}/state", {"state": "confirmed"}).json()["state"]
        == "confirmed"
    )
    assert call("get", "/cases?state=confirmed").json()["count"] == 1
    started = call("post", f"/cases/{case['id']}/bisections", {"find": "cause"}).json()
    assert call("get", f"/bisections/{started['bisection']}").json()["state"] == "running"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"report": "Nothing here"}, 400),
        ({}, 422),
        ({"report": report(prints(1)), "toolchains": ["path:/bin"]}, 400),
    ],
)
def test_bad_input_is_refused_and_stores_nothing(call, body, status):
    response = call("post", "/cases", body)
    assert (response.status_code, bool(response.json()["detail"]), Case.objects.count()) == (
        status,
        True,
        0,
    )


def test_one_user_can_queue_only_so_many_jobs(call, toolchain, settings):
    toolchain()
    settings.JOBS_PER_USER = 2
    assert [
        call("post", "/cases", {"report": report(prints(n))}).status_code for n in range(3)
    ] == [201, 201, 429]


def test_a_revoked_token_opens_nothing(call, admin_client, admin_user):
    assert call("get", "/toolchains").status_code == 200
    admin_client.post(f"/account/tokens/{admin_user.tokens.get().pk}/revoke/")
    assert call("get", "/toolchains").status_code == 401
