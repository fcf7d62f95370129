import json
from typing import Any

from django.core.management.base import CommandParser

from dashboard.domain.formats import FORMATS
from dashboard.services.exports import export_of
from workers.jobs.explain import explained
from workers.management import on_one_cell


class Command(on_one_cell.Command):
    help = "Print a case as an issue, a lit test or a shell script, reduced if it has been."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--format", choices=list(FORMATS), default="markdown")

    def work(self, **options: Any) -> None:
        verdict, bench = self.verdict(options)
        if verdict.misbehaves:
            explained(verdict, bench, self.terminal)
        text = FORMATS[options["format"]][0](export_of(verdict))
        self.terminal.close()
        self.stdout.write(json.dumps(text) if self.as_json else text)
