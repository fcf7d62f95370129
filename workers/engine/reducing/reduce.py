"""Shrinks a program, and then its pipelines, while the same bug stays."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from dashboard.domain.errors import InputError
from dashboard.domain.output import readable
from dashboard.domain.pipeline import Pass, Pipeline, Stage
from dashboard.domain.progress import Progress
from dashboard.domain.reproducer import Reproducer, shown
from dashboard.domain.result import Result
from dashboard.domain.verdict import same
from workers.engine import stopping
from workers.engine.explaining import rounding
from workers.engine.explaining.lab import goes_wrong, with_libraries
from workers.engine.parallel import CORES, each
from workers.engine.reducing.goal import ReductionGoal
from workers.mlir import shrinking
from workers.mlir.ir import Op
from workers.mlir.soundness import traces
from workers.mlir.soundness.probes import Probes

SHARE_FOR_PROGRAM = 0.85  # of the time budget
# Other releases need these where this one may not, and a reproducer should run there too.
_KEPT = (
    "convert-arith-to-llvm",
    "convert-func-to-llvm",
    "convert-cf-to-llvm",
    "reconcile-unrealized-casts",
)
_TIDYING_PASSES = (Pass("cse"), Pass("inline", "default-pipeline="), Pass("canonicalize"))


@dataclass(frozen=True)
class Reduced:
    reproducer: Reproducer
    ops_before: int
    ops_after: int
    is_finished: bool = False


def reduce(
    goal: ReductionGoal, seconds: float, progress: Progress, keep: Callable[[Reduced], object]
) -> Reduced:
    """Shrinks a case within a time budget.

    `keep` gets the best so far now and then, in case the work is stopped.
    """
    started = time.monotonic()
    search = _Search(goal, seconds * SHARE_FOR_PROGRAM, progress, keep)
    with suppress(stopping.OutOfTimeError), stopping.at(started + seconds):
        if not goal.met_by(goal.lab.case.program.encode()):
            # Only a stated output shows that it is wrong, and a smaller program would print another.
            return replace(search.reduced(None) or search.kept, is_finished=True)
        reserve = 3 * (time.monotonic() - started)  # to confirm the last step with all its runs
        is_finished = False
        end = started + min(seconds * SHARE_FOR_PROGRAM, seconds - reserve)
        with suppress(stopping.OutOfTimeError), stopping.at(end):
            search.run()
            is_finished = True
        progress("Reducing the pipelines", SHARE_FOR_PROGRAM)
        search.confirm(None, is_finished)
        if pipelines := _smaller_pipelines(goal, search.source(), started + seconds - reserve):
            search.confirm(pipelines, is_finished)
    return search.kept


class _Search:
    def __init__(
        self,
        goal: ReductionGoal,
        seconds: float,
        progress: Progress,
        keep: Callable[[Reduced], object],
    ) -> None:
        self.goal, self.lab = goal, goal.lab
        self.started, self.seconds, self.progress, self.keep = (
            time.monotonic(),
            seconds,
            progress,
            keep,
        )
        self.best = self.lab.module(self.lab.case.program.encode())
        self.ops_before = shrinking.op_count(self.best)
        self.tried: set[str] = set()
        self.may_tidy = True
        self._words: shrinking.Words | None = None
        whole = Reproducer(goal.lab.case.program, (shown(goal.wrong, goal.result, False),), None)
        self.kept = Reduced(whole, self.ops_before, self.ops_before)  # the best that was confirmed

    def run(self) -> None:
        tidy = self._tidied(self.best.copy())
        self.may_tidy = tidy == str(self.best) or self._try([tidy])  # some bugs need a dead op
        self._show_the_first_wrong_value()
        before = None
        while before != (before := str(self.best)):
            for move in shrinking.MOVES:
                self._sweep(move)
            self._try([self._tidied(shrinking.without_unused_arguments(self.best))])
            self._tidy_by_passes()
            self.confirm(None)
        while self._try(shrinking.smaller_shapes(str(self.best))):
            pass
        self._sweep(shrinking.SIMPLER_CONSTANTS)
        self._tidy_by_passes()

    def source(self) -> bytes:
        return self.lab.required(str(self.best).encode(), [self.lab.as_it_is])

    def confirm(
        self, pipelines: tuple[Pipeline, Pipeline, int] | None, is_finished: bool = False
    ) -> None:
        """Keeps the best program so far, if it shows the bug under all the runs of a verdict."""
        if reduced := self.reduced(pipelines):
            self.kept = replace(reduced, is_finished=is_finished)
            self.keep(self.kept)

    def reduced(self, pipelines: tuple[Pipeline, Pipeline, int] | None) -> Reduced | None:
        goal, source, fills = self.goal, self.source(), self.lab.thorough
        right, wrong, position = pipelines or (goal.right, goal.wrong, goal.position)
        output, result = goal.right_output(source, fills), goal.run(source, wrong, fills)
        if result is None or not goal.is_the_symptom(result, output):
            return None
        # Of outputs that vary, the last is shown, and must not be the one that is right by luck.
        outputs = sorted(result.outputs, key=lambda o: not (output and same(o, output, 0)))
        sides = [shown(right, goal.run(source, right, fills) or Result(), True)] if right else []
        sides.append(shown(wrong, replace(result, outputs=tuple(outputs)), False))
        output = output if position is not None else None
        irs = (
            []
            if position is None
            else [self.lab.lower(source, wrong.prefix(n).stages) for n in (position, position + 1)]
        )
        reproducer = Reproducer(
            readable(source).rstrip() + "\n",
            tuple(sides),
            readable(output.data) if output else None,
            *("" if lowering.failure else readable(lowering.ir) for lowering in irs),
        )
        return Reduced(reproducer, self.ops_before, shrinking.op_count(self.best))

    def _tidied(self, module: Op) -> str:
        return str(
            shrinking.tidied(module, self.goal.wrong.runner.entry) if self.may_tidy else module
        )

    def _try(self, candidates: Iterable[str]) -> bool:
        """Takes the first that still shows the bug."""
        current = str(self.best)
        fresh = (text for text in candidates if text != current and text not in self.tried)
        while batch := list(islice(fresh, CORES)):
            used = (time.monotonic() - self.started) / self.seconds
            stopping.check()
            self.progress(
                f"{shrinking.op_count(self.best)} of {self.ops_before} ops are left",
                min(used, 1) * SHARE_FOR_PROGRAM,
            )
            modules = each(lambda text: self.goal.met_by(text.encode()), batch)
            self.tried.update(
                text for text, module in zip(batch, modules, strict=True) if not module
            )
            self.lab.forget()
            if found := min(filter(None, modules), key=shrinking.op_count, default=None):
                self.best, self._words = found, None
                return True
        return False

    def _sweep(self, move: shrinking.Move) -> None:
        """Tries a move on many ops at once, and then fewer and fewer."""
        size = len(move.places(self.best))
        while size:
            start = 0
            while start < len(places := move.places(self.best)):
                words = self._values() if move.needs_values else {}
                chunks = [places[at : at + size] for at in range(start, len(places), size)][:CORES]
                if not self._try(
                    self._tidied(move.made(self.best, chunk, words)) for chunk in chunks
                ):
                    start += size * CORES
            size = min(size // 2, len(places))

    def _values(self) -> shrinking.Words:
        if self._words is None:
            probes, self._words = Probes(self.best), {}
            points = traces.add_trace(
                probes,
                lambda op, parent: (
                    []
                    if parent.name.startswith("linalg.")
                    else [v for v in op.results if "memref" not in v.type]
                ),
            )
            with suppress(InputError):
                records = self.lab.probe(self.lab.linked(probes), self.goal.wrong.runner).records
                self._words = {
                    points[r.site].value.name: r.words
                    for r in reversed(records)
                    if r.site in points
                }
        return self._words

    def _show_the_first_wrong_value(self) -> None:
        if self.goal.position is not None and not self.goal.result.failure:
            wrong = self.goal.wrong.prefix(self.goal.position + 1)
            point = rounding.first_difference(self.lab, self.best, wrong, wrong.runner).point
            if point and (module := shrinking.showing(self.best, point.value)):
                self._try([self._tidied(module)])

    def _tidy_by_passes(self) -> None:
        for step in _TIDYING_PASSES:
            with suppress(InputError):
                ir = self.lab.required(str(self.best).encode(), [Stage((step,), self.lab.switches)])
                module = shrinking.tidied(self.lab.module(ir), self.goal.wrong.runner.entry)
                if shrinking.op_count(module) < shrinking.op_count(self.best):
                    self._try([str(module)])


def _smaller_pipelines(
    goal: ReductionGoal, source: bytes, deadline: float
) -> tuple[Pipeline, Pipeline, int] | None:
    """Finds two short pipelines that differ only in the first diverging pass, and that pass's
    position.
    """
    lab, position = goal.lab, goal.position
    right = goal.right_output(source, lab.thorough)
    if position is None or right is None:
        return None
    head = goal.wrong.prefix(position + 1)
    irs = b"".join(lab.lower(source, p.stages).ir for p in (head, head.prefix(position)))
    whole = Pipeline((*head.stages, *lab.neutral(irs)), with_libraries(head.runner))

    def pair(dropped: set[int]) -> tuple[Pipeline, Pipeline]:
        gone: dict[int, tuple[Pass, ...]] = dict.fromkeys(dropped, ())
        return whole.edited(gone | {position: ()}), whole.edited(gone)

    def shows(dropped: set[int]) -> bool:
        good, bad = each(lambda pipeline: goal.run(source, pipeline, goal.fills), pair(dropped))
        return (
            good is not None
            and not goes_wrong(good, right, lab.case.tolerance)
            and goal.is_the_symptom(bad, right)
        )

    dropped: set[int] = set()
    if not shows(dropped):
        return None
    for at in reversed(range(len(whole.passes))):
        is_free = at != position and whole.passes[at].name not in _KEPT
        if is_free and time.monotonic() < deadline and shows(dropped | {at}):
            dropped.add(at)
    return *pair(dropped), position - sum(at < position for at in dropped)
