"""Carrying out the steps that a bisection asks for."""

from contextlib import suppress

from dashboard.domain import bisection as pure
from dashboard.domain import result
from dashboard.domain.errors import BrokenBuildError, InputError
from dashboard.domain.symptom import Tally, symptom_of, tally
from dashboard.models import Bisection, Job, Toolchain, job_kinds
from dashboard.services import bisections, consequences, jobs, toolchains
from dashboard.services.bisection_search import Stretch
from workers.engine.replay import sample
from workers.jobs import history
from workers.jobs.context import Context, Nested, mirror
from workers.jobs.registry import does
from workers.jobs.run import run_revisions
from workers.jobs.toolchains import bench_for, is_at_hand


@does(job_kinds.FindEnds)
def find_ends(job: Job, context: Context) -> None:
    assert job.bisection
    _resolve_ends(job.bisection, context)
    with context.finishing():
        bisections.carry_on(job.bisection)


@does(job_kinds.Bisect)
def bisect(job: Job, context: Context) -> None:
    """Probes until a build is needed, then queues that build and a successor to follow it."""
    assert job.bisection
    awaited = job.after.toolchain if job.after else None
    if awaited and awaited.state == Toolchain.State.FAILED:
        raise InputError(f"{awaited.label} could not be built. {awaited.error}")
    if needed := _advance(job.bisection, context):
        with context.finishing():
            if not toolchains.installing(needed) and not bisections.may_build(job.bisection):
                bisections.fail(
                    job.bisection,
                    "The night's budget of builds is spent. Resume goes on without one.",
                )
                return
            toolchains.add(needed.spec, pinned=False, bisection=job.bisection)
            bisections.carry_on(job.bisection, after=toolchains.installing(needed))


@does(job_kinds.ListFiles)
def list_files(job: Job, context: Context) -> None:
    assert job.bisection
    if culprit := job.bisection.culprit:
        history.resolve(culprit.hash, context.progress)
        bisections.record_files(job.bisection, mirror().files_changed(culprit.hash))


def bisect_here(bisection: Bisection, context: Context) -> None:
    """Runs a whole bisection, with its builds, in this process."""
    try:
        if bisection.new is None:
            _resolve_ends(bisection, context)
        while needed := _advance(bisection, context):
            with suppress(BrokenBuildError):
                bench_for(needed, context, bisection.pk)
    except InputError as error:
        # After any other failure it stays running, so that the same command takes it up again.
        bisections.fail(bisection, str(error))
        raise


def _resolve_ends(bisection: Bisection, context: Context) -> None:
    history.refresh(context.progress)
    proposed = bisections.propose(bisection.revision.case, bisection.find)
    names = (bisection.asked_old or proposed.old, bisection.asked_new or proposed.new)
    if not names[0] and bisection.find == Bisection.Find.FIX:
        raise InputError("No commit is known to be bad. Give the old end.")
    old, new = (
        history.on_branch(history.resolve(name, context.progress, is_fresh=True)) if name else None
        for name in names
    )
    assert new
    if old and old.place >= new.place:
        raise InputError(f"The old end, {old}, must come before the new end, {new}.")
    history.find_changes(old.place if old else 0, new, context.progress)
    bisections.set_ends(bisection, old, new)


def _advance(bisection: Bisection, context: Context) -> Toolchain | None:
    """Probes while it can.

    Returns the toolchain that must be built next, or None once the bisection is over.
    """
    bisections.keep_to_this_machine(bisection)
    while True:
        bisection.refresh_from_db()
        if bisection.state != Bisection.State.RUNNING:
            return None
        stretch = Stretch(bisection)
        step = pure.next_step(stretch.search)
        if not isinstance(step, pure.Probe):
            _conclude(stretch, step, context)
            return None
        toolchain = toolchains.of_commit(stretch.commit_to_probe(step.index))
        if toolchain.state == Toolchain.State.BROKEN and toolchain.jobs.filter(bisection=bisection):
            # The build worker has just said so, and its compiler need not be this process's.
            bisections.record_probe(stretch, step, toolchain, Tally(skip=toolchain.error), None)
            continue
        if not is_at_hand(toolchain):
            return toolchain
        context.progress(f"Running {toolchain.label} {step.runs} times, to {step.purpose}")
        _probe(stretch, step, toolchain, Nested(context))


def _conclude(stretch: Stretch, outcome: pure.Outcome, context: Context) -> None:
    with context.finishing():
        bisections.conclude(stretch, outcome)
        bisection = Bisection.objects.get(pk=stretch.bisection.pk)
        if bisection.culprit and mirror().find(bisection.culprit.hash):
            bisections.record_files(bisection, mirror().files_changed(bisection.culprit.hash))
        elif bisection.culprit:  # a run worker on a machine of its own has no mirror
            jobs.enqueue(job_kinds.ListFiles(bisection.pk), bisection=bisection)


def _probe(stretch: Stretch, step: pure.Probe, toolchain: Toolchain, context: Context) -> None:
    bisection, revision = stretch.bisection, stretch.bisection.revision
    try:
        bench = bench_for(toolchain, context)
    except BrokenBuildError as error:
        bisections.record_probe(stretch, step, toolchain, Tally(skip=str(error)), None)
        return
    # The verdict may be a stored one. It only says in which form the case runs here.
    [verdict] = run_revisions([revision], toolchain, bench, context)
    if verdict.kind == result.Verdict.UNTESTABLE:
        bisections.record_probe(
            stretch, step, toolchain, Tally(skip=f"Untestable. {verdict.reason}"), verdict
        )
        return
    case = verdict.case_data
    results = sample(
        bench, case, step.runs // pure.ROUND, lower_each=bool(revision.lowering_varies)
    )
    with context.finishing():
        if bisection.symptom is None and (symptom := symptom_of(case, results)):
            bisections.record_symptom(bisection, symptom)
        bisections.record_probe(
            stretch, step, toolchain, tally(case, bisection.symptom, results), verdict
        )
        consequences.corrected(verdict, results)
