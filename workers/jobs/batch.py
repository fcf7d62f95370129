"""Running many cases on many toolchains in this process, on all cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connection

from dashboard.models import Case, Toolchain, Verdict
from dashboard.services import cases, runs
from workers.jobs.context import Context, Nested
from workers.jobs.run import run_revision
from workers.jobs.toolchains import bench_for

CellKey = tuple[int, int]  # a case's number and a toolchain's id


def run_all(
    chosen: Sequence[Case],
    on: Sequence[Toolchain],
    context: Context,
    *,
    again: bool = False,
    may_adapt: bool = True,
) -> dict[CellKey, Verdict]:
    benches = {toolchain.pk: (toolchain, bench_for(toolchain, context)) for toolchain in on}
    verdicts: dict[CellKey, Verdict] = {}

    def run_cell(cell: CellKey) -> Verdict:
        try:
            return run_revision(
                cases.find(cell[0]).current,
                *benches[cell[1]],
                Nested(context),
                again=again,
                may_adapt=may_adapt,
            )
        finally:
            connection.close()

    def run_cells(cells: list[CellKey]) -> None:
        pool = ThreadPoolExecutor(settings.RUN_THREADS)
        try:
            for done, verdict in enumerate(pool.map(run_cell, cells)):
                verdicts[cells[done]] = verdict
                context.progress(f"Running {len(cells)} cells", (done + 1) / len(cells))
        finally:
            pool.shutdown(cancel_futures=True)

    run_cells([(case.pk, toolchain) for case in chosen for toolchain in benches])
    # A case that turned out to vary on one toolchain needs more runs on the others.
    varying = {case.pk: case for case in Case.objects.filter(varies=True)}
    run_cells(
        [
            cell
            for cell, verdict in verdicts.items()
            if cell[0] in varying and runs.is_too_thin(verdict, varying[cell[0]])
        ]
    )
    return verdicts
