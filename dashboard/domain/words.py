"""How lists and timelines say what JSON names with a keyword."""

from dashboard.domain.explanation import Cause
from dashboard.domain.result import Verdict

CAUSES: dict[str, str] = {
    Cause.COMPILER_BUG: "a compiler bug",
    Cause.PROGRAM_UB: "undefined behaviour in the program",
    Cause.FLOAT_ROUNDING: "float rounding",
    Cause.WRONG_EXPECTATION: "a wrong expectation",
    Cause.UNKNOWN: "cause unknown",
}
_VERDICTS: dict[str, str] = {
    Verdict.UNSTABLE: "is unstable",
    Verdict.UNTESTABLE: "cannot be tested",
}


def of_verdict(kind: str) -> str:
    """Returns what follows "it": "it diverges", "it is unstable"."""
    return _VERDICTS.get(kind, kind)
