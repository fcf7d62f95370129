"""Values as bits, and whether two of them differ only by rounding."""

import math
import re
import struct

from workers.mlir.ir import Op
from workers.mlir.types import Type

_SUMS = re.compile(r"reduc|matmul|matvec|conv|dot|contract|pool")


def as_float(word: int, of: Type) -> float:
    bits = word % 2**of.width
    code, data = (
        ("f", bits << 16) if of.element == "bf16" else ({16: "e", 32: "f", 64: "d"}[of.width], bits)
    )
    return float(struct.unpack(f"<{code}", data.to_bytes(struct.calcsize(code), "little"))[0])


def shown(word: int, of: Type) -> str:
    return repr(as_float(word, of)) if of.is_float else str(word)


def are_same(first: int, second: int, of: Type) -> bool:
    return first == second or (
        of.is_float and all(math.isnan(as_float(w, of)) for w in (first, second))
    )


def ulps_apart(first: int, second: int, of: Type) -> int | None:
    """Counts the floats between two values.

    None for what rounding never gives: an integer, another sign, a NaN or an infinity.
    """
    if not of.is_float or (first < 0) != (second < 0):
        return None
    numbers = [as_float(word, of) for word in (first, second)]
    return abs(first - second) if all(map(math.isfinite, numbers)) and all(numbers) else None


def ulps_allowed(op: Op, of: Type) -> int:
    """More for an op that adds up many terms, and few for floats that have few bits."""
    if of.width == 16:
        return 4
    return 64 if op.regions or _SUMS.search(op.name) else 16
