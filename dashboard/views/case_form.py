"""The form in which a case is checked before saving, written from nothing, or edited."""

from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpRequest

from dashboard.domain.case import MAX_PIPELINES, CaseData, Checks, Claim, Side
from dashboard.domain.difference import names_for
from dashboard.domain.errors import InputError
from dashboard.models import Case
from dashboard.reports.flow import Problem
from dashboard.reports.reader import Reading, read_pipeline
from dashboard.reports.text import MAX_BYTES, clean

BETWEEN_OUTPUTS = "\n-----\n"


class Code(forms.CharField):
    def __init__(self, rows: int, **kwargs: Any) -> None:
        attributes = {"rows": rows, "spellcheck": "false", "class": "code"}
        kwargs = {"required": False, "strip": False, "max_length": MAX_BYTES, **kwargs}
        super().__init__(widget=forms.Textarea(attributes), **kwargs)

    def to_python(self, value: Any) -> str:
        try:
            return clean(super().to_python(value) or "")
        except InputError as error:
            raise forms.ValidationError(str(error)) from error


class FactsForm(forms.Form):
    title = forms.CharField(max_length=300)
    issue = forms.IntegerField(required=False, min_value=1, max_value=999_999_999)
    reporter = forms.CharField(required=False, max_length=100)
    commit = forms.RegexField(
        r"^[0-9a-f]{7,40}\Z",
        required=False,
        strip=True,
        error_messages={"invalid": "A commit is 7 to 40 hexadecimal digits."},
    )
    release = forms.CharField(required=False, max_length=20)
    program = Code(rows=16)
    expected = Code(
        rows=2,
        label="Expected output",
        help_text="Every pipeline is held to it. Leave it empty to compare them with each other only.",
    )
    tolerance = forms.FloatField(
        required=False,
        min_value=0,
        max_value=0.5,
        label="Float tolerance",
        help_text="Relative, such as 1e-5. Empty is exact. It never excuses integers.",
    )
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)


class SideForm(forms.Form):
    name = forms.CharField(required=False, max_length=150)
    claim = forms.ChoiceField(
        required=False,
        label="The reporter calls it",
        choices=[(claim.value, claim.value or "neither") for claim in Claim],
    )
    command = Code(rows=7)
    reported = Code(rows=3, label="Output that the reporter saw")
    checks = Code(rows=3, label="CHECK lines")
    check_flags = forms.RegexField(
        r"^(?:(?:--match-full-lines|--strict-whitespace|--enable-var-scope) ?)*\Z",
        required=False,
        widget=forms.HiddenInput,
    )


class CaseForm:
    """The form of a whole case. It is bound to the request if that is a POST."""

    def __init__(self, request: HttpRequest, start: Reading, based_on: int = 0) -> None:
        self.start = start
        data = request.POST if request.method == "POST" else None
        self.facts = FactsForm(data, initial={**_facts(start), "based_on": based_on})
        rows = [_row(side) for side in start.case.sides]
        rows += [{"command": problem.command} for problem in start.problems if problem.command]
        sides = forms.formset_factory(
            SideForm, extra=max(2 - len(rows), 0) + 1, max_num=MAX_PIPELINES, validate_max=True
        )
        self.sides = sides(data, initial=rows[:MAX_PIPELINES], prefix="sides")
        self.as_draft = "draft" in request.POST

    def reading(self) -> Reading | None:
        """Returns what the form says, or None if it has errors, which it will then show."""
        if not all([self.facts.is_valid(), self.sides.is_valid()]):
            return None
        facts, before = self.facts.cleaned_data, self.start.case
        warnings = dict.fromkeys(self.start.warnings)
        sides, problems = self._read_sides(warnings)
        if not facts["program"].strip():
            problems.append(self._problem(self.facts, "program", "The program is missing."))
        if not sides and not problems:
            problems.append(self._problem(self.facts, None, "Give at least one pipeline."))
        if self.as_draft and not problems:
            problems = list(self.start.problems) or [Problem("It was saved as a draft.")]
        if problems and not self.as_draft:
            return None
        case = replace(
            before,
            program=facts["program"] + "\n",
            sides=sides,
            expected=facts["expected"],
            expected_is_pinned=before.expected_is_pinned
            and facts["expected"] == clean(before.expected),
            tolerance=facts["tolerance"] or 0,
        )
        named = {name: facts[name] for name in ("title", "issue", "reporter", "commit", "release")}
        return Reading(case=case, warnings=tuple(warnings), problems=tuple(problems), **named)

    def _read_sides(self, warnings: dict[str, None]) -> tuple[tuple[Side, ...], list[Problem]]:
        sides: list[Side] = []
        problems = []
        for form in self.sides:
            row = form.cleaned_data
            if not row.get("command", "").strip():
                continue
            try:
                pipeline = read_pipeline(row["command"], warnings.setdefault).pipeline
                if pipeline in (side.pipeline for side in sides):
                    raise InputError("This is the same pipeline as one above.")
            except InputError as error:
                problems.append(self._problem(form, "command", str(error), row["command"]))
                continue
            reported = filter(None, row["reported"].split(BETWEEN_OUTPUTS))
            checks = (
                Checks(row["checks"], tuple(row["check_flags"].split())) if row["checks"] else None
            )
            sides.append(Side(row["name"], pipeline, tuple(reported), Claim(row["claim"]), checks))
        return self._named(sides), problems

    def _named(self, sides: list[Side]) -> tuple[Side, ...]:
        """Names the sides.

        Names that were made from the pipelines follow them. Names that people gave stay.
        """
        if [side.pipeline for side in sides] == self.start.case.pipelines and all(
            s.name for s in sides
        ):
            return tuple(sides)
        made = {"", *names_for(self.start.case.pipelines)}
        fresh = names_for([side.pipeline for side in sides])
        return tuple(
            replace(side, name=name) if side.name in made else side
            for side, name in zip(sides, fresh, strict=True)
        )

    def _problem(
        self, form: forms.Form, field: str | None, message: str, command: str = ""
    ) -> Problem:
        if not self.as_draft:
            form.add_error(field, message)
        return Problem(message, command)


def blank_reading() -> Reading:
    return Reading("", CaseData("", ()))


def reading_of(case: Case) -> Reading:
    revision = case.current
    return Reading(
        *(case.title, revision.data, case.issue, case.reporter, case.commit, case.release),
        warnings=tuple(revision.warnings),
        problems=tuple(Problem(**problem) for problem in revision.problems),
    )


def _facts(reading: Reading) -> dict[str, Any]:
    named = {
        name: getattr(reading, name) for name in ("title", "issue", "reporter", "commit", "release")
    }
    case = reading.case
    return named | {
        "program": case.program,
        "expected": case.expected,
        "tolerance": case.tolerance or None,
    }


def _row(side: Side) -> dict[str, Any]:
    return {
        "name": side.name,
        "claim": side.claim.value,
        "command": side.pipeline.command(),
        "reported": BETWEEN_OUTPUTS.join(side.reported),
        "checks": side.checks.lines if side.checks else "",
        "check_flags": " ".join(side.checks.flags) if side.checks else "",
    }
