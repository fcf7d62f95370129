"""Judges many candidates at little cost: `mlir-opt` runs the passes, and the reference the rest.

What it lets through is only likely to show the bug. The real tools have the last word.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dashboard.domain.errors import InputError
from dashboard.domain.evaluation import Evaluation, Outcome
from dashboard.domain.output import readable
from dashboard.domain.pipeline import Pipeline, Stage
from workers.engine import stopping
from workers.engine.explaining.lab import CaseLab
from workers.engine.parallel import each
from workers.mlir.atomic_kinds import has_atomic_kinds
from workers.mlir.ir import GENERIC, Op, parse_module
from workers.mlir.reference.evaluate import evaluate
from workers.mlir.reference.machine import MAX_STEPS
from workers.mlir.reference.watching import last_words
from workers.mlir.shrinking import Words

_MARKER = b"// -----\n"
_WELL_PAST_ROUNDING = 1e-3
_BATCH_BYTES = 100_000


@dataclass(frozen=True)
class Screen:
    lab: CaseLab
    pipeline: Pipeline  # which ends with the first diverging pass
    steps: int = MAX_STEPS  # for the reference, so that a loop which no longer ends costs little
    tolerance: float = 0
    spoils: bool = False  # the pass makes the program undefined, and does not change a value
    width: int = 16

    def met(self, candidates: Sequence[str]) -> Iterator[Op | None]:
        """Gives each candidate's module, if the pass is the first to make it go wrong."""
        programs = [text.encode() for text in candidates]
        *earlier, last = self._stages()
        inputs = programs
        for stage in earlier:
            inputs = self._lowered(inputs, stage)
        work = [(programs, self.lab.as_it_is), (inputs, last)]
        parsed, afters = each(lambda job: self._lowered(job[0], _generic(job[1])), work)
        for program, source, before, after in zip(programs, parsed, inputs, afters, strict=True):
            stopping.check()
            try:
                yield self._shown(program, source, before, after) if source and after else None
            except InputError:
                yield None

    def values(self, module: Op) -> Words:
        return last_words(module, self.pipeline.runner.entry, self.steps, stopping.check)

    def meaning(self, module: Op) -> Evaluation:
        return evaluate(module, self.pipeline.runner, self.steps, stopping.check).evaluation

    def _shown(self, program: bytes, source: bytes, before: bytes, after: bytes) -> Op | None:
        module = self._module(source, program)
        right = self.meaning(module)
        if right.output is None or right.is_open:
            return None
        wrong = self.meaning(self._module(after, before))
        if wrong.outcome is not (Outcome.UNDEFINED if self.spoils else Outcome.DEFINED):
            return None
        if not self.spoils and not self._differ(right, wrong):
            return None
        if before != program:
            until_then = self.meaning(self.lab.module(before))
            if until_then.output is None or self._differ(right, until_then):
                return None
        return module

    def _differ(self, one: Evaluation, other: Evaluation) -> bool:
        pairs = ((one, other), (other, one))
        return all(a.permits(b.output or b"", self.tolerance) is False for a, b in pairs)

    def _stages(self) -> list[Stage]:
        """Returns the stages, with the last pass in one of its own."""
        position = len(self.pipeline.passes) - 1
        last = self.pipeline.edited(dict.fromkeys(range(position), ()))
        both = (*self.pipeline.prefix(position).stages, *last.stages)
        return [stage for stage in both if stage.passes]

    def _module(self, generic: bytes, source: bytes) -> Op:
        text = readable(generic)
        if has_atomic_kinds(text):  # whose numbers only the toolchain can name
            return self.lab.module(generic)
        return parse_module(text, readable(source))

    def _lowered(self, programs: Sequence[bytes], stage: Stage) -> list[bytes]:
        """Runs a stage on all in one process. A program that fails, or is empty, comes out empty."""
        bench, alive = self.lab.bench, [program for program in programs if program]
        if len(alive) < 2:
            lowerings = (bench.lower(program, [stage]) for program in alive)
            chunks = [b"" if lowering.failure else lowering.ir for lowering in lowerings]
        else:
            arguments = [
                *bench.opt_command(stage, alive[0]),
                "--split-input-file",
                *stage.arguments,
            ]
            done, _ = bench.execute(arguments, bench.opt_limits, (b"\n" + _MARKER).join(alive))
            chunks = done.output.split(_MARKER)
            if (
                done.limit or done.signal_name or len(chunks) != len(alive)
            ):  # one took the rest along
                half = len(alive) // 2
                chunks = self._lowered(alive[:half], stage) + self._lowered(alive[half:], stage)
        results = (chunk if chunk.strip() else b"" for chunk in chunks)
        return [program and next(results) for program in programs]


def fitted(screen: Screen, module: Op) -> Screen | None:
    """Sets a screen to the bug in this program. None if the reference does not see one there."""
    text = str(module)
    for steps in (MAX_STEPS // 100, MAX_STEPS // 10, MAX_STEPS):
        if replace(screen, steps=steps // 2).meaning(module).outcome is not Outcome.TOO_LONG:
            break
    screen = replace(screen, steps=steps, width=max(2, min(16, _BATCH_BYTES // len(text))))
    tolerance = screen.lab.case.tolerance
    options = (
        replace(screen, tolerance=max(tolerance, _WELL_PAST_ROUNDING)),
        replace(screen, spoils=True, tolerance=tolerance),
        replace(screen, tolerance=tolerance),
    )
    return next((option for option in options if any(option.met([text]))), None)


def _generic(stage: Stage) -> Stage:
    return replace(stage, switches=(*stage.switches, *GENERIC))
