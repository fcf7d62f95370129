from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from dashboard.domain.errors import InputError
from workers import doctor
from workers.management import base


class Command(base.Command):
    help = "Check the database, broker, sandbox, disk, build tools and workers, and say how to fix each."
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--alive", action="store_true", help="only whether this host's worker is"
        )

    def work(self, **options: Any) -> None:
        findings = [doctor.this_host()] if options["alive"] else doctor.examine()
        self.print_rows(
            [asdict(finding) for finding in findings], ["check", "state", "found", "fix"]
        )
        if failed := [finding.check for finding in findings if finding.state == doctor.FAILED]:
            raise InputError(f"Failed: {', '.join(failed)}.")
