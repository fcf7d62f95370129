from typing import Any

from django.core.management.base import CommandParser

from dashboard.domain.errors import InputError
from dashboard.models import Toolchain
from dashboard.services import toolchains
from workers.jobs.toolchains import bench_for, named, remove_files
from workers.management import base


class Command(base.Command):
    help = "Add, list or remove toolchains: debian:22, conda:21.1.8, path:DIR, commit:REV."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["add", "list", "remove"])
        parser.add_argument("specs", nargs="*", metavar="SPEC")

    def work(self, **options: Any) -> None:
        action, specs = options["action"], options["specs"]
        if bool(specs) == (action == "list"):
            raise InputError("`add` and `remove` take toolchains, and `list` takes none.")
        if action == "add":
            chosen = [named(spec, self.terminal) for spec in specs]
            for toolchain in chosen:
                toolchains.pin(toolchain, True)
                bench_for(toolchain, self.terminal)
        elif action == "remove":
            chosen = [toolchains.known(spec) for spec in specs]
            for toolchain in chosen:
                toolchains.forget(toolchain)
                remove_files(toolchain)
                toolchain.refresh_from_db()
        else:
            chosen = list(Toolchain.objects.listed())
        rows = [
            {
                "spec": spec,
                "version": row.version,
                "state": row.state,
                "fingerprint": row.fingerprint,
            }
            for spec, row in zip(specs or map(str, chosen), chosen, strict=True)
        ]
        self.print_rows(rows, ["spec", "version", "state"])
