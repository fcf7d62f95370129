"""Shrinks one program: by the reference as far as that goes, and then by the real tools."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from workers.engine import stopping
from workers.engine.explaining.lab import CaseLab
from workers.engine.parallel import CORES, each
from workers.engine.reducing.search import Judge, Search
from workers.mlir.ir import Op
from workers.mlir.shrinking import Words

_SHARE_FOR_SCREENING = 0.7  # of the time. The rest is to confirm what it found.


class Goal(Protocol):
    @property
    def lab(self) -> CaseLab: ...

    def met_by(self, program: bytes) -> Op | None:
        """Returns the program's module, if the real tools show the bug."""

    def is_likely(self, module: Op) -> bool:
        """Asks of a screened program what confirming it does not."""

    def screen(self, module: Op) -> Judge | None:
        """Returns a cheaper judge, if the reference sees this program's bug."""

    def values(self, module: Op) -> Words: ...

    def search(self, judge: Judge, start: Op, report: Callable[[int], None]) -> Search: ...


@dataclass(frozen=True)
class _RealTools:
    goal: Goal
    screen: Judge | None

    @property
    def width(self) -> int:
        return self.screen.width if self.screen else CORES

    def met(self, candidates: Sequence[str]) -> Iterable[Op | None]:
        self.goal.lab.forget()
        if self.screen is None:
            return each(lambda text: self.goal.met_by(text.encode()), candidates)
        pairs = zip(candidates, self.screen.met(candidates), strict=True)
        return (module and self.goal.met_by(text.encode()) for text, module in pairs)

    def values(self, module: Op) -> Words:
        return (self.screen or self.goal).values(module)


def shrink(
    goal: Goal,
    start: Op,
    deadline: float,
    report: Callable[[int], None],
    confirm: Callable[[Op], bool],
) -> bool:
    """Shrinks a program that shows the bug. Says whether it finished in time.

    `confirm` holds a program to all the runs of a verdict, and keeps it if it stands up to them.
    `report` is told how many ops are left.
    """
    screen, is_finished = None, False
    with suppress(stopping.OutOfTimeError), stopping.at(deadline):
        screen = goal.screen(start)
    if screen:
        search = goal.search(screen, start, report)
        now = time.monotonic()
        is_finished = _runs(search.run, now + (deadline - now) * _SHARE_FOR_SCREENING)
        start = _last_that(lambda step: goal.is_likely(step) and confirm(step), search.steps)
        if is_finished and start is search.best:
            return True
    search = goal.search(_RealTools(goal, screen), start, report)
    is_finished = _runs(lambda: search.run(lambda: confirm(search.best)), deadline)
    return _last_that(confirm, search.steps) is search.best and is_finished


def _runs(work: Callable[[], None], deadline: float) -> bool:
    with suppress(stopping.OutOfTimeError), stopping.at(deadline):
        work()
        return True
    return False


def _last_that(holds: Callable[[Op], bool], steps: Sequence[Op]) -> Op:
    """Returns the last step, or else bisects for a late one that holds. The first is known to."""
    if len(steps) == 1 or holds(steps[-1]):
        return steps[-1]
    return steps[bisect_left(steps, True, 1, len(steps) - 1, key=lambda step: not holds(step)) - 1]
