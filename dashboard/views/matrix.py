"""Cases by toolchains, kept readable when there are many of both."""

from collections.abc import Mapping, Sequence

from django import forms
from django.db.models import F, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.charts.matrices import Entry, cases_by_toolchains
from dashboard.models import Case, Cell, Job, Toolchain, job_kinds
from dashboard.services import headlines
from dashboard.views.case_filter import CaseFilter
from dashboard.views.common import Live, QuickSelect, page_of, unchanged

ROWS = 40
COLUMNS, MAX_COLUMNS = 30, 120  # without a window, and with one


class WindowForm(forms.Form):
    since = forms.ChoiceField(required=False, label="From", widget=QuickSelect)
    until = forms.ChoiceField(required=False, label="To", widget=QuickSelect)
    changed = forms.BooleanField(required=False, label="Only where something changed")
    grouped = forms.BooleanField(required=False, label="Group by pass")

    def __init__(self, request: HttpRequest, toolchains: Sequence[Toolchain]) -> None:
        super().__init__(request.GET)
        choices = [(toolchain.pk, toolchain.label) for toolchain in reversed(toolchains)]
        for name, empty in (("since", f"the last {COLUMNS}"), ("until", "the newest")):
            self.fields[name].choices = [("", empty), *choices]  # type: ignore[attr-defined]


def matrix(request: HttpRequest) -> HttpResponse:
    live = Live(request, Job.objects.of(job_kinds.Run, job_kinds.RunMany, job_kinds.Watch))
    if live.is_unchanged:
        return unchanged()
    everything = [t for t in Toolchain.objects.usable() if t.pinned or t.fingerprint]
    filters, form = CaseFilter.of(request), WindowForm(request, everything)
    form.is_valid()
    asked, cases = form.cleaned_data, filters.cases
    if asked["grouped"]:
        cases = cases.order_by(F("explanation__first_diverging_pass").desc(nulls_last=True), "-pk")
    page = page_of(request, cases, ROWS)
    rows, columns = list(page), _window(everything, asked)
    found = Cell.objects.filter(case__in=rows, toolchain__in=columns)
    fields = ("case", "toolchain", "kind", "on_right_value", "is_adapted", "verdict__reason")
    entries = {(row[0], row[1]): Entry(*row[2:]) for row in found.values_list(*fields)}
    if asked["changed"]:
        columns = _where_changed(rows, columns, entries)
    if asked["grouped"]:
        prefetch_related_objects(rows, "explanation")
    chart = (
        cases_by_toolchains(rows, columns, entries, asked["grouped"]) if rows and columns else None
    )
    context = {"filters": filters, "window": form, "page": page, "live": live, "chart": chart}
    return render(
        request, "cases/matrix.html", context | {"shown": len(columns), "all": len(everything)}
    )


def _window(toolchains: list[Toolchain], asked: Mapping[str, str]) -> list[Toolchain]:
    places = {str(toolchain.pk): at for at, toolchain in enumerate(toolchains)}
    first, last = sorted(
        (places.get(asked.get("since", ""), 0), places.get(asked.get("until", ""), len(places)))
    )
    return toolchains[first : last + 1][
        -(MAX_COLUMNS if asked.get("since") or asked["changed"] else COLUMNS) :
    ]


def _where_changed(
    cases: Sequence[Case], toolchains: Sequence[Toolchain], entries: Mapping[tuple[int, int], Entry]
) -> list[Toolchain]:
    """Keeps the toolchains with a case's first verdict, or with one that differs from its last.

    What is beside the history is held against it, and changes nothing for those that follow.
    """
    last: dict[int, object] = {}
    kept, speaking = [], headlines.speaking(toolchains)
    for toolchain in toolchains:
        column = {
            c.pk: (e.kind, e.on_right_value)
            for c in cases
            if (e := entries.get((c.pk, toolchain.pk)))
        }
        if not column.items() <= last.items():
            kept.append(toolchain)
        if toolchain in speaking:
            last |= column
    return kept
