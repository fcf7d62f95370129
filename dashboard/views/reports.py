"""Importing reports, and checking what was understood."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from dashboard.clients import github
from dashboard.domain.errors import InputError, PlatformError
from dashboard.models import Case, Job, Report, Toolchain
from dashboard.reports.reader import Reading
from dashboard.reports.text import MAX_BYTES, decode
from dashboard.services import reports, runs
from dashboard.views import stale
from dashboard.views.case_form import CaseForm, to_mend
from dashboard.views.common import number_in, plain_text, user_of
from dashboard.views.editing import edit, saved

MAX_BATCH = 200


def import_reports(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "reports/import.html")
    received, errors = [], []
    for source, receive in _sources(request):
        try:
            received.append(receive()[0].pk)
        except (InputError, PlatformError) as error:
            errors.append(f"{source}: {error}")
    if not received or any(error.startswith("Pasted text") for error in errors):
        errors = errors or ["Paste a report, choose files, or name a GitHub issue."]
        return render(request, "reports/import.html", {"errors": errors}, status=400)
    for message in errors:
        messages.error(request, message)
    if len(set(received)) == 1:
        return redirect("report", received[0])
    return redirect(reverse("reports", query={"id": received}))


def _sources(request: HttpRequest) -> list[tuple[str, Callable[[], tuple[Report, Reading]]]]:
    sources: list[tuple[str, Callable[[], tuple[Report, Reading]]]] = []
    text = request.POST.get("text", "")
    references = request.POST.get("issue", "").replace(",", " ").split()[:MAX_BATCH]
    if github.is_reference(text):
        references.append(text.strip())
    elif text.strip():
        sources.append(("Pasted text", partial(reports.receive, text.encode(), "pasted text")))
    for file in request.FILES.getlist("files"):
        sources.append((str(file), partial(reports.receive, file.read(MAX_BYTES + 1), str(file))))
    return sources + [(reference, partial(_fetch, reference)) for reference in references]


def _fetch(reference: str) -> tuple[Report, Reading]:
    return reports.receive_issue(github.fetch_issue(reference))


def review(request: HttpRequest, pk: int) -> HttpResponse:
    report = get_object_or_404(Report, pk=pk)
    reading = reports.read(report)
    if case := reports.existing_case(report, reading):
        return _already_saved(request, case)
    form = CaseForm(request, to_mend(reading, report))
    if edited := form.reading():
        case, is_new = reports.save(report, edited, user_of(request))
        return saved(request, case) if is_new else _already_saved(request, case)
    context = {"form": form, "heading": "Check what was understood", "report": report}
    return render(request, "cases/form.html", context)


def _already_saved(request: HttpRequest, case: Case) -> HttpResponse:
    """Goes to the case that a report has become. What was typed meanwhile is an edit of it."""
    messages.info(request, f"That report is already here, as case {case.pk}.")
    return edit(request, case.pk) if stale.SHOWN in request.POST else redirect(case)


def review_many(request: HttpRequest) -> HttpResponse:
    ids = [number_in(text) for text in request.GET.getlist("id")[:MAX_BATCH]]
    readings = [(r, reports.read(r)) for r in Report.objects.filter(pk__in=ids).order_by("pk")]
    if request.method != "POST":
        rows = [(*pair, reports.existing_case(*pair)) for pair in readings]
        return render(request, "reports/batch.html", {"rows": rows})
    stored = [reports.save(report, reading, user_of(request))[0] for report, reading in readings]
    try:
        for toolchain in Toolchain.objects.pinned() if "run" in request.POST else ():
            chosen = Case.objects.filter(pk__in=[case.pk for case in stored])
            runs.request_many(chosen, toolchain, user_of(request), Job.Priority.LONG)
    except InputError as error:
        messages.error(request, f"Not all were run. {error}")
    drafts = sum(case.is_draft for case in stored)
    messages.success(request, f"Saved {len(stored)} cases. Drafts among them: {drafts}.")
    return redirect("cases")


def original(request: HttpRequest, pk: int) -> HttpResponse:
    """Serves a report as text, never as HTML: a mail holds a tracking image, and might hold worse."""
    data = bytes(get_object_or_404(Report, pk=pk).data)
    if "download" in request.GET:
        return plain_text(data, f"report-{pk}.txt")
    return plain_text(decode(data))
