"""Two texts side by side, for templates/parts/diff.html."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

CONTEXT = 3
MAX_ROWS = 1500
MAX_COLUMNS = 600
MAX_COMPARED = 4000  # lines; difflib is quadratic, so past this, lines are paired by position


@dataclass(frozen=True)
class Row:
    changed: bool = False
    left: tuple[int, str] | None = None  # a line's number and text
    right: tuple[int, str] | None = None
    gap: str = ""


def side_by_side(before: str, after: str) -> list[Row]:
    old, new = before.splitlines(), after.splitlines()
    rows: list[Row] = []
    for tag, old_span, new_span in _spans(old, new):
        pairs = list(zip_longest(old_span, new_span))
        skipped = range(CONTEXT, len(pairs) - CONTEXT) if tag == "equal" else range(0)
        for at, (a, b) in enumerate(pairs):
            if len(skipped) > 1 and at in skipped:
                rows += [Row(gap=f"{len(skipped)} equal lines")] * (at == CONTEXT)
            elif len(rows) >= MAX_ROWS:
                return [*rows, Row(gap="The rest is too long to show.")]
            else:
                rows.append(Row(tag != "equal", _line(old, a), _line(new, b)))
    return rows


def _spans(old: list[str], new: list[str]) -> list[tuple[str, range, range]]:
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next(
        (at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head
    )
    a, b = range(head, len(old) - tail), range(head, len(new) - tail)
    middle = [("replace", a, b)]
    if len(a) + len(b) <= MAX_COMPARED:
        codes = SequenceMatcher(None, old[head : a.stop], new[head : b.stop]).get_opcodes()
        middle = [(tag, a[i:j], b[k:m]) for tag, i, j, k, m in codes]
    ends = ("equal", range(a.stop, len(old)), range(b.stop, len(new)))
    return [("equal", range(head), range(head)), *middle, ends]


def _line(lines: list[str], at: int | None) -> tuple[int, str] | None:
    return (
        None
        if at is None
        else (at + 1, lines[at][:MAX_COLUMNS] + "…" * (len(lines[at]) > MAX_COLUMNS))
    )
