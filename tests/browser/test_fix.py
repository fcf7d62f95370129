"""From a regression to its fix and its test, on a history whose mlir-opt is a real one."""

import json
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import SHARED, tool

MAKE_HISTORY = SHARED.parent / "tools" / "make-llvm-history"
NEEDED = (MAKE_HISTORY, Path("/usr/lib/llvm-22/lib/libMLIR.so"))
PATCH = """\
--- a/mlir/lib/Shift.cpp
+++ b/mlir/lib/Shift.cpp
@@ -1,2 +1,2 @@
 int floorLog2(long);
-int shiftFor(long n) { return floorLog2(n) + 1; }
+int shiftFor(long n) { return floorLog2(n)%s; }
"""


def try_patch(page, patch):
    page.goto("/cases/1/")
    page.get_by_role("link", name="Try a fix").click()
    page.get_by_label("Or paste a patch").fill(patch)
    page.get_by_role("button", name="Try it").click()
    return page.locator(".answer")


def passes(test, toolchain):
    """Runs a test's RUN line as lit would."""
    [line] = [line for line in test.read_text().splitlines() if line.startswith("// RUN: ")]
    folders = [toolchain / "bin", Path(tool("FileCheck", "/usr/lib/llvm-22/bin")).parent, "/bin"]
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line.removeprefix("// RUN: ").replace("%s", str(test))],
        env={"PATH": ":".join(map(str, folders))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.returncode or "CHECK" in done.stderr, done.stderr
    return not done.returncode


@pytest.mark.once
@pytest.mark.thorough
@pytest.mark.skipif(
    not all(path.exists() for path in NEEDED),
    reason="it needs ../shared/tools, libmlir-22-dev and llvm-22-dev",
)
def test_a_regression_is_bisected_fixed_and_given_a_test(home, browse, tmp_path):
    made = json.loads(
        subprocess.check_output([MAKE_HISTORY, tmp_path, "--commits=12", "--bug-at=8"])
    )
    store = tmp_path / "store"
    home.environment |= {
        "WRONGCODE_LLVM_REPO": made["repo"],
        "WRONGCODE_TOOLCHAINS": str(store),
        "WRONGCODE_DEFAULT_TOOLCHAINS": "none",
    }
    home.ingest(Path(made["report"]).read_text())
    slowly = {"timeout": 300_000}
    with browse() as page:
        page.goto("/cases/1/")
        page.get_by_role("link", name="Bisect", exact=True).click()
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".answer")).to_contain_text(f"by {made['culprit'][:12]}", **slowly)
        page.goto("/cases/1/")
        headline = page.locator(".answer").first.inner_text().partition(".")[0]

        wrong = try_patch(page, PATCH % " + 2")
        expect(wrong).to_have_text("Fixes none, breaks none; 1 is still wrong.", **slowly)
        right = try_patch(page, f"```diff\n{PATCH % ''}```")
        expect(right).to_have_text("Fixes 1, breaks none.", **slowly)
        expect(page.locator(".chart.drawn")).to_be_visible()

        page.get_by_role("button", name="Make an IR test").click()
        with page.expect_download(**slowly) as download:
            page.get_by_role("link", name="Download the IR test").click(**slowly)
        download.value.save_as(tmp_path / "test.mlir")

        page.goto("/cases/1/")
        expect(page.locator(".answer").first).to_contain_text(headline)
        expect(page.locator("[aria-label=Trials]")).to_contain_text("Fixes 1, breaks none.")
        expect(page.get_by_role("navigation", name="Toolchains")).not_to_contain_text("trial:")

    keys = home.python(
        "print(Trial.objects.get(pk=2).base.inputs, Trial.objects.get(pk=2).changed.inputs)"
    )
    before, after = keys.split()
    assert not passes(tmp_path / "test.mlir", store / f"commit-{before}")
    assert passes(tmp_path / "test.mlir", store / f"trial-{after}")
