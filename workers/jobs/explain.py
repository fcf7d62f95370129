"""Explaining a verdict, and reducing its case."""

from dataclasses import replace

from django.conf import settings

from dashboard.domain.case import CaseData
from dashboard.domain.errors import InputError
from dashboard.domain.explanation import Cause
from dashboard.domain.result import Result
from dashboard.models import Explanation, Job, Reduction, Verdict, job_kinds
from dashboard.services import explanations
from workers.engine.bench import ToolchainBench
from workers.engine.explaining import explain as explaining
from workers.engine.explaining.repairing import without_expectations
from workers.engine.reducing import reduce as reducing
from workers.engine.reducing.goal import goal_for
from workers.engine.replay import replay
from workers.jobs.context import Context, Nested
from workers.jobs.evaluate import evaluated
from workers.jobs.registry import does
from workers.jobs.toolchains import bench_for, usable_toolchain


@does(job_kinds.Explain)
def explain(job: Job, context: Context) -> None:
    verdict, bench = _subject(job, job.arguments_as(job_kinds.Explain).verdict, context)
    if job.user or not explanations.reusable(verdict):  # a command may have done it meanwhile
        explain_verdict(verdict, bench, context)


@does(job_kinds.Reduce)
def reduce(job: Job, context: Context) -> None:
    verdict, bench = _subject(job, job.arguments_as(job_kinds.Reduce).verdict, context)
    reduce_verdict(verdict, bench, context)


def explain_verdict(
    verdict: Verdict, bench: ToolchainBench, context: Context, *, use_valgrind: bool = True
) -> Explanation:
    context.progress("Evaluating")
    evaluated(verdict.revision, verdict.toolchain, bench)
    found = explaining.explain(
        bench,
        *_as_run(verdict),
        context.progress,
        lowering_varies=bool(verdict.revision.lowering_varies),
        use_valgrind=use_valgrind and settings.VALGRIND,
    )
    with context.finishing():
        return explanations.record(verdict, found)


def explained(verdict: Verdict, bench: ToolchainBench, context: Context) -> Explanation:
    """Explains a verdict unless that is stored.

    It is a step towards something else, so Valgrind is left out.
    """
    return explanations.reusable(verdict) or explain_verdict(
        verdict, bench, Nested(context), use_valgrind=False
    )


def reduce_verdict(verdict: Verdict, bench: ToolchainBench, context: Context) -> Reduction:
    context.progress("Explaining it first")
    explanation = explained(verdict, bench, context)

    def keep(reduced: reducing.Reduced) -> Reduction:
        return explanations.record_reduction(explanation, **vars(reduced))

    case, results = _as_run(verdict)
    if repaired := explanation.repaired_reproducer:
        case = without_expectations(case, repaired.program)
        case = case.with_pipelines([side.pipeline for side in repaired.sides])
        results = replay(bench, case)
    goal = goal_for(
        bench, case, results, explanation.side, explanation.position, Cause(explanation.cause)
    )
    reduced = reducing.reduce(goal, settings.REDUCE_SECONDS, context.progress, keep)
    bench.check_intact()
    with context.finishing():
        return keep(reduced)


def _subject(job: Job, verdict_id: int, context: Context) -> tuple[Verdict, ToolchainBench]:
    verdict = Verdict.objects.get(pk=verdict_id)
    bench = bench_for(usable_toolchain(job), context)
    if bench.toolchain.fingerprint != verdict.fingerprint:
        raise InputError("The toolchain has changed since that verdict. Run the case again.")
    return verdict, bench


def _as_run(verdict: Verdict) -> tuple[CaseData, list[Result]]:
    results = [row.data for row in explanations.misbehaving(verdict).results.all()]
    varies = verdict.case_data.varies or any(len(result.outputs) > 1 for result in results)
    return replace(verdict.case_data, varies=varies), results
