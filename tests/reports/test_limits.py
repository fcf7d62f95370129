"""The largest input that is allowed, in the shapes that make parsers quadratic, under a cap."""

import subprocess
import sys

import pytest

from tests.support import ROOT

# Linear work on these takes seconds, and quadratic work hours, so the cap is no stopwatch.
CAP = ["prlimit", "--as=1500000000", "--cpu=120"]
SCRIPT = """
from contextlib import suppress
from dashboard.domain.errors import InputError
from dashboard.domain.output import parse_output
from dashboard.domain.pipeline import parse_pass_pipeline
from dashboard.reports.reader import read_report
parse, size = {}, {}
for unit in ["(", "[1,", "a{{", "`", "<pre>", "\\\\\\n", "1", " ", "mlir-opt --a ", "func.func @a() {{\\n", "Memref base@ = "]:
    with suppress(InputError):
        parse((unit * (size // len(unit))).encode())
"""


@pytest.mark.parametrize(
    ("parse", "size"),
    [
        ("read_report", 1 << 19),
        pytest.param("read_report", 4 << 20, marks=pytest.mark.thorough),
        ("parse_output", 1 << 20),
        ("lambda data: parse_pass_pipeline(data.decode())", 64 << 10),
    ],
    ids=["smaller report", "report", "output", "pipeline"],
)
def test_input_at_the_limit_gives_a_result_or_a_refusal(parse, size):
    done = subprocess.run(
        [*CAP, sys.executable, "-c", SCRIPT.format(parse, size)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
