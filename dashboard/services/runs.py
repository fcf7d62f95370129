"""Asking for runs, and recording what they found."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from dashboard.domain import result as data
from dashboard.domain.case import CaseData, plain_runs
from dashboard.domain.verdict import judge
from dashboard.models import Case, Cell, Job, Output, Result, Revision, Toolchain, Verdict
from dashboard.services import cases, explanations, jobs, toolchains

_NEEDS_EVERY_RUN = (data.Verdict.AGREES, data.Verdict.DIVERGES)


@transaction.atomic
def request(
    case: Case,
    on: Iterable[Toolchain] | None = None,
    *,
    again: bool = False,
    user: User | None = None,
    priority: Job.Priority = Job.Priority.CLICK,
) -> list[Job]:
    """Queue the case on these toolchains, or on all. A run waits for its toolchain's install."""
    return [
        jobs.enqueue(
            Job.Kind.RUN,
            case=cases.runnable(case),
            toolchain=toolchain,
            after=_install_of(toolchain),
            user=user,
            priority=priority,
            again=again,
        )
        for toolchain in (Toolchain.objects.pinned() if on is None else on)
    ]


def _install_of(toolchain: Toolchain) -> Job | None:
    if toolchain.state == Toolchain.State.EVICTED:
        toolchains.add(toolchain.spec, pinned=False)
    return toolchains.installing(toolchain)


@transaction.atomic
def request_missing(toolchain: Toolchain, user: User | None = None) -> None:
    """Queue every watched case that has no verdict on this toolchain."""
    for case in Case.objects.filter(watched=True, is_draft=False).exclude(
        cells__toolchain=toolchain
    ):
        request(case, [toolchain], user=user, priority=Job.Priority.BACKGROUND)


def stored(revision: Revision, toolchain: Toolchain, *, may_adapt: bool = True) -> Verdict | None:
    """The newest verdict that still answers the question."""
    verdict = _on(revision, toolchain).filter(tried_adapting=False).last()
    if verdict and may_adapt and verdict.kind == data.Verdict.UNTESTABLE:
        verdict = _adapted_on(revision, toolchain).last()
    return None if verdict is None or is_too_thin(verdict, revision.case) else verdict


def adaptation_that_worked(revision: Revision, toolchain: Toolchain) -> Verdict | None:
    return _adapted_on(revision, toolchain).exclude(kind=data.Verdict.UNTESTABLE).last()


def _on(revision: Revision, toolchain: Toolchain) -> QuerySet[Verdict]:
    verdicts = revision.verdicts.filter(toolchain=toolchain, fingerprint=toolchain.fingerprint)
    return verdicts.order_by("id")


def _adapted_on(revision: Revision, toolchain: Toolchain) -> QuerySet[Verdict]:
    since = revision.variants_changed or revision.created
    return _on(revision, toolchain).filter(tried_adapting=True, created__gte=since)


def is_too_thin(verdict: Verdict, case: Case) -> bool:
    """Whether it rests on fewer runs than the case has since turned out to need."""
    return verdict.kind in _NEEDS_EVERY_RUN and verdict.plain_runs < plain_runs(case.varies)


@transaction.atomic
def record(
    revision: Revision,
    toolchain: Toolchain,
    ran: CaseData,
    results: Sequence[data.Result],
    adaptations: Sequence[str] | None = None,
) -> Verdict:
    """`adaptations` is None for the case as it is, and a list, even empty, after adapting it."""
    judgement = judge(ran, results)
    verdict = Verdict.objects.create(
        revision=revision,
        toolchain=toolchain,
        fingerprint=toolchain.fingerprint,
        kind=judgement.verdict,
        reason=judgement.reason + _where_to_find_passes(ran, toolchain, judgement.verdict),
        tried_adapting=adaptations is not None,
        adaptations=list(adaptations or ()),
        is_adapted=bool(adaptations),
        program="" if ran.program == revision.program else ran.program,
        on_right_value=judgement.on_right_value,
        plain_runs=plain_runs(ran.varies),
    )
    for position, (side, result) in enumerate(zip(ran.sides, results, strict=True)):
        row = Result.objects.create(
            verdict=verdict,
            position=position,
            pipeline=cases.store_pipeline(side.pipeline),
            failure=asdict(result.failure) if result.failure else None,
            commands=[asdict(command) for command in result.commands],
            runs=result.runs,
        )
        Output.objects.bulk_create(Output(result=row, **asdict(o)) for o in result.outputs)
    _learn(revision, verdict, results)
    return verdict


@transaction.atomic
def show(verdict: Verdict) -> None:
    """Make it the one in tables, unless the case was edited while it ran."""
    if not verdict.tried_adapting and verdict.kind == data.Verdict.UNTESTABLE:
        verdict = _adapted_on(verdict.revision, verdict.toolchain).last() or verdict
    current = Case.objects.select_for_update().filter(revision=verdict.revision_id)
    if case := current.first():
        copied = {name: getattr(verdict, name) for name in ("kind", "on_right_value", "is_adapted")}
        Cell.objects.update_or_create(
            case=case, toolchain_id=verdict.toolchain_id, defaults={"verdict": verdict, **copied}
        )
        explanations.follow_up(case, verdict)


def _where_to_find_passes(ran: CaseData, toolchain: Toolchain, verdict: data.Verdict) -> str:
    if verdict is not data.Verdict.UNTESTABLE or toolchain.installed is None:
        return ""
    used = {step.name for pipeline in ran.pipelines for step in pipeline.passes}
    missing = sorted(used - set(toolchain.installed.passes))
    if not missing:
        return ""
    having = Toolchain.objects.listed().filter(
        state=Toolchain.State.READY, manifest__passes__has_keys=missing
    )
    if specs := list(having.reverse().values_list("spec", flat=True)[:3]):
        return f" Try {' or '.join(specs)}, where {' and '.join(missing)} exists."
    if any(name.startswith("test-") for name in missing):
        return (
            " Test passes come only with Debian's toolchains, such as debian:22, and source builds."
        )
    return ""


def _learn(revision: Revision, verdict: Verdict, results: Sequence[data.Result]) -> None:
    this = Revision.objects.filter(pk=revision.pk)
    if any(result.lowering_varies for result in results):
        this.update(lowering_varies=True)
    elif verdict.kind != data.Verdict.UNTESTABLE:
        this.filter(lowering_varies=None).update(lowering_varies=False)

    if verdict.kind == data.Verdict.UNSTABLE:
        Case.objects.filter(pk=revision.case_id).update(varies=True)
    case = Case.objects.get(pk=revision.case_id)
    if case.varies and not case.is_draft:
        cells = case.cells.filter(toolchain__state=Toolchain.State.READY)
        cells = cells.select_related("verdict", "toolchain")
        for cell in cells.filter(kind__in=_NEEDS_EVERY_RUN):
            if cell.toolchain_id != verdict.toolchain_id and is_too_thin(cell.verdict, case):
                request(case, [cell.toolchain], priority=Job.Priority.BACKGROUND)
