"""One case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from dashboard.charts import matrices
from dashboard.domain import result, script
from dashboard.domain.assessment import Dispute
from dashboard.domain.case import CaseData, Side
from dashboard.domain.difference import differing_positions
from dashboard.domain.pipeline import Pass, Pipeline
from dashboard.domain.summary import Standing, summarise
from dashboard.models import (
    Bisection,
    Case,
    Cell,
    Evaluation,
    Explanation,
    Job,
    Output,
    Toolchain,
    Verdict,
    job_kinds,
)
from dashboard.services import assessments, cases, headlines, runs, timeline, toolchains
from dashboard.views import diff, evaluations, explanations, outputs, triage, trials
from dashboard.views.common import Live, action, back, number_in, plain_text, unchanged, user_of

MAX_TOOLCHAINS = 12
MAX_BESIDE = 4


@dataclass(frozen=True)
class Tab:
    toolchain: Toolchain
    cell: Cell | None
    job: Job | None  # one that is active, or that failed since the cell was filled


def show(request: HttpRequest, pk: int) -> HttpResponse:
    batches = Evaluation.objects.filter(revision__case=pk).values("job")
    live = Live(request, Job.objects.filter(Q(case=pk) | Q(pk__in=batches)))
    if live.is_unchanged:
        return unchanged()
    seen = timeline.newest()
    case = get_object_or_404(
        Case.objects.select_related("revision", "explanation__verdict", "assignee"), pk=pk
    )
    tabs = _tabs(case)
    speaking = headlines.speaking(tab.toolchain for tab in tabs)
    chosen = _chosen(tabs, request.GET.get("toolchain", ""), case.explanation, speaking)
    shown = _thinned(tabs, chosen)
    verdicts = Verdict.objects.filter(pk__in=[tab.cell.verdict_id for tab in shown if tab.cell])
    by_toolchain = {v.toolchain_id: v for v in verdicts.prefetch_related("results__outputs")}
    for verdict in by_toolchain.values():
        verdict.revision = case.current
    pairs = [(tab.toolchain, by_toolchain[tab.toolchain.pk]) for tab in shown if tab.cell]
    for toolchain_shown, verdict in pairs:
        verdict.toolchain = toolchain_shown
    verdict_shown = by_toolchain.get(chosen.toolchain.pk) if chosen else None
    toolchain = chosen.toolchain if chosen else None
    assessor = assessments.Assessor(case.current, list(by_toolchain.values()))
    disputes = assessor.disputes()
    standings = _standings([tab for tab in tabs if tab.toolchain in speaking], disputes)
    beside = _standings([tab for tab in tabs if tab.toolchain not in speaking], disputes)
    context = {
        "case": case,
        "seen": seen,
        "live": live,
        "answer": summarise(standings),
        "answer_beside": " ".join(summarise([standing]) for standing in beside[-MAX_BESIDE:]),
        "tabs": shown,
        "hidden_tabs": len(tabs) - len(shown),
        "chosen": chosen,
        **_bisected(case, standings),
        "may_build_reported": case.commit
        and not case.is_draft
        and not any(tab.toolchain.spec.startswith(f"commit:{case.commit}") for tab in tabs),
        "variants": case.current.variants.select_related("author").defer("program"),
        "history_chart": matrices.pipelines_by_toolchains(case, pairs) if pairs else None,
        "revisions": case.revisions.order_by("-number").values_list("number", flat=True),
        **triage.panel(request, case, standings),
        **explanations.panel(verdict_shown),
        **trials.panel(case),
        **evaluations.panel(assessor, toolchain),
        **_details(case.current.data, verdict_shown, toolchain, assessor),
    }
    return render(request, "cases/case.html", context)


def revision(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    """Shows an earlier revision, with the results that it produced."""
    old = get_object_or_404(get_object_or_404(Case, pk=pk).revisions, number=number)
    verdicts = old.verdicts.select_related("toolchain").defer("toolchain__manifest").order_by("-pk")
    chosen = verdicts.filter(pk=number_in(request.GET.get("verdict"))).first() or verdicts.first()
    context = {"case": old.case, "revision": old, "verdicts": verdicts[:50]}
    last_shown = verdicts.filter(Q(pk__in=old.last_shown) | Q(cell__isnull=False))
    others = list(last_shown.prefetch_related("results__outputs")[:MAX_TOOLCHAINS])
    assessor = assessments.Assessor(old, [chosen, *others] if chosen else [])
    context |= _details(old.data, chosen, chosen.toolchain if chosen else None, assessor)
    return render(request, "cases/revision.html", context)


@action
def run(request: HttpRequest, pk: int) -> HttpResponse:
    chosen = number_in(request.POST.get("toolchain"))
    on = [get_object_or_404(Toolchain.objects.usable(), pk=chosen)] if chosen else None
    case = get_object_or_404(Case, pk=pk)
    runs.request(case, on, again=True, user=user_of(request))
    timeline.note(case, f"ran it on {on[0].label if on else 'all toolchains'}", user_of(request))
    return back(request) if "Referer" in request.headers else redirect("case", pk)


@action
def build_reported(request: HttpRequest, pk: int) -> HttpResponse:
    case = cases.runnable(get_object_or_404(Case, pk=pk))
    return redirect(toolchains.add_commit(case.commit, user_of(request), case))


def program(request: HttpRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case, pk=pk)
    verdict = Verdict.objects.filter(
        pk=number_in(request.GET.get("verdict")), revision__case=case
    ).first()
    data = verdict.case_data if verdict else case.current.data
    return plain_text(data.program, f"case-{pk}.mlir")


def raw_outputs(request: HttpRequest, pk: int) -> HttpResponse:
    """Serves every distinct output of one result, whole."""
    stored = Output.objects.filter(result=pk)
    parts = (b"==== %d run(s) ====\n%s\n" % (output.count, bytes(output.data)) for output in stored)
    return plain_text(b"".join(parts), f"result-{pk}.txt")


class _MarkedStage(list[tuple[Pass, bool]]):
    def __init__(self, tool: str, passes: list[tuple[Pass, bool]]) -> None:
        super().__init__(passes)
        self.tool = tool


def marked_stages(pipeline: Pipeline, others: Sequence[Pipeline]) -> list[list[tuple[Pass, bool]]]:
    """Returns each stage's passes, with whether each is one in which the pipelines differ."""
    differing = differing_positions(pipeline, others)
    marks = (position in differing for position in range(len(pipeline.passes)))
    return [
        _MarkedStage(stage.tool, [(step, next(marks)) for step in stage.passes])
        for stage in pipeline.stages
    ]


