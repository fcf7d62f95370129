"""Holds an output to a case's CHECK lines."""

import importlib.util
import re
import sys
import tempfile
from pathlib import Path

from dashboard.domain.case import Checks
from dashboard.domain.errors import InputError
from dashboard.domain.output import readable
from workers.engine.sandbox import MIB, Limits, Sandbox

LIMITS = Limits(seconds=10, output_bytes=16 * MIB)
_MISMATCH = re.compile(
    r":(\d+): error: .*(?:Couldn't match|Can't find|Could not find|excluded string|not on the line|whole line)"
)


def unmet_check(sandbox: Sandbox, checks: Checks, output: bytes) -> str:
    """Returns the first directive that `output` does not meet, or nothing if it meets them all.

    In the sandbox, with a time limit, because the patterns are a stranger's regular expressions.
    """
    package = importlib.util.find_spec("filecheck")
    assert package and package.origin
    site = str(Path(package.origin).parent.parent)
    python = Path(sys.executable).resolve()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checks")
        path.write_text(checks.lines + "\n")
        execution = sandbox.run(
            [
                str(python),
                "-S",
                "-X",
                "utf8",
                "-m",
                "filecheck",
                "--allow-empty",
                *checks.flags,
                str(path),
            ],
            LIMITS,
            stdin=readable(output).encode(),
            mounts=[str(python.parent.parent), site, folder],
            environment={"PYTHONPATH": site, "LD_LIBRARY_PATH": str(python.parent.parent / "lib")},
        )
    if execution.exit_code == 0:
        return ""
    said = readable(execution.output + execution.errors)
    mismatch = _MISMATCH.search(said)
    if execution.limit or not mismatch or "Traceback" in said:
        why = "they take too long" if execution.limit else said.strip().splitlines()[-1][:200]
        raise InputError(f"the CHECK lines cannot be applied: {why}")
    return checks.lines.splitlines()[int(mismatch[1]) - 1].strip(" /")
