"""The run protocol: how often each pipeline is lowered and run."""

from collections.abc import Sequence
from dataclasses import replace

from dashboard.domain.case import CaseData, Side, plain_runs
from dashboard.domain.errors import InputError
from dashboard.domain.output import parse_output
from dashboard.domain.progress import Progress, silent
from dashboard.domain.result import Failure, Output, Result, Verdict
from workers.engine.bench import Bench, Run
from workers.engine.checks import unmet_check

# Fills expose some uninitialised reads and hide others, so both kinds of run are needed.
HEAP_FILLS = (85, 170)


def replay(
    bench: Bench, case: CaseData, *, lower_twice: bool = False, progress: Progress = silent
) -> list[Result]:
    """One result for each of the case's sides."""
    runs = plain_runs(case.varies)
    results = []
    for index, side in enumerate(case.sides):
        progress(f"Running “{side.name}”", index / len(case.sides))
        results.append(replay_side(bench, case.program, side, runs, lower_twice))
    return results


def replay_side(
    bench: Bench, program: str, side: Side, plain: int, lower_twice: bool = False
) -> Result:
    lowerings = [bench.lower(program.encode(), side.pipeline.stages)]
    if lower_twice and not lowerings[0].failure:
        lowerings.append(bench.lower(program.encode(), side.pipeline.stages))
    commands = tuple(command for lowering in lowerings for command in lowering.commands)
    if lowerings[-1].failure:
        return Result(failure=lowerings[-1].failure, commands=commands)

    distinct = list(dict.fromkeys(lowering.ir for lowering in lowerings))
    runs: list[Run] = []
    for number, fill in enumerate([*[None] * plain, *HEAP_FILLS]):
        runs.append(bench.run(distinct[number % len(distinct)], side.pipeline, fill))
        if runs[-1].failure and runs[-1].failure.verdict is not Verdict.CRASHES:
            break  # a refusal would only repeat, and a hang is too dear to
    result = Result(
        outputs=tally(runs),
        failure=next((run.failure for run in runs if run.failure), None),
        commands=commands + tuple(run.command for run in runs),
        runs=len(runs),
        lowering_varies=len(distinct) > 1,
    )
    return checked(bench, side, result)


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
