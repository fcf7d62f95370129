"""Running one case on one toolchain."""

from dashboard.models import Case, Job, Toolchain, Verdict
from dashboard.services import cases, runs
from workers.engine.bench import Bench
from workers.engine.replay import replay
from workers.jobs.context import Context
from workers.jobs.toolchains import bench_for, usable_toolchain


def run(job: Job, context: Context) -> None:
    assert job.case
    toolchain = usable_toolchain(job)
    bench = bench_for(toolchain, context.progress)
    run_case(job.case, toolchain, bench, context, again=job.arguments["again"])


def run_case(
    case: Case, toolchain: Toolchain, bench: Bench, context: Context, *, again: bool = False
) -> Verdict:
    revision = cases.runnable(case).current
    if not again and (verdict := runs.stored(revision, toolchain)):
        with context.finishing():
            runs.show(verdict)
        return verdict
    data = revision.data
    lower_twice = revision.lowering_varies is not False
    context.progress("Running")
    results = replay(bench, data, lower_twice=lower_twice)
    with context.finishing():
        return runs.record(revision, toolchain, data, results)
