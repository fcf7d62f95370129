"""All cases: as a table, and as a matrix."""

from collections.abc import Sequence
from typing import Any

import django_filters
from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.charts import matrices
from dashboard.domain.result import Verdict
from dashboard.models import Case, Cell, Job, Side, Toolchain
from dashboard.views.common import Live, number_in, page_of, unchanged

TABLE_COLUMNS = 8
MATRIX_COLUMNS = 40
MISBEHAVING = [verdict for verdict in Verdict if verdict.misbehaves]


class CaseFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        method="search",
        label="Search",
        widget=forms.SearchInput({"placeholder": "Title, pass, op, reporter or number"}),
    )
    verdict = django_filters.ChoiceFilter(
        method="with_verdict",
        label="Verdict",
        empty_label="any",
        choices=[(name, name) for name in ("misbehaves", *Verdict, "not run", "draft")],
    )
    toolchain = django_filters.ModelChoiceFilter(
        method="on_toolchain",
        label="On",
        empty_label="any toolchain",
        queryset=Toolchain.objects.listed(),
    )

    def search(self, cases: QuerySet[Case], name: str, text: str) -> QuerySet[Case]:
        for word in text.split()[:8]:
            sides = Side.objects.filter(
                revision=OuterRef("revision"),
                pipeline__pass_names__contains=word.lstrip("-") or word,
            )
            found = Q(title__icontains=word) | Q(reporter__iexact=word) | Q(commit__startswith=word)
            found |= Q(revision__program__contains=word) | Q(Exists(sides))
            if number := number_in(word.lstrip("#")):
                found = Q(pk=number) | Q(issue=number) | Q(title__contains=word)
            cases = cases.filter(found)
        return cases

    def with_verdict(self, cases: QuerySet[Case], name: str, wanted: str) -> QuerySet[Case]:
        if wanted == "draft":
            return cases.filter(is_draft=True)
        if wanted == "not run":
            return cases.filter(~Exists(self._cells()), is_draft=False)
        kinds = MISBEHAVING if wanted == "misbehaves" else [wanted]
        return cases.filter(Exists(self._cells().filter(kind__in=kinds)))

    def on_toolchain(
        self, cases: QuerySet[Case], name: str, toolchain: Toolchain
    ) -> QuerySet[Case]:
        return (
            cases if self.form.cleaned_data.get("verdict") else cases.filter(Exists(self._cells()))
        )

    def _cells(self) -> QuerySet[Cell]:
        cells = Cell.objects.filter(case=OuterRef("pk"))
        if toolchain := self.form.cleaned_data.get("toolchain"):
            return cells.filter(toolchain=toolchain)
        return cells.exclude(toolchain__state=Toolchain.State.REMOVED)


def table(request: HttpRequest) -> HttpResponse:
    live = Live(request, Job.objects.all())
    if live.is_unchanged:
        return unchanged()
    context = _listing(request, TABLE_COLUMNS)
    rows = table_rows(context["page"], context["toolchains"])
    return render(request, "cases/list.html", {**context, "live": live, "rows": rows})


def matrix(request: HttpRequest) -> HttpResponse:
    live = Live(request, Job.objects.all())
    if live.is_unchanged:
        return unchanged()
    context = _listing(request, MATRIX_COLUMNS)
    cases, toolchains = list(context["page"]), context["toolchains"]
    chart = matrices.cases_by_toolchains(cases, toolchains) if cases and toolchains else None
    return render(request, "cases/matrix.html", {**context, "live": live, "chart": chart})


def newest_toolchains(count: int) -> list[Toolchain]:
    return list(Toolchain.objects.pinned().reverse()[:count])[::-1]


def table_rows(
    cases: Sequence[Case], toolchains: Sequence[Toolchain]
) -> list[tuple[Case, list[tuple[Toolchain, Cell | None, bool]]]]:
    """Each case with its cell on each toolchain, and whether a run is on its way there."""
    among = {"case__in": [case.pk for case in cases], "toolchain__in": toolchains}
    cells = {(cell.case_id, cell.toolchain_id): cell for cell in Cell.objects.filter(**among)}
    waiting = set(
        Job.objects.active().filter(kind=Job.Kind.RUN, **among).values_list("case", "toolchain")
    )
    return [
        (case, [(t, cells.get((case.pk, t.pk)), (case.pk, t.pk) in waiting) for t in toolchains])
        for case in cases
    ]


def _listing(request: HttpRequest, columns: int) -> dict[str, Any]:
    filters = CaseFilter(request.GET, Case.objects.order_by("-pk"))
    page = page_of(request, filters.qs)
    toolchains = newest_toolchains(columns)
    chosen = getattr(filters.form, "cleaned_data", {}).get("toolchain")
    if chosen and chosen not in toolchains:
        toolchains = [chosen, *toolchains[1:]]
    return {"filters": filters, "page": page, "toolchains": toolchains}
