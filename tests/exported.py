"""Runs exports as their readers would: under real lit, FileCheck and sh."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import tool


def script_status(text, tools, folder):
    path = [Path(tools.opt).parent, Path(tool("FileCheck-22")).resolve().parent, "/usr/bin", "/bin"]
    environment = {"PATH": os.pathsep.join(map(str, path)), "TMPDIR": str(folder)}
    return subprocess.run(["sh"], input=text, text=True, env=environment, check=False).returncode


def script_passes(text, tools, folder):
    status = script_status(text, tools, folder)
    assert status in (0, 1)
    return status == 0


def lit_passes(text, tools, folder):
    (folder / "test.mlir").write_text(text)
    substitutions = [(f"%{name}", path) for name, path in tools.libraries.items()]
    substitutions += [(r"\bmlir-(cpu-)?runner\b", tools.runner), ("mlir-opt", tools.opt)]
    substitutions += [("FileCheck", tool("FileCheck-22"))]
    (folder / "lit.cfg.py").write_text(
        "import lit.formats\n"
        "config.name, config.suffixes, config.test_format = 'a', ['.mlir'], lit.formats.ShTest()\n"
        f"config.substitutions = {substitutions}\n"
        f"config.environment['LD_LIBRARY_PATH'] = {os.pathsep.join(tools.library_dirs)!r}\n"
    )
    lit = Path(sys.executable).parent / "lit"
    said = subprocess.run(
        [lit, "-v", folder / "test.mlir"], capture_output=True, errors="replace", check=False
    ).stdout
    sys.stdout.write(said)
    assert "PASS: " in said or "FAIL: " in said
    assert "command not found" not in said
    return "PASS: " in said


PASSES = {"script": script_passes, "lit": lit_passes}
