"""Follows one step of a build: logs its lines, reports its progress and keeps the last."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from dashboard.domain.progress import Progress
from dashboard.domain.words import roughly
from workers.toolchains.maker.compiling import STEP
from workers.toolchains.process import stream

_READ_LINES = 20_000  # one error in a template can run to thousands
_ESTIMATE_EVERY = 60  # seconds. Each new estimate is a line of the log.


class Transcript:
    def __init__(
        self, step: str, source: Path, progress: Progress, log: Callable[[str], None]
    ) -> None:
        self._progress, self._log = progress, log
        self._source = re.compile(rf"(?:{re.escape(str(source))}|[\w./]*\.\./source)/")
        self._lines: deque[str] = deque(maxlen=_READ_LINES)
        self._fraction: float | None
        self._begin(step)
        progress(step)

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def watch(self, line: str) -> None:
        if done := re.match(r"\[(\d{1,9})/([1-9]\d{0,8})\]", line):
            self._fraction = min(int(done[1]) / int(done[2]), 1)
            self._estimate()
        elif line.startswith(STEP):
            self._begin("".join(filter(str.isprintable, line[len(STEP) : 200])))
            line = ""
        elif line:
            self._lines.append(self._source.sub("", line[:4000]).rstrip("\n")[:1000])
        self._log(line)
        self._progress(self._step + self._left, self._fraction)

    def run(
        self,
        command: Sequence[str],
        defaults: Mapping[str, str] | None = None,
        keep_open: Sequence[int] = (),
    ) -> int:
        """Runs a trusted command, outside the sandbox."""
        environment = {**(defaults or {}), **os.environ, "LC_ALL": "C"}
        return stream(command, self.watch, environment, keep_open)

    def _begin(self, step: str) -> None:
        self._step, self._left = step, ""
        self._fraction = None
        self._started = self._estimated = time.monotonic()

    def _estimate(self) -> None:
        if self._fraction and (now := time.monotonic()) - self._estimated >= _ESTIMATE_EVERY:
            left = timedelta(seconds=(now - self._started) * (1 / self._fraction - 1))
            self._left, self._estimated = f", about {roughly(left)} left", now
