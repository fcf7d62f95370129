"""What each case did before tonight, and what has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F

from dashboard.domain import change
from dashboard.models import Change, Nightly, Revision, Verdict, Watch
from dashboard.services import cases, timeline, triage
from dashboard.services.verdicts import UNTESTABLE


@dataclass(frozen=True)
class Before:
    testable: Verdict | None = None
    was_untestable: bool = False  # last night, which has been said then


def before(nightly: Nightly, revisions: Sequence[Revision]) -> dict[int, Before]:
    """Returns what each revision did before tonight.

    One that no nightly has tested is held against its nearest other verdict.
    """
    assert nightly.toolchain
    rank = nightly.toolchain.rank
    by_id = {revision.pk: revision for revision in revisions}
    watches = Watch.objects.filter(
        case__in=[r.case_id for r in revisions], latest__revision__in=by_id
    )
    rows = list(watches.values_list("latest__revision", "testable", "latest__kind"))
    chosen = {revision: verdict for revision, verdict, _ in rows if verdict}
    others = Verdict.objects.filter(
        revision__in=by_id.keys() - chosen.keys(), created__lt=nightly.created
    )
    nearest = sorted(
        others.exclude(kind=UNTESTABLE).values_list("toolchain__rank", "pk", "revision"),
        key=lambda row: (row[0] if row[0] <= rank else "", row[1]),
    )
    chosen |= {revision: verdict for _, verdict, revision in nearest}
    found = Verdict.objects.filter(pk__in=chosen.values()).prefetch_related(
        "results__outputs", "toolchain"
    )
    testable = {verdict.revision_id: verdict for verdict in found}
    for verdict in testable.values():
        verdict.revision = by_id[verdict.revision_id]
    untestable = {revision for revision, _, kind in rows if kind == UNTESTABLE}
    return {pk: Before(testable.get(pk), pk in untestable) for pk in by_id}


def change_of(earlier: Before, tonight: Verdict) -> change.Change | None:
    if earlier.testable is None or (earlier.was_untestable and tonight.kind == UNTESTABLE):
        return None
    return change.change_between(earlier.testable.seen, tonight.seen)


@transaction.atomic
def record(nightly: Nightly, pairs: Sequence[tuple[Before, Verdict]], batch_size: int) -> None:
    changes = [
        Change(
            nightly=nightly,
            case=tonight.revision.case,
            kind=kind,
            is_news=kind in change.IN_VERDICTS,
            before=earlier.testable,
            after=tonight,
        )
        for earlier, tonight in pairs
        if (kind := change_of(earlier, tonight))
    ]
    for each in (each for each in changes if each.is_news):
        said = f"saw in {str(nightly).lower()}, on {each.after.toolchain.label}: {each.kind}"
        timeline.note(each.case, said, url=nightly.get_absolute_url())
        if each.kind == change.Change.REGRESSED:
            triage.reopen(cases.locked(each.case), each.after)
    Change.objects.bulk_create(changes)
    Watch.objects.bulk_create(
        [
            Watch(
                case=tonight.revision.case,
                latest=tonight,
                testable=earlier.testable if tonight.kind == UNTESTABLE else tonight,
            )
            for earlier, tonight in pairs
        ],
        update_conflicts=True,
        unique_fields=["case"],
        update_fields=["latest", "testable"],
    )
    Nightly.objects.filter(pk=nightly.pk).update(cases_done=F("cases_done") + batch_size)
