"""A nightly's digest: what it says, and getting it delivered."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from dashboard.clients import digests as client
from dashboard.clients.digests import Digest, Line
from dashboard.domain import change
from dashboard.domain.errors import PlatformError
from dashboard.models import Delivery, Nightly, Settings, job_kinds
from dashboard.services import jobs

MAX_OF_A_KIND = 15
FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=30), timedelta(hours=1)


def prepare(nightly: Nightly) -> None:
    for channel in _addresses():
        nightly.deliveries.create(channel=channel)


def request(*, even_if_not_due: bool = False) -> None:
    waiting = Delivery.objects.filter(sent=None, channel__in=_addresses())
    for delivery in waiting if even_if_not_due else waiting.filter(due__lte=timezone.now()):
        jobs.enqueue(job_kinds.Deliver(delivery.pk))


def deliver(delivery: Delivery) -> None:
    address = _addresses().get(delivery.channel)
    if delivery.sent or not address:
        return
    # First, so that a try that ends in any way at all is followed by a wait.
    delivery.due = timezone.now() + min(FIRST_WAIT * 2 ** min(delivery.tries, 10), LONGEST_WAIT)
    delivery.tries += 1
    delivery.save()
    try:
        if delivery.channel == Delivery.Channel.MAIL:
            client.mail(digest_of(delivery.nightly), address.split())
        else:
            client.post(digest_of(delivery.nightly), address)
        delivery.sent, delivery.error = timezone.now(), ""
    except PlatformError as error:
        delivery.error = str(error)
    delivery.save()


def digest_of(nightly: Nightly) -> Digest:
    on = f" on {nightly.toolchain.label}" if nightly.toolchain else ""
    lines = [Line(f"{nightly}{on}", settings.SITE_URL + nightly.get_absolute_url())]
    lines += [Line(text) for text in (nightly.error, *nightly.notes) if text]
    outcome = "failed" if nightly.error else nightly.summary
    return Digest(f"Wrongcode, {str(nightly).lower()}: {outcome}", [*lines, *_changes(nightly)])


def _changes(nightly: Nightly) -> Iterator[Line]:
    for kind in change.Change:
        found = nightly.changes.filter(kind=kind, is_news=True).select_related("case", "bisection")
        for each in found.order_by("case")[:MAX_OF_A_KIND]:
            text = f"{kind.capitalize()}: case {each.case_id}, {each.case.title[:120]}"
            yield Line(text, settings.SITE_URL + each.case.get_absolute_url())
            if bisection := each.bisection:
                commit = bisection.culprit
                said = (
                    f"{commit} {commit.subject[:120]}"
                    if commit
                    else bisection.outcome or bisection.state
                )
                yield Line(f"{bisection}: {said}", settings.SITE_URL + bisection.get_absolute_url())
        if (more := found.count() - MAX_OF_A_KIND) > 0:
            yield Line(f"{kind.capitalize()}: {more} more")


def _addresses() -> dict[str, str]:
    team = Settings.current()
    known = {Delivery.Channel.MAIL: team.digest_to, Delivery.Channel.WEBHOOK: team.webhook}
    return {channel.value: address for channel, address in known.items() if address}
