"""Reduces the IR just before the first diverging pass, so that the pass alone shows the bug."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from dashboard.domain.explanation import Cause
from dashboard.domain.output import readable
from dashboard.domain.pipeline import Pass, Pipeline, Stage
from dashboard.domain.reproducer import OnePass, shown
from workers.engine.reducing.goal import ReductionGoal
from workers.engine.reducing.shrink import shrink
from workers.mlir.ir import Op
from workers.mlir.shrinking import op_count


def reduce_to_one_pass(
    goal: ReductionGoal,
    program: bytes,
    deadline: float,
    report: Callable[[int], None],
    keep: Callable[[OnePass], object],
    *,
    is_reduced: bool = False,
) -> bool:
    """Gives `keep` each smaller form that the real tools confirm. Says whether it finished in time.

    `program` is one that meets the goal. There is no such form unless a pass is at fault.
    """
    if goal.position is None or goal.cause not in (Cause.COMPILER_BUG, Cause.UNKNOWN):
        return True
    lowering = goal.lab.lower(program, goal.wrong.prefix(goal.position).stages)
    for alone in () if lowering.failure else _goals(goal, goal.position, lowering.ir):
        if not (start := alone.met_by(lowering.ir)):
            continue

        def confirm(module: Op, alone: ReductionGoal = alone) -> bool:
            if found := _confirmed(alone, module):
                keep(found)
            return found is not None

        if confirm(start):
            is_done = is_reduced and goal.position == 0
            return is_done or shrink(alone, start, deadline, report, confirm)
    return True


def _goals(goal: ReductionGoal, position: int, ir: bytes) -> Iterator[ReductionGoal]:
    """Yields the goal for the pass alone: finished by a neutral lowering, or else as it was."""
    rest = goal.wrong.edited(dict.fromkeys(range(position), ()))
    rest = replace(rest, stages=tuple(stage for stage in rest.stages if stage.passes))
    if position == 0:  # all that this asks is known already
        yield goal
    yield goal.alone(ir, rest.prefix(1), None)
    yield goal.alone(ir, rest, rest.edited({0: ()}))


def _confirmed(goal: ReductionGoal, module: Op) -> OnePass | None:
    lab, source = goal.lab, goal.source(module)
    right, result = goal.runs(source, goal.wrong)
    if right is None or result is None:
        return None
    stage = next(stage for stage in goal.wrong.prefix(1).stages if stage.passes)
    after = lab.lower(source, [stage])
    if not after.failure:
        stage = next(s for s in _spellings(stage) if lab.lower(source, [s]).ir == after.ir)
    return OnePass(
        readable(source).rstrip() + "\n",
        shown(Pipeline((stage,), goal.wrong.runner), result, False),
        readable(right.data),
        "" if after.failure else readable(after.ir),
        op_count(module),
    )


def _spellings(stage: Stage) -> Iterator[Stage]:
    """Yields a stage of one pass, the simplest first: as a bare flag, with its options, nested."""
    step = stage.passes[0]
    for simpler in dict.fromkeys([Pass(step.name), Pass(step.name, step.options), step]):
        yield replace(stage, passes=(simpler,))
