import pytest
from playwright.sync_api import expect

from tests.homes import alive
from tests.support import eventually


@pytest.mark.once
@pytest.mark.thorough
def test_bisect_finds_the_commit_though_the_worker_is_killed_in_mid_build(home, llvm, browse):
    history = llvm(home, length=14, bug_at=8)
    home.ingest(history.report)
    home.environment |= {"WRONGCODE_DEFAULT_TOOLCHAINS": "none", "WRONGCODE_JOB_LEASE_SECONDS": "4"}
    history.pause.touch()
    with browse() as page:
        page.goto("/cases/1/")
        page.get_by_role("link", name="Bisect", exact=True).click()
        expect(page.locator("#estimate")).to_contain_text("About 9 builds")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("main dl")).to_contain_text("Compiling")

        [ninja] = eventually(
            lambda: [p for p in page.server.descendants() if p.name() == "ninja" and p.children()]
        )
        build = [ninja, *ninja.children(recursive=True)]
        ninja.parent().parent().kill()  # the worker, which runs the maker
        eventually(lambda: not alive(build))
        history.pause.unlink()

        expect(page.locator(".answer")).to_contain_text(f"Caused by {history.commits[8][:12]}")
        expect(page.locator(".chart.drawn")).to_be_visible()
