"""The run protocol: how often each pipeline is lowered and run."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from dashboard.domain.case import CaseData, Side, plain_runs
from dashboard.domain.errors import InputError
from dashboard.domain.output import parse_output
from dashboard.domain.pipeline import Pipeline
from dashboard.domain.result import Failure, Output, Result, Verdict
from workers.engine.bench import Bench, Run
from workers.engine.checks import unmet_check
from workers.engine.parallel import each

# Fills expose some uninitialised reads and hide others, so both kinds of run are needed.
HEAP_FILLS = (85, 170)


def replay(bench: Bench, case: CaseData, *, lower_twice: bool = False) -> list[Result]:
    """One result for each of the case's sides."""
    fills = [*[None] * plain_runs(case.varies), *HEAP_FILLS]
    lowerings = 2 if lower_twice else 1
    return each(lambda side: replay_side(bench, case.program, side, fills, lowerings), case.sides)


def sample(bench: Bench, case: CaseData, rounds: int, *, lower_each: bool = False) -> list[Result]:
    """The usual five runs, so many times over, to measure how often something goes wrong."""
    fills = [*[None] * plain_runs(varies=False), *HEAP_FILLS] * rounds
    lowerings = len(fills) if lower_each else 1
    return each(lambda side: replay_side(bench, case.program, side, fills, lowerings), case.sides)


def replay_side(
    bench: Bench, program: str, side: Side, fills: Sequence[int | None], times_lowered: int = 1
) -> Result:
    lowerings = [bench.lower(program.encode(), side.pipeline.stages)]
    while len(lowerings) < times_lowered and not lowerings[-1].failure:
        lowerings.append(bench.lower(program.encode(), side.pipeline.stages))
    commands = tuple(command for lowering in lowerings for command in lowering.commands)
    if lowerings[-1].failure:
        return Result(failure=lowerings[-1].failure, commands=commands)

    lowered = [lowering.ir for lowering in lowerings]
    runs = run_many(bench, lowered, side.pipeline, fills)
    result = Result(
        outputs=tally(runs),
        failure=next((run.failure for run in runs if run.failure), None),
        commands=commands + tuple(run.command for run in runs),
        runs=len(runs),
        lowering_varies=len(set(lowered)) > 1,
    )
    return checked(bench, side, result)


def run_many(
    bench: Bench, lowered: Sequence[bytes], pipeline: Pipeline, fills: Sequence[int | None]
) -> list[Run]:
    """A run for each fill, taking the lowerings in turn."""
    stop = threading.Event()

    def run(number: int) -> Run | None:
        if stop.is_set():
            return None
        done = bench.run(lowered[number % len(lowered)], pipeline, fills[number])
        if done.failure and done.failure.verdict is not Verdict.CRASHES:
            stop.set()  # a refusal would only repeat, and a hang is too dear to
        return done

    return [done for done in [run(0), *each(run, range(1, len(fills)))] if done]


def tally(runs: Sequence[Run]) -> tuple[Output, ...]:
    """Each distinct output with its count, the most frequent first."""
    groups: dict[object, list[Run]] = {}
    for run in runs:
        if run.output or not run.failure:
            groups.setdefault((parse_output(run.output), run.command.exit_code), []).append(run)
    outputs = (
        Output(
            data=group[0].output,
            count=len(group),
            exit_code=group[0].command.exit_code,
            fills=tuple(run.fill for run in group if run.fill is not None),
        )
        for group in groups.values()
    )
    return tuple(sorted(outputs, key=lambda output: -output.count))


def checked(bench: Bench, side: Side, result: Result) -> Result:
    if side.checks is None or result.failure:
        return result
    try:
        outputs = tuple(
            replace(output, unmet_check=unmet_check(bench.sandbox, side.checks, output.data))
            for output in result.outputs
        )
    except InputError as error:
        stage = len(side.pipeline.stages)
        return replace(result, failure=Failure(Verdict.UNTESTABLE, stage, str(error)))
    return replace(result, outputs=outputs)
