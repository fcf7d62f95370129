from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from dashboard.services import backups
from workers.management import base


class Command(base.Command):
    help = "Write all of this home's data to one file. The site can keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def work(self, **options: Any) -> None:
        rows = backups.back_up(options["file"], self.terminal.progress)
        self.print_answer({"rows": rows}, [f"Wrote {rows} rows."])
