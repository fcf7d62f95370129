"""Fills a home with copies of the cases that it has, far quicker than running as many.

It is imported inside the home's own Django.
"""

from datetime import date, timedelta
from itertools import cycle, islice

from django.db import connection, transaction

from dashboard import models
from dashboard.domain.triage import State
from dashboard.services import nightlies


def _copy(row, **changes):
    fields = {
        f.attname: getattr(row, f.attname) for f in row._meta.concrete_fields if not f.primary_key
    }
    return type(row).objects.create(**fields | changes)


def _copy_results(model, verdict_id):
    for result in model.results.all():
        copy = _copy(result, verdict_id=verdict_id)
        for output in result.outputs.all():
            _copy(output, result_id=copy.pk)


@transaction.atomic
def multiply(count):
    """Each case has one verdict, which its copies get too."""
    cells = list(
        models.Cell.objects.select_related(
            "verdict__revision", "case__explanation"
        ).prefetch_related("verdict__results__outputs", "verdict__revision__sides")
    )
    for number, cell in enumerate(islice(cycle(cells), count - len(cells))):
        state = (
            State.NEW if number % 10 == 0 else State.CONFIRMED if number % 10 < 7 else State.FIXED
        )
        case = _copy(cell.case, report_id=None, revision_id=None, explanation_id=None, state=state)
        case.revision = _copy(cell.verdict.revision, case_id=case.pk)
        for side in cell.verdict.revision.sides.all():
            _copy(side, revision_id=case.revision_id)
        verdict = _copy(cell.verdict, revision_id=case.revision_id)
        _copy_results(cell.verdict, verdict.pk)
        _copy(cell, case_id=case.pk, verdict_id=verdict.pk)
        if cell.case.explanation:
            case.explanation = _copy(cell.case.explanation, verdict_id=verdict.pk)
        case.save()
    models.Job.objects.all().delete()


@transaction.atomic
def spread(count, opened):
    """Over so many toolchains, as nightlies would. Only the first `opened` cases get their outputs."""
    first = models.Toolchain.objects.get()
    columns = [
        f.column
        for f in models.Verdict._meta.concrete_fields
        if f.column not in ("id", "toolchain_id")
    ]
    for day in range(1, count):
        toolchain = _copy(
            first,
            spec=f"commit:{day * 7919:012x}{day:028x}",
            rank=f"023.000.000.{day:09}",
            pinned=False,
        )
        with connection.cursor() as cursor:
            listed = ", ".join(columns)
            cursor.execute(
                f"INSERT INTO dashboard_verdict (toolchain_id, {listed}) SELECT %s, {listed} FROM dashboard_verdict WHERE toolchain_id = %s",
                [toolchain.pk, first.pk],
            )
            # Each case that misbehaves is fixed on a day of its own.
            cursor.execute(
                "UPDATE dashboard_verdict SET kind = 'agrees' WHERE toolchain_id = %s AND revision_id %% 397 < %s",
                [toolchain.pk, day],
            )
            cursor.execute(
                "INSERT INTO dashboard_cell (kind, on_right_value, is_adapted, case_id, toolchain_id, verdict_id)"
                " SELECT kind, on_right_value, is_adapted, case_id, toolchain_id, v.id FROM dashboard_verdict v"
                " JOIN dashboard_revision r ON r.id = v.revision_id WHERE toolchain_id = %s",
                [toolchain.pk],
            )
        models.OpenCount.objects.create(
            day=date.today() - timedelta(days=day), change=models.Case.objects.count() // 150
        )
    for cell in models.Cell.objects.filter(case__lte=opened, toolchain=first).prefetch_related(
        "verdict__results__outputs"
    ):
        for other in models.Cell.objects.filter(case=cell.case_id).exclude(toolchain=first):
            _copy_results(cell.verdict, other.verdict_id)
    models.Toolchain.objects.filter(
        rank__in=[f"023.000.000.{day:09}" for day in (20, 40, 60, 80)]
    ).update(pinned=True)
    nightly = models.Nightly.objects.create(toolchain=toolchain, builds_left=0)
    models.Change.objects.bulk_create(
        models.Change(
            nightly=nightly,
            case_id=c.case_id,
            kind="still wrong" if at > 19 else "output changed",
            is_news=at < 20,
            before_id=c.verdict_id,
            after_id=c.verdict_id,
        )
        for at, c in enumerate(toolchain.cells.filter(kind="diverges"))
    )
    nightlies.conclude(nightly, [])


def analyse():
    """As PostgreSQL's autovacuum soon would."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
