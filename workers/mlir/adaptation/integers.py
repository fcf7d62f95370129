"""Moves integers between types without changing the number that they stand for.

MLIR takes both `200` and `-56` as the same `i8`. In a wider attribute they are two numbers.
"""

import re

_LITERAL = re.compile(r"(-?)\s*(?:0x([0-9a-fA-F]{1,32})|(\d{1,40}))")
_TYPE = re.compile(r"[su]?i([1-9]\d?)|index")


def is_unsigned(element: str) -> bool:
    return re.match(r"ui\d|!quant\.\w+<u", element) is not None


def _range(element: str, unsigned: bool) -> range:
    found = _TYPE.fullmatch(element)
    size = 1 << int(found[1] or 64) if found else 0
    return range(size) if unsigned or is_unsigned(element) else range(-size // 2, size // 2)


def read(literal: str, element: str, *, unsigned: bool = False) -> int | None:
    """Returns the number that a literal of this type stands for. None if it is no such literal."""
    found, held = _LITERAL.fullmatch(literal), _range(element, unsigned)
    if not found or not held:
        return None
    number = (int(found[2], 16) if found[2] else int(found[3])) * (-1 if found[1] else 1)
    size = held.stop - held.start
    return (number - held.start) % size + held.start if -size // 2 <= number < size else None


def read_attribute(attribute: str, *, unsigned: bool = False) -> int | None:
    """Reads `5 : i8`, or `5`, which is an `i64`."""
    literal, _, element = attribute.partition(":")
    return read(literal.strip(), element.strip() or "i64", unsigned=unsigned)


def written(number: int | None, element: str, *, unsigned: bool = False) -> str | None:
    """Returns a number's literal in this type. None if the type cannot hold it."""
    if number is None or number not in _range(element, unsigned):
        return None
    return str(read(str(number), element))


def saturated(number: int, element: str) -> int | None:
    """Returns the nearest number that this type holds. None if it is no type of integers."""
    held = _range(element, False)
    return min(max(number, held[0]), held[-1]) if held else None