def _details(
    data: CaseData,
    verdict: Verdict | None,
    toolchain: Toolchain | None,
    assessor: assessments.Assessor,
) -> dict[str, Any]:
    results = list(verdict.results.all()) if verdict else []
    ran = verdict.case_data if verdict else data
    assessed = assessor.on(toolchain.pk if toolchain else None, verdict)
    assessment = assessed.assessment if assessed else None
    whole = [] if verdict and verdict.is_pruned else results
    details: dict[str, Any] = {
        "data": data,
        "verdict": verdict,
        "columns": outputs.columns(ran, results, assessment),
        "evaluation": assessed and assessed.evaluation,
        "references": outputs.references(ran, whole, assessment) if assessment else [],
        "is_marked": assessment and any(assessment.marks),
        "sides": [_marked(side, data) for side in data.sides],
    }
    if verdict and verdict.is_adapted:
        before = verdict.revision.verdicts.filter(
            toolchain=toolchain, tried_adapting=False, pk__lt=verdict.pk
        )
        details["unchanged_verdict"] = before.order_by("pk").last()
        details["adaptation_diffs"] = _adaptation_diffs(data, ran)
    if verdict and toolchain:
        details["pair_chart"] = matrices.pipelines_by_pipelines(ran, [r.data for r in results])
        if installed := toolchain.installed:
            name = f"case-{verdict.revision.case_id}.mlir"
            details["command"] = script.pasteable(name, ran.program, ran.pipelines, installed.tools)
    return details


