"""The reference against the JIT, on LLVM's own runnable tests."""

import pytest

from benchmarks.llvm_tests import OTHER, SAME, measure
from tests.support import SHARED

LLVM_TESTS = SHARED.parent / "llvm-tests"


@pytest.mark.thorough
@pytest.mark.skipif(not LLVM_TESTS.is_dir(), reason="../shared/llvm-tests is absent")
def test_it_gives_the_jits_output_on_four_in_five_and_another_on_none(bench):
    rows = list(measure(bench("debian:19"), LLVM_TESTS))
    missed = [row for row in rows if row.answer != SAME]
    assert len(rows) >= 20
    assert [row for row in missed if row.answer == OTHER] == []
    assert len(missed) <= len(rows) / 5, missed
