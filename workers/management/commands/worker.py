from typing import Any

from django.core.management.base import CommandParser

from dashboard.models import Job
from workers import processes
from workers.management import base


class Command(base.Command):
    help = "For a deployment: a worker for one queue."
    prints_json = migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queue", choices=Job.Queue.values)

    def work(self, **options: Any) -> None:
        processes.become(processes.worker(options["queue"]))
