import re

import pytest
from playwright.sync_api import expect

from tests.support import SHARED, needs_shared


@needs_shared
@pytest.mark.once
def test_from_a_pasted_report_to_a_verdict_and_the_matrix(home, bench, browse):
    home.environment["WRONGCODE_DEFAULT_TOOLCHAINS"] = " ".join(
        s for s in ("debian:19", "debian:22") if bench(s)
    )
    with browse() as page:
        expect(page.get_by_role("link", name="Example:")).to_have_count(7)
        page.get_by_role("link", name="Import a report").click()
        page.get_by_label("Paste the report").fill(
            (SHARED / "upstream/llvm-bugs-119683.txt").read_text()
        )
        page.get_by_role("button", name="Read it").click()
        expect(page.get_by_label("Issue", exact=True)).to_have_value("119683")
        expect(page.locator(".notice.warning")).to_contain_text("tosa.mlir")
        page.get_by_role("button", name="Run", exact=True).click()

        expect(page.locator(".answer")).to_contain_text(
            "Unstable on 19.1.7 and 22.1.8. Adapted for 22.1.8."
        )
        expect(page.locator("#adaptation")).to_contain_text("Unchanged, it is untestable there")
        expect(page.locator("#adaptation")).to_contain_text("requires attribute 'values'")
        page.get_by_role("link", name="debian:19").first.click()
        expect(page.locator("td.varies").first).to_be_visible()

        page.get_by_role("link", name="Matrix").click()
        expect(page.locator("#live:not([hx-get]) .chart.drawn")).to_be_visible()
        squares = page.locator(".nsewdrag")
        squares.hover(position={"x": 20, "y": 10}, force=True)
        expect(page.locator(".hovertext")).to_contain_text("debian:19: unstable")
        squares.click(position={"x": 20, "y": 10}, force=True)
        expect(page).to_have_url(re.compile(r"/cases/8/\?toolchain=debian%3A19"))
