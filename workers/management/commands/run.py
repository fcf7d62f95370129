from typing import Any

from django.core.management.base import CommandParser

from dashboard.domain.errors import InputError
from dashboard.domain.output import readable
from dashboard.models import Case, Toolchain, Verdict
from dashboard.services import cases
from workers.jobs.batch import run_all
from workers.jobs.toolchains import named as named_toolchain
from workers.management import base


class Command(base.Command):
    help = "Run cases on toolchains, and print each verdict."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("cases", nargs="*", type=int, metavar="CASE", help="default: all")
        parser.add_argument(
            "--toolchain", action="append", metavar="SPEC", help="default: all that are installed"
        )
        parser.add_argument("--no-adapt", action="store_true", help="run each case unchanged")
        parser.add_argument("--again", action="store_true", help="do not reuse stored results")

    def work(self, **options: Any) -> None:
        chosen = [cases.runnable(cases.find(number)) for number in dict.fromkeys(options["cases"])]
        if not chosen:
            chosen = list(Case.objects.filter(is_draft=False).order_by("pk"))
            for number in Case.objects.filter(is_draft=True).values_list("pk", flat=True):
                self.stderr.write(f"Case {number} is a draft, and is not run.")
        specs = options["toolchain"] or Toolchain.objects.pinned().values_list("spec", flat=True)
        named = {spec: named_toolchain(spec, self.terminal) for spec in specs}
        if not named and chosen:
            raise InputError("This home has no toolchain yet. Name one: --toolchain debian:22.")

        verdicts = run_all(
            chosen,
            list(named.values()),
            self.terminal,
            again=options["again"],
            may_adapt=not options["no_adapt"],
        )
        rows = [
            _row(verdicts[case.pk, toolchain.pk], case, spec)
            for case in chosen
            for spec, toolchain in named.items()
        ]
        self.print_rows(rows, ["case", "toolchain", "verdict", "adaptations", "reason"])


def _row(verdict: Verdict, case: Case, spec: str) -> dict[str, Any]:
    results = verdict.results.prefetch_related("outputs")
    return {
        "case": case.pk,
        "toolchain": spec,
        "verdict": verdict.kind,
        "reason": verdict.reason,
        "on_right_value": verdict.on_right_value,
        "adaptations": verdict.adaptations,
        "pipelines": [
            {
                "name": side.name,
                "outputs": [
                    {"text": readable(o.data), "count": o.count} for o in result.data.outputs
                ],
            }
            for side, result in zip(verdict.revision.data.sides, results, strict=True)
        ],
    }
