"""Taking reports in. A report is stored as soon as it reads, and becomes a case when saved.

Reading can take seconds, and on SQLite a transaction keeps every other writer waiting. So `receive`,
`receive_issue` and `read` are called outside one. Inside one, `store` takes what was read before.
"""

from collections.abc import Mapping
from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from dashboard.clients import github
from dashboard.domain.output import readable
from dashboard.models import Case, Report
from dashboard.reports.mail import Letter
from dashboard.reports.reader import Reading, read_letter, read_report
from dashboard.services import cases


def receive(data: bytes, source: str) -> tuple[Report, Reading]:
    reading = read_report(data)
    return store(data, source, reading), reading


def receive_issue(issue: github.Issue) -> tuple[Report, Reading]:
    # A case's issue number means one in the tracked repository.
    number = issue.number if issue.repo.lower() == settings.GITHUB_REPO.lower() else None
    title, reporter = _storable(issue.title), _storable(issue.reporter)
    envelope = {"title": title, "issue": number, "reporter": reporter}
    reading = read_letter(Letter(issue.body, title, number, reporter))
    return store(issue.body.encode(errors="replace"), issue.url, reading, envelope), reading


def read(report: Report) -> Reading:
    if report.envelope:
        return read_letter(Letter(bytes(report.data).decode(), **report.envelope))
    return read_report(bytes(report.data))


def existing_case(report: Report, reading: Reading) -> Case | None:
    """Returns the case that this report already is, even if it came by another road before."""
    if case := Case.objects.filter(report=report).first():
        return case
    for case in Case.objects.filter(issue=reading.issue) if reading.issue else ():
        first = case.revisions.get(number=1).data
        same_program = first.program.split() == reading.case.program.split()
        if same_program and first.pipelines == reading.case.pipelines:
            return case
    return None


@transaction.atomic
def save(report: Report, reading: Reading, user: User | None = None) -> tuple[Case, bool]:
    """Saves a report as a case. Returns the case, and whether it is new."""
    Report.objects.select_for_update().only("pk").get(pk=report.pk)  # two may save at once
    if case := existing_case(report, reading):
        return case, False
    if other := reading.issue and Case.objects.filter(issue=reading.issue).first():
        note = f"Case {other.pk} is about the same issue, with another program or pipelines."
        reading = replace(reading, warnings=(*reading.warnings, note))
    return cases.create(reading, report, user), True


def store(
    data: bytes, source: str, reading: Reading, envelope: Mapping[str, object] | None = None
) -> Report:
    """Keeps a report that has been read, unless it is already here."""
    defaults = {"data": data, "source": _storable(source), "envelope": envelope or {}}
    return Report.objects.get_or_create(identity=reading.identity, defaults=defaults)[0]


def _storable(text: str) -> str:
    return readable(text.encode(errors="replace"))
