"""Lets background work yield the processor to people."""

import os
from contextlib import suppress
from pathlib import Path

NICENESS = 10  # which leaves it a tenth of a processor that someone else wants


def start() -> None:
    """Makes this thread yield for good, and with it every thread and process that it starts."""
    os.nice(NICENESS)  # on Linux it is the thread's own


def slowdown() -> float:
    """Returns how many times less of a busy processor this thread gets than others."""
    return float(1.25 ** max(os.nice(0), 0))


def is_on() -> bool:
    return os.nice(0) > 0


def pass_on(pid: int) -> None:
    """Makes the session that a tool runs in yield as this thread does. Call it as the tool runs.

    Where Linux schedules by session (autogroups), niceness counts only within one, and each tool
    has its own. It may not exist yet, and only root may change more than ten a second.
    """
    if not is_on():
        return
    with suppress(OSError):
        children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        leader = next((child for child in children if os.getsid(child) == child), pid)
        group, niceness = Path(f"/proc/{leader}/autogroup"), str(os.nice(0))
        if group.read_text().split()[-1:] != [niceness]:
            group.write_text(niceness)
