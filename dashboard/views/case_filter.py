"""The filters of the case list, the matrix and the CSV export."""

from typing import Any

import django_filters
from django import forms
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest

from dashboard.domain.explanation import Cause
from dashboard.domain.result import Verdict
from dashboard.domain.triage import OPEN, State
from dashboard.models import Case, Cell, Label, Pipeline, Side, Toolchain
from dashboard.views.common import QuickSelect, number_in

MISBEHAVING = [verdict for verdict in Verdict if verdict.misbehaves]


def _choice(label: str, names: Any, **more: Any) -> Any:
    choices = (lambda: [(n, n) for n in names()]) if callable(names) else [(n, n) for n in names]
    return django_filters.ChoiceFilter(
        label=label, empty_label="any", choices=choices, widget=QuickSelect, **more
    )


class CaseFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(
        method="search",
        label="Search",
        widget=forms.SearchInput(
            {"placeholder": "Title, pass, op, reporter or number", "data-key": "/"}
        ),
    )
    state = _choice("State", ("open", *State), method="in_state")
    verdict = _choice(
        "Verdict", ("misbehaves", *Verdict, "not run", "draft"), method="with_verdict"
    )
    toolchain = django_filters.ModelChoiceFilter(
        method="on_toolchain",
        label="On",
        empty_label="any toolchain",
        queryset=Toolchain.objects.listed().reverse(),
        widget=QuickSelect,
    )
    cause = _choice("Cause", Cause.__members__.values(), field_name="explanation__cause")
    uses = django_filters.CharFilter(method="with_pass", label="Pass")
    dialect = django_filters.CharFilter(method="with_dialect", label="Dialect")
    assignee = _choice(
        "Assignee",
        lambda: ["(nobody)", *User.objects.order_by("username").values_list("username", flat=True)],
        method="assigned_to",
    )
    label = _choice(
        "Label", lambda: Label.objects.values_list("name", flat=True), field_name="labels__name"
    )
    first = django_filters.CharFilter(
        field_name="explanation__first_diverging_pass", label="First diverges in"
    )

    @classmethod
    def of(cls, request: HttpRequest) -> "CaseFilter":
        return cls(request.GET, Case.objects.order_by("-pk"))

    @property
    def cases(self) -> QuerySet[Case]:
        """The cases that match.

        There are none if a filter cannot be read: ignoring it would pass all off as matches.
        """
        return self.qs if self.is_valid() else Case.objects.none().order_by("pk")

    @property
    def asks_for_more(self) -> bool:
        """Whether a filter is set beyond the four that are always shown."""
        return any(self.data.get(name) for name in list(self.filters)[4:])

    def search(self, cases: QuerySet[Case], name: str, text: str) -> QuerySet[Case]:
        for word in text.split()[:8]:
            found = Q(title__icontains=word) | Q(reporter__iexact=word) | Q(commit__startswith=word)
            found |= Q(revision__program__contains=word) | _using(word.lstrip("-") or word)
            if number := number_in(word.lstrip("#")):
                found = Q(pk=number) | Q(issue=number) | Q(title__contains=word)
            cases = cases.filter(found)
        return cases

    def in_state(self, cases: QuerySet[Case], name: str, state: str) -> QuerySet[Case]:
        return cases.filter(state__in=OPEN if state == "open" else [state])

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

    def with_pass(self, cases: QuerySet[Case], name: str, text: str) -> QuerySet[Case]:
        return cases.filter(_using(f" {text.lstrip('-')} "))

    def with_dialect(self, cases: QuerySet[Case], name: str, text: str) -> QuerySet[Case]:
        return cases.filter(dialects__contains=f" {text.lower()} ")

    def assigned_to(self, cases: QuerySet[Case], name: str, who: str) -> QuerySet[Case]:
        return (
            cases.filter(assignee=None)
            if who == "(nobody)"
            else cases.filter(assignee__username=who)
        )

    def _cells(self) -> QuerySet[Cell]:
        cells = Cell.objects.filter(case=OuterRef("pk"))
        if toolchain := self.form.cleaned_data.get("toolchain"):
            return cells.filter(toolchain=toolchain)
        removed = Toolchain.objects.filter(state=Toolchain.State.REMOVED).values_list(
            "pk", flat=True
        )
        return cells.exclude(toolchain__in=list(removed))


def _using(text: str) -> Q:
    pipelines = Pipeline.objects.filter(pass_names__contains=text)
    return Q(revision__in=Side.objects.filter(pipeline__in=pipelines).values("revision"))
