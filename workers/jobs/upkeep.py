"""What beat asks for every few seconds."""

from django.utils import timezone

from dashboard.models import Job
from dashboard.services import digests, jobs, nightlies, pruning, workers
from workers.jobs.context import Context


def tick() -> None:
    jobs.sweep()
    nightlies.advance()
    nightlies.start_if_due(timezone.now())
    digests.request()
    pruning.request_daily()
    workers.forget_the_replaced()


def prune(job: Job, context: Context) -> None:
    context.log(f"Pruned: {pruning.prune()}\n")
