"""A verdict's exports."""

from http import HTTPStatus
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from dashboard.domain import result
from dashboard.domain.errors import InputError
from dashboard.domain.formats import FORMATS, LABELS
from dashboard.models import Verdict
from dashboard.services.exports import export_of
from dashboard.views.common import plain_text


def panel(verdict: Verdict) -> dict[str, Any]:
    """Sorts the formats into those to link to and those that refuse, with their reasons."""
    if verdict.is_pruned:
        return {}
    found, links, refusals = export_of(verdict), [], []
    for form, (write, _) in FORMATS.items():
        try:
            write(found)
        except InputError as error:
            refusals.append((LABELS[form], str(error)))
        else:
            links.append((form, LABELS[form]))
    return {"exports": links, "refused_exports": refusals, "exports_reduced": found.is_reduced}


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
