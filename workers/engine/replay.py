"""The run protocol: how often each pipeline is lowered and run."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dashboard.domain.case import CaseData, Side, plain_runs
from dashboard.domain.errors import InputError
from dashboard.domain.output import parse_output
from dashboard.domain.pipeline import Pipeline
from dashboard.domain.result import Failure, Output, Result, Verdict
from dashboard.domain.verdict import same
from workers.engine.adapt import ignored_attributes
from workers.engine.bench import HEAP_FILLS as HEAP_FILLS  # noqa: PLC0414 - it is public here
from workers.engine.bench import Lowering, Run, ToolchainBench
from workers.engine.checks import unmet_check
from workers.engine.driving.drive import drive
from workers.engine.parallel import each
from workers.engine.together import lower_all


@dataclass(frozen=True)
class Replay:
    case: CaseData
    lower_twice: bool = False
    last_night: Sequence[Result] = ()  # with these, one run of each pipeline may be enough


def replay(bench: ToolchainBench, case: CaseData, *, lower_twice: bool = False) -> list[Result]:
    """Runs a case by the usual protocol, and returns a result for each of its sides."""
    return replay_all(bench, [Replay(case, lower_twice)])[0]


def replay_all(bench: ToolchainBench, replays: Sequence[Replay]) -> list[list[Result]]:
    work = {
        (at, side): (item.case.program.encode(), pipeline.stages)
        for at, item in enumerate(replays)
        for side, pipeline in enumerate(item.case.pipelines)
        if not item.case.is_driven
    }
    first = lower_all(bench, list(work.values()))
    lowered = {key: [lowering] for key, lowering in zip(work, first, strict=True)}
    ignored = ignored_attributes(bench, [item.case for item in replays])
    # Backwards, so that it shows if one program's lowering depends on those before it.
    again = [k for k in reversed(work) if replays[k[0]].lower_twice and not lowered[k][0].failure]
    for key, lowering in zip(again, lower_all(bench, [work[k] for k in again]), strict=True):
        lowered[key].append(lowering)

    def finish(at: int) -> list[Result]:
        case = replays[at].case
        if ignored[at]:
            return [Result(failure=Failure(Verdict.UNTESTABLE, 0, ignored[at]))] * len(case.sides)
        fills = [*[None] * plain_runs(case.varies), *HEAP_FILLS]
        if case.is_driven:
            return drive(bench, case, fills, 1 + replays[at].lower_twice)
        sides = [lowered[at, side] for side in range(len(case.sides))]
        return _as_last_night(bench, replays[at], sides) or _checked(
            bench, case, _run_sides(bench, case, sides, fills, share=not case.varies)
        )

    results = each(finish, range(len(replays)))
    bench.check_intact()
    return results


def sample(
    bench: ToolchainBench, case: CaseData, rounds: int, *, lower_each: bool = False
) -> list[Result]:
    """Makes the usual five runs, so many times over, to measure how often something goes wrong."""
    fills = [*[None] * plain_runs(varies=False), *HEAP_FILLS] * rounds
    if case.is_driven:
        results = drive(bench, case, fills, len(fills) if lower_each else 1, is_brief=True)
        bench.check_intact()
        return results

    def lowered(pipeline: Pipeline) -> list[Lowering]:
        lowerings = [bench.lower(case.program.encode(), pipeline.stages)]
        while lower_each and len(lowerings) < len(fills) and not lowerings[-1].failure:
            lowerings.append(bench.lower(case.program.encode(), pipeline.stages))
        return lowerings

    sides = each(lowered, case.pipelines)
    results = _run_sides(bench, case, sides, fills, share=False)
    bench.check_intact()
    return _checked(bench, case, results)


def _as_last_night(
    bench: ToolchainBench, item: Replay, sides: Sequence[Sequence[Lowering]]
) -> list[Result]:
    """Confirms last night's results with one plain run each, if the IR is the same.

    Otherwise returns nothing.
    """
    case, last = item.case, item.last_night
    if case.varies or item.lower_twice or not last or any(map(_is_unsteady, last)):
        return []
    if any(
        s[0].failure or _digest(s[0].ir) != r.ir_digest for s, r in zip(sides, last, strict=True)
    ):
        return []
    pairs = list(zip(_run_sides(bench, case, sides, [None], share=True), last, strict=True))
    if any(
        _is_unsteady(now) or not same(now.outputs[0], then.outputs[0], 0) for now, then in pairs
    ):
        return []
    return [
        replace(now, outputs=(replace(now.outputs[0], unmet_check=then.outputs[0].unmet_check),))
        for now, then in pairs
    ]


def _is_unsteady(result: Result) -> bool:
    return result.failure is not None or len(result.outputs) != 1


def _digest(ir: bytes) -> str:
    return hashlib.sha256(ir.strip()).hexdigest()[:32]


def _run_sides(
    bench: ToolchainBench,
    case: CaseData,
    sides: Sequence[Sequence[Lowering]],
    fills: Sequence[int | None],
    *,
    share: bool,
) -> list[Result]:
    """Runs each side's lowerings.

    With `share`, pipelines that give the same IR share their runs.
    """
    keys = [
        (tuple(lowering.ir.strip() for lowering in lowerings), pipeline.runner, 0 if share else at)
        for at, (pipeline, lowerings) in enumerate(zip(case.pipelines, sides, strict=True))
    ]
    runnable = {key: at for at, key in enumerate(keys) if not sides[at][-1].failure}
    ran = each(lambda key: run_many(bench, key[0], case.pipelines[runnable[key]], fills), runnable)
    runs = dict(zip(runnable, ran, strict=True))
    return [
        _result(lowerings, runs.get(key, [])) for key, lowerings in zip(keys, sides, strict=True)
    ]


def _result(lowerings: Sequence[Lowering], runs: Sequence[Run]) -> Result:
    commands = tuple(command for lowering in lowerings for command in lowering.commands)
    if lowerings[-1].failure:
        return Result(failure=lowerings[-1].failure, commands=commands)
    digests = [_digest(lowering.ir) for lowering in lowerings]
    return Result(
        outputs=tally(runs),
        failure=next((run.failure for run in runs if run.failure), None),
        commands=commands + tuple(run.command for run in runs),
        runs=len(runs),
        lowering_varies=len(set(digests)) > 1,
        ir_digest=digests[0],
    )


def _checked(bench: ToolchainBench, case: CaseData, results: Sequence[Result]) -> list[Result]:
    return [checked(bench, *pair) for pair in zip(case.sides, results, strict=True)]


def run_many(
    bench: ToolchainBench, lowered: Sequence[bytes], pipeline: Pipeline, fills: Sequence[int | None]
) -> list[Run]:
    """Makes a run for each fill, taking the lowerings in turn."""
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
    """Returns each distinct output with its count, the most frequent first."""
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


def checked(bench: ToolchainBench, side: Side, result: Result) -> Result:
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
