"""A verdict's explanation, its smallest reproducer and its exports."""

from http import HTTPStatus
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard import appearance
from dashboard.domain import result, script
from dashboard.domain.errors import InputError
from dashboard.domain.formats import FORMATS, LABELS
from dashboard.models import Job, Reduction, Step, Verdict, job_kinds
from dashboard.services import explanations
from dashboard.services.exports import export_of
from dashboard.views import diff
from dashboard.views.common import action, back, plain_text, user_of

KINDS = (job_kinds.Explain.name, job_kinds.Reduce.name)


def panel(verdict: Verdict | None) -> dict[str, Any]:
    """Gathers the context for templates/cases/explanation.html."""
    if verdict is None or not verdict.misbehaves:
        return {}
    work = Job.objects.filter(
        kind__in=KINDS, case=verdict.revision.case_id, toolchain=verdict.toolchain_id
    )
    shown: dict[str, Any] = {
        "explaining": work.filter(created__gte=verdict.created).defer("log").order_by("pk").last()
    }
    if explanation := explanations.stored(verdict):
        steps = explanation.steps.defer("packed_ir")
        shown["explanation"] = explanation
        shown["strip"] = [(step, appearance.STEP_LOOKS[step.state]) for step in steps]
        shown["reduction"] = reduction = Reduction.objects.filter(explanation=explanation).first()
        shown["reduction_lost_the_bug"] = (
            reduction
            and reduction.ops_after < reduction.ops_before
            and not reduction.reproducer.shows(result.Verdict(verdict.kind))
        )
        if reduction and (installed := verdict.toolchain.installed):
            reproducer = reduction.reproducer
            pipelines = [side.pipeline for side in reproducer.sides]
            shown["reduced_command"] = script.pasteable(
                "reduced.mlir", reproducer.program, pipelines, installed.tools
            )
    return shown if verdict.is_pruned else shown | _exports(verdict)


def _exports(verdict: Verdict) -> dict[str, Any]:
    """Sorts the formats into those to link to and those that refuse, with their reasons."""
    found, links, refusals = export_of(verdict), [], []
    for form, (write, _) in FORMATS.items():
        try:
            write(found)
        except InputError as error:
            refusals.append((LABELS[form], str(error)))
        else:
            links.append((form, LABELS[form]))
    return {"exports": links, "refused_exports": refusals, "exports_reduced": found.is_reduced}


@action
def explain(request: HttpRequest, pk: int) -> HttpResponse:
    explanations.request(
        job_kinds.Explain.name, get_object_or_404(Verdict, pk=pk), user_of(request)
    )
    return back(request)


@action
def reduce(request: HttpRequest, pk: int) -> HttpResponse:
    explanations.request(job_kinds.Reduce.name, get_object_or_404(Verdict, pk=pk), user_of(request))
    return back(request)


def step(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    """Shows the IR before and after one pass."""
    before, after = (
        get_object_or_404(Step, explanation=pk, number=n) for n in (max(number - 1, 0), number)
    )
    context = {"before": before, "after": after, "rows": diff.side_by_side(before.ir, after.ir)}
    is_part = "HX-Request" in request.headers
    return render(request, f"cases/{'step_diff' if is_part else 'step'}.html", context)


def step_ir(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    found = get_object_or_404(Step, explanation=pk, number=number)
    return plain_text(found.ir, f"after-pass-{number}.mlir")


def export(request: HttpRequest, pk: int, form: str) -> HttpResponse:
    verdict = get_object_or_404(
        Verdict.objects.exclude(kind=result.Verdict.UNTESTABLE), pk=pk, is_pruned=False
    )
    if form not in FORMATS:
        raise Http404
    write, suffix = FORMATS[form]
    try:
        text = write(export_of(verdict))
    except InputError as error:
        refusal = plain_text(f"{error}\n")
        refusal.status_code = HTTPStatus.CONFLICT
        return refusal
    return plain_text(text, f"case-{verdict.revision.case_id}.{suffix}")
