from typing import Any

from workers import processes
from workers.management import base


class Command(base.Command):
    help = "For a deployment: the clock that starts nightlies and retries. A second does no harm."
    prints_json = migrates = False

    def work(self, **options: Any) -> None:
        processes.become(processes.beat())
