"""Running one case on one toolchain: unchanged first, and adapted if it must be."""

from collections.abc import Iterator
from dataclasses import replace

from dashboard.domain import result
from dashboard.domain.case import CaseData
from dashboard.domain.verdict import judge
from dashboard.models import Job, Revision, Toolchain, Verdict
from dashboard.services import cases, runs
from workers.engine.adapt import Adapted, adapt
from workers.engine.bench import Bench
from workers.engine.replay import replay
from workers.jobs.context import Context
from workers.jobs.toolchains import bench_for, usable_toolchain

UNTESTABLE = result.Verdict.UNTESTABLE


def run(job: Job, context: Context) -> None:
    assert job.case
    toolchain = usable_toolchain(job)
    bench = bench_for(toolchain, context)
    run_revision(
        cases.runnable(job.case).current, toolchain, bench, context, again=job.arguments["again"]
    )


def run_revision(
    revision: Revision,
    toolchain: Toolchain,
    bench: Bench,
    context: Context,
    *,
    again: bool = False,
    may_adapt: bool = True,
) -> Verdict:
    if not again and (verdict := runs.stored(revision, toolchain, may_adapt=may_adapt)):
        with context.finishing():
            runs.show(verdict)
        return verdict

    context.progress("Running")
    lower_twice = revision.lowering_varies is not False
    unchanged = replay(bench, revision.data, lower_twice=lower_twice)
    adapted, results = None, unchanged
    if may_adapt and judge(revision.data, unchanged).verdict is UNTESTABLE:
        context.progress("Adapting")
        adapted, results = _run_adapted(revision, toolchain, bench, unchanged)
    with context.finishing():
        verdict = runs.record(revision, toolchain, revision.data, unchanged)
        if adapted:
            verdict = runs.record(revision, toolchain, adapted.case, results, adapted.names)
        runs.show(verdict)
        return verdict


def _run_adapted(
    revision: Revision, toolchain: Toolchain, bench: Bench, unchanged: list[result.Result]
) -> tuple[Adapted, list[result.Result]]:
    """The first form that can be tested or, failing that, the first that was tried."""
    attempts = []
    for adapted in _forms(revision, toolchain, bench):
        if adapted.obstacle:
            failure = result.Failure(UNTESTABLE, 0, adapted.obstacle)
            results = [result.Result(failure=failure)] * len(adapted.case.sides)
        elif adapted.names:
            results = replay(bench, adapted.case, lower_twice=revision.lowering_varies is not False)
        else:
            results = unchanged
        if judge(adapted.case, results).verdict is not UNTESTABLE:
            return adapted, results
        attempts.append((adapted, results))
    return attempts[0]


def _forms(revision: Revision, toolchain: Toolchain, bench: Bench) -> Iterator[Adapted]:
    if worked := runs.adaptation_that_worked(revision, toolchain):
        yield Adapted(
            replace(worked.case_data, varies=revision.data.varies), tuple(worked.adaptations)
        )

    def from_variant(name: str, data: CaseData) -> Adapted:
        adapted = adapt(bench, data)
        return replace(adapted, names=(name, *adapted.names))

    for variant in revision.variants.filter(toolchains=toolchain):
        yield from_variant(str(variant), variant.applied_to(revision.data))
    yield adapt(bench, revision.data)
    for variant in revision.variants.filter(toolchains=None):
        yield from_variant(str(variant), variant.applied_to(revision.data))
