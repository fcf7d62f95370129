"""Background work yields the processor, and a click does not."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dashboard.models import Job, job_kinds
from dashboard.services import jobs
from workers.engine import yielding
from workers.engine.sandbox import MIB, Limits, Sandbox
from workers.jobs import context, worker

OURS = os.nice(0)
YIELDING = min(OURS + yielding.NICENESS, 19)


@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_a_tool_and_its_session_yield_with_the_thread_that_starts_it(is_sandboxed):
    box = context.sandbox() if is_sandboxed else Sandbox(None)
    group = Path("/proc/self/autogroup")
    before = group.read_text() if group.exists() else None
    wait = f"until grep -q 'nice {YIELDING}$' {group}; do sleep 0.05; done; " if before else ""
    with ThreadPoolExecutor(1, initializer=yielding.start) as pool:
        done = pool.submit(box.run, ["/bin/sh", "-c", f"{wait}nice"], Limits(5, MIB)).result()
    assert int(done.output) == YIELDING
    assert int(box.run(["/usr/bin/nice"], Limits(5, MIB)).output) == os.nice(0) == OURS
    assert before is None or group.read_text() == before


def test_a_worker_yields_for_each_job_but_a_click(transactional_db, settings, monkeypatch):
    settings.YIELD, seen = True, []
    monkeypatch.setitem(worker.FUNCTIONS, "run-many", lambda *_: seen.append(os.nice(0)))
    for number, priority in enumerate([Job.Priority.BACKGROUND, Job.Priority.CLICK]):
        jobs.enqueue(job_kinds.RunMany([number]), priority=priority)
        worker.drain(Job.Queue.RUN)
    assert seen == [YIELDING, OURS]
    assert {job.state for job in Job.objects.all()} == {Job.State.DONE}
