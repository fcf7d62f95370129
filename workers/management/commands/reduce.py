from typing import Any

from dashboard.services import explanations
from workers.jobs.reduce import reduce_verdict
from workers.management import on_one_cell


class Command(on_one_cell.Command):
    help = "Shrink a case's program and pipelines while the same bug stays."

    def work(self, **options: Any) -> None:
        verdict, bench = self.verdict(options)
        reduction = reduce_verdict(explanations.misbehaving(verdict), bench, self.terminal)
        reproducer = reduction.reproducer
        self.print_answer(
            {
                "program": reproducer.program,
                "ops_before": reduction.ops_before,
                "ops_after": reduction.ops_after,
                "commands": [side.pipeline.command() for side in reproducer.sides],
                "ir_before": reproducer.ir_before or None,
                "finished": reduction.is_finished,
            },
            [f"// {reduction.ops_after} ops, from {reduction.ops_before}", reproducer.program],
        )
