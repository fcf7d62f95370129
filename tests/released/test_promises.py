"""What earlier releases offered and stored still works.

Release 1 (78c3946) wrote backup-1.gz: the six examples, run on debian:19 and debian:22, with case 1
explained, reduced, confirmed and commented on.
"""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from dashboard import moved
from tests.support import ROOT

READ_BACK = """
import json
from dashboard.models import *
from dashboard.services import answers
first = Case.objects.get(pk=1)
print(json.dumps({
    "titles": [case.title for case in Case.objects.order_by("pk")],
    "report": bytes(first.report.data).decode(),
    "state": first.state,
    "verdicts": {c.toolchain.spec: answers.verdict(c.verdict) for c in first.cells.all()},
    "cells": Cell.objects.count(),
    "explanation": answers.explanation(first.explanation),
    "steps": [step.ir for step in first.explanation.steps.all()],
    "reduced": first.explanation.reduction.reproducer.program,
    "comments": [str(event) for event in first.events.filter(kind="comment")],
}))
"""


def test_a_backup_of_release_1_is_restored_whole(empty_home):
    empty_home.json("restore", Path(__file__).with_name("backup-1.gz"))
    found = json.loads(empty_home.python(READ_BACK))
    assert len(found["titles"]) == 6
    assert found["report"].startswith(f"# {found['titles'][0]}")
    assert (found["state"], found["cells"]) == ("confirmed", 12)
    assert {spec: row["verdict"] for spec, row in found["verdicts"].items()} == {
        "debian:19": "diverges",
        "debian:22": "agrees",
    }
    assert all(side["outputs"] for side in found["verdicts"]["debian:19"]["pipelines"])
    assert found["explanation"]["cause"] == "compiler-bug"
    assert found["explanation"]["first_diverging_pass"] == "canonicalize"
    assert "func.func @main" in found["steps"][0]
    assert "func.func @main" in found["reduced"]
    assert found["comments"] == ["admin Still wrong on 19 – see **the reduced form**."]


@pytest.mark.parametrize("old", moved._MOVED)
def test_a_moved_name_gives_the_very_same_object(old):
    assert resolve_name(old) is resolve_name(moved._MOVED[old])


def test_a_module_in_a_moved_package_is_not_loaded_twice():
    assert import_module("dashboard.domain.soundness.rules") is import_module(
        "workers.mlir.soundness.rules"
    )


def test_old_imports_work_in_a_new_process_and_unknown_ones_still_fail():
    code = "from workers.engine.lab import Lab; print(Lab.__name__); from workers.engine.lab import Nothing"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert done.stdout == "CaseLab\n"
    assert "ImportError: cannot import name 'Nothing'" in done.stderr