def _bisected(case: Case, standings: Sequence[Standing]) -> dict[str, Any]:
    """Gathers a case's bisections, and the commits that they name, each once and the oldest first.

    A fix is left out of those while the newest verdict says otherwise.
    """
    bisections = list(Bisection.objects.for_tables().filter(revision=case.current))
    tested = [s for s in standings if s.verdict is not result.Verdict.UNTESTABLE]
    is_wrong = any(s.verdict.misbehaves or s.on_right_value is False for s in tested[-1:])
    answers = {
        (each.culprit.position or 0, each.culprit.hash, each.find): each
        for each in bisections
        if each.state == Bisection.State.DONE
        and each.culprit
        and not (is_wrong and each.find == Bisection.Find.FIX)
    }
    culprits = [answers[key] for key in sorted(answers)]
    return {"bisections": bisections, "culprits": culprits, "is_still_wrong": is_wrong}


def _adaptation_diffs(data: CaseData, ran: CaseData) -> list[tuple[str, list[diff.Row]]]:
    def listed(pipeline: Pipeline) -> str:
        return "\n".join(" › ".join([*step.nest[1:], str(step)]) for step in pipeline.passes)

    pairs = [("Program", data.program, ran.program)]
    pairs += [
        (f"Pipeline “{old.name}”", listed(old.pipeline), listed(new.pipeline))
        for old, new in zip(data.sides, ran.sides, strict=True)
    ]
    return [(title, diff.side_by_side(old, new)) for title, old, new in pairs if old != new]


def _marked(side: Side, data: CaseData) -> tuple[Side, list[list[tuple[Pass, bool]]]]:
    return side, marked_stages(side.pipeline, data.pipelines)


def _tabs(case: Case) -> list[Tab]:
    cells = {cell.toolchain_id: cell for cell in case.cells.all()}
    recent = case.jobs.filter(kind=job_kinds.Run.name, created__gte=case.current.created).defer(
        "log"
    )
    newest = {job.toolchain_id: job for job in reversed(recent.order_by("-pk")[:200])}
    tabs = []
    for toolchain in Toolchain.objects.listed():
        cell, job = cells.get(toolchain.pk), newest.get(toolchain.pk)
        is_news = job and (job.is_active or job.state == Job.State.FAILED)
        if cell or is_news or (toolchain.pinned and toolchain.is_usable):
            tabs.append(Tab(toolchain, cell, job if is_news else None))
    return tabs


def _chosen(
    tabs: list[Tab], spec: str, explanation: Explanation | None, speaking: set[Toolchain]
) -> Tab | None:
    """Picks the tab that was asked for, or else the newest that has the most to show."""

    explained_on = explanation and explanation.verdict.toolchain_id

    def interest(tab: Tab) -> tuple[bool, ...]:
        ran = bool(tab.cell and tab.cell.kind != result.Verdict.UNTESTABLE)
        return (
            tab.toolchain.spec == spec,
            ran and tab.toolchain in speaking,
            bool(tab.cell and tab.cell.misbehaves),
            tab.toolchain.pk == explained_on and bool(tab.cell and tab.cell.misbehaves),
            ran,
            bool(tab.cell),
            bool(tab.job),
        )

    return max(reversed(tabs), key=interest, default=None)


def _thinned(tabs: list[Tab], chosen: Tab | None) -> list[Tab]:
    """Keeps, of many toolchains, the newest of those on either side of a change in the verdict."""
    if len(tabs) <= MAX_TOOLCHAINS:
        return tabs
    known = [tab for tab in tabs if tab.cell or tab.job]
    kinds = [None, *(tab.cell.kind if tab.cell else "" for tab in known), None]
    edges = [tab for at, tab in enumerate(known) if len({*kinds[at : at + 3]}) > 1]
    kept = {id(tab) for tab in [*edges[1 - MAX_TOOLCHAINS :], chosen]}
    return [tab for tab in tabs if id(tab) in kept]


def _standings(tabs: Sequence[Tab], disputes: dict[int, Dispute]) -> list[Standing]:
    return [
        assessments.standing(tab.toolchain, tab.cell, disputes.get(tab.toolchain.pk))
        for tab in tabs
        if tab.cell
    ]
