from typing import Any

from dashboard.services import pruning
from workers.management import base


class Command(base.Command):
    help = "Drop bulky output that is older than WRONGCODE_KEEP_DAYS. Workers do this daily."

    def work(self, **options: Any) -> None:
        counts = pruning.prune()
        self.print_answer(counts, [f"{name}: {count}" for name, count in counts.items()])
