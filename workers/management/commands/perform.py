from typing import Any

from django.core.management.base import CommandParser

from dashboard.models import Job
from workers.jobs.worker import perform
from workers.management import base


class Command(base.Command):
    help = "For workers: do a claimed job in a process of its own."
    prints_json = migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("job", type=int)
        parser.add_argument("claim", type=int)

    def work(self, **options: Any) -> None:
        for job in Job.objects.filter(
            pk=options["job"], claims=options["claim"], state=Job.State.RUNNING
        ):
            perform(job)
