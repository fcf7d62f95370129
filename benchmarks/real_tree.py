"""Builds, bisections and a trial on the real llvm-project, each from an empty store.

python -m benchmarks.real_tree bisect MAKE_HISTORY FOLDER pass|fold|header|broken|16
python -m benchmarks.real_tree full MAKE_HISTORY FOLDER
python -m benchmarks.real_tree trial MAKE_HISTORY FOLDER REPORT

MAKE_HISTORY is a program that puts 3,000 generated commits on a release's source, one of which
plants a bug. FOLDER keeps what it writes. The trial's REPORT is of scf-for-loop-range-folding.
"""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.homes import Home
from tests.support import LOWER, RUN, main

FOLD = ("mlir/lib/Dialect/Arith/IR/ArithOps.cpp", "std::move(a) - b;", "std::move(a) + b;")
HEADER = (
    "llvm/include/llvm/Support/MathExtras.h",
    "return SameSign ? (Numerator - Bias) / Denominator + 1",
    "return SameSign ? (Numerator - Bias) / Denominator",
)
ON_16 = (
    "mlir/lib/Dialect/Affine/Utils/Utils.cpp",
    ".ceilDiv(origLoopStep)",
    ".floorDiv(origLoopStep)",
)
HISTORIES = {
    "pass": [],
    "fold": ["--bug", *FOLD, "--broken", "1700", "1770"],
    "header": ["--bug", *HEADER],
    "broken": ["--broken", "1770", "1785"],
    "16": ["--release", "16", "--bug", *ON_16],
}
_SUBTRACTS = main(
    "  %a = arith.constant 7 : i32\n  %b = arith.constant 2 : i32\n"
    "  %c = arith.subi %a, %b : i32\n  vector.print %c : i32"
)
FOLD_REPORT = (
    f"# canonicalize adds where it should subtract\n\n```mlir\n{_SUBTRACTS}```\n\n```\n"
    f"$ mlir-opt a.mlir {LOWER} | {RUN}\n5\n$ mlir-opt a.mlir --canonicalize {LOWER} | {RUN}\n9\n```\n"
)
FIX = """\
--- a/mlir/lib/Dialect/SCF/Transforms/LoopRangeFolding.cpp
+++ b/mlir/lib/Dialect/SCF/Transforms/LoopRangeFolding.cpp
@@ -74,3 +74,4 @@
       } else if (isa<arith::MulIOp>(user)) {
+        op.setLowerBound(b.clone(*user, lbMap)->getResult(0));
         Operation *ubFold = b.clone(*user, ubMap);
         Operation *stepFold = b.clone(*user, stepMap);
"""


def history_and_home(make_history: str, folder: str, name: str) -> tuple[dict, Home]:
    kept, work = Path(folder, f"{name}.json"), Path(folder, f"{name}-work").absolute()
    if not kept.exists():
        made = subprocess.check_output([make_history, Path(folder, name), *HISTORIES[name]])
        kept.write_bytes(made)
    history = json.loads(kept.read_text())
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    home = Home(work)
    home.environment["WRONGCODE_LLVM_REPO"] = history["repo"]
    home.environment["WRONGCODE_TOOLCHAINS"] = str(work / "store")
    return history, home


def timed(label: str, home: Home, *arguments, stdin: str = ""):
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    answer = home.json(*arguments, stdin=stdin)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
    disk = subprocess.check_output(["du", "-sm", home.folder / "store"]).split()[0].decode()
    print(
        f"{label}: {time.monotonic() - started:.0f} s, {processor:.0f} s of processor time,"
        f" {used.ru_maxrss // 1024} MB in its largest process, {disk} MB in the store",
        flush=True,
    )
    return answer


def bisect(make_history: str, folder: str, name: str) -> None:
    history, home = history_and_home(make_history, folder, name)
    case = home.ingest(FOLD_REPORT if name == "fold" else Path(history["report"]).read_text())
    answer = timed("The bisection", home, "bisect", case)
    found = "has" if history["culprit"] in answer["commits"] else "LACKS"
    print(
        f"{answer['outcome']} of {len(answer['commits'])}, which {found} the planted commit,"
        f" after {answer['builds']} {answer['method']} builds. {answer['why_full'] or ''}"
    )


def full(make_history: str, folder: str) -> None:
    _, home = history_and_home(make_history, folder, "pass")
    timed("The full build", home, "toolchain", "add", "commit:main")


def trial(make_history: str, folder: str, report: str) -> None:
    _, home = history_and_home(make_history, folder, "pass")
    case = home.ingest(Path(report).read_text())
    another = FIX.replace("getResult(0));", "getResult(0)); // Again.")
    for label, patch in (("With its base", FIX), ("Once its base is built", another)):
        answer = timed(label, home, "try", "patch:-", case, stdin=patch)
        print(answer["answer"], *answer["notes"])
    fixed = ("--format", "ir-test", "--fixed", answer["toolchain"])
    print(timed("The IR test", home, "export", case, "--toolchain", "debian:19", *fixed))


if __name__ == "__main__":
    {"bisect": bisect, "full": full, "trial": trial}[sys.argv[1]](*sys.argv[2:])
