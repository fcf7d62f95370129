"""All cases, as a table and as CSV."""

import csv
from collections.abc import Sequence

from django.db.models import Q, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.models import Case, Cell, Job, Label, Nightly, Toolchain, job_kinds
from dashboard.services import timeline
from dashboard.views.case_filter import CaseFilter
from dashboard.views.common import Live, page_of, unchanged

TABLE_COLUMNS = 6


def table(request: HttpRequest) -> HttpResponse:
    live = Live(request, Job.objects.of(job_kinds.Run, job_kinds.RunMany))
    if live.is_unchanged:
        return unchanged()
    seen, filters = timeline.newest(), CaseFilter.of(request)
    page, toolchains = page_of(request, filters.cases), _columns(filters)
    context = {
        "filters": filters,
        "page": page,
        "toolchains": toolchains,
        "live": live,
        "seen": seen,
    }
    return render(
        request, "cases/list.html", context | {"rows": table_rows(list(page), toolchains)}
    )


def as_csv(request: HttpRequest) -> HttpResponse:
    filters = CaseFilter.of(request)
    toolchains = _columns(filters)
    cells = Cell.objects.filter(toolchain__in=toolchains).values_list("case", "toolchain", "kind")
    kinds = {(case, toolchain): kind for case, toolchain, kind in cells}
    labels: dict[int, list[str]] = {}
    for number, name in Label.objects.exclude(cases=None).values_list("cases", "name"):
        labels.setdefault(number, []).append(name)
    columns = {
        "case": "pk",
        "title": "title",
        "issue": "issue",
        "state": "state",
        "assignee": "assignee__username",
    }
    columns |= {name: f"explanation__{name}" for name in ("cause", "first_diverging_pass")}

    response = HttpResponse("\ufeff", "text/csv; charset=utf-8")  # Excel needs the mark
    response["Content-Disposition"] = 'attachment; filename="cases.csv"'
    writer = csv.writer(response, quoting=csv.QUOTE_ALL)
    writer.writerow([*columns, "labels", *toolchains])
    for row in filters.cases.values_list(*columns.values()):
        verdicts = (kinds.get((row[0], toolchain.pk)) for toolchain in toolchains)
        writer.writerow(map(_inert, [*row, ", ".join(labels.get(row[0], ())), *verdicts]))
    return response


def newest_toolchains() -> list[Toolchain]:
    """Returns the toolchains that tables show: the pinned ones, and last night's."""
    last_night = Nightly.objects.exclude(toolchain=None).order_by("-pk").values("toolchain")[:1]
    wanted = Toolchain.objects.usable().filter(Q(pinned=True) | Q(pk__in=last_night))
    return list(wanted.reverse()[:TABLE_COLUMNS])[::-1]


def table_rows(
    cases: Sequence[Case], toolchains: Sequence[Toolchain]
) -> list[tuple[Case, list[tuple[Toolchain, Cell | None, bool]]]]:
    """Returns each case with its cell on each toolchain, and whether a run is on its way there."""
    prefetch_related_objects(cases, "labels", "assignee", "explanation")
    among = {"case__in": [case.pk for case in cases], "toolchain__in": toolchains}
    cells = {(cell.case_id, cell.toolchain_id): cell for cell in Cell.objects.filter(**among)}
    waiting = set(
        Job.objects.active()
        .filter(kind=job_kinds.Run.name, **among)
        .values_list("case", "toolchain")
    )
    return [
        (case, [(t, cells.get((case.pk, t.pk)), (case.pk, t.pk) in waiting) for t in toolchains])
        for case in cases
    ]


def _columns(filters: CaseFilter) -> list[Toolchain]:
    toolchains = newest_toolchains()
    chosen = filters.form.cleaned_data.get("toolchain") if filters.is_valid() else None
    return (
        [chosen, *toolchains[1 - TABLE_COLUMNS :]]
        if chosen and chosen not in toolchains
        else toolchains
    )


def _inert(value: object) -> object:
    """Keeps a CSV cell from being a formula.

    A spreadsheet takes text that starts with one of these for a formula.
    """
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{value}" if is_formula else value
