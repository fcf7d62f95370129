"""`up`: starts the web server, the workers, beat and Redis, and stops them all together."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from dashboard.domain.errors import InputError, PlatformError
from dashboard.domain.progress import Progress
from dashboard.services import jobs
from workers.engine.sandbox import MIB, Limits
from workers.jobs.context import sandbox, store
from workers.jobs.worker import worker_name
from workers.toolchains.programs import redis_server

GRACE_SECONDS = 2
MAX_RESTARTS = 3  # of one process, within a minute


def listen(port: int) -> socket.socket:
    """Taken first and handed to gunicorn, so that a busy port stops us before any work."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        why = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(
            f"Cannot use port {port} ({why}). Choose another: make run PORT=8001, or up --port 8001."
        ) from error


def celery_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "celery", "--quiet", "-A", "workers.tasks", *arguments]


def worker_command(queues: str, threads: int) -> list[str]:
    return celery_command(
        *("worker", "--queues", queues, "--concurrency", str(threads), "--pool", "threads"),
        *(
            "--hostname",
            f"{queues}@%h",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ),
    )


def web_command(address: str) -> list[str]:
    return [
        *(sys.executable, "-m", "gunicorn", "dashboard.wsgi", "--bind", address),
        *("--threads", "8", "--log-level", "warning", "--no-control-socket"),
        *("--graceful-timeout", "1"),
    ]


class Supervisor:
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.environment = dict(os.environ)
        self.commands: dict[str, Sequence[str]] = {}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.starts: dict[str, list[float]] = {}
        self.stopping = threading.Event()

    def run(self, progress: Progress, on_ready: Callable[[], None]) -> None:
        if not shutil.which("setpriv"):
            raise PlatformError("setpriv is missing. Install util-linux.")
        progress("Checking the sandbox")
        sandbox().run(["/bin/true"], Limits(seconds=20, output_bytes=MIB))
        if os.geteuid() == 0:
            progress(
                "As root, the sandbox cannot limit a program's processes. Prefer another user."
            )
        call_command("collectstatic", interactive=False, verbosity=0)
        # Not in the home: a socket's path may have only 107 bytes.
        with tempfile.TemporaryDirectory(prefix="wrongcode-") as private:
            self._plan(Path(private), progress)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, lambda *_: self.stopping.set())
            try:
                for name in self.commands:
                    self._start(name)
                connection.close()
                on_ready()
                while not self.stopping.wait(0.5):
                    self._restart_the_dead()
            finally:
                self._stop()

    def _plan(self, private: Path, progress: Progress) -> None:
        self.environment["WRONGCODE_URL"] = settings.SITE_URL
        # They start in another folder, so relative paths must be resolved for them.
        self.environment["WRONGCODE_HOME"] = str(settings.HOME)
        self.environment["WRONGCODE_TOOLCHAINS"] = str(settings.TOOLCHAINS)
        self.environment["WRONGCODE_LLVM_REPO"] = settings.LLVM_REPO
        self.environment["TMPDIR"] = str(private)  # so that killed workers leave no files either
        paths = [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if not settings.REDIS_URL:
            self.environment["REDIS_URL"] = f"redis+socket://{private}/redis"
            self.commands["redis"] = [
                *(str(redis_server(store(), progress)), "--port", "0", "--dir", str(private)),
                *("--unixsocket", f"{private}/redis", "--save", "", "--logfile", "redis.log"),
            ]
        self.commands |= {
            "web": web_command(f"fd://{self.listener.fileno()}"),
            "run worker": worker_command("run", settings.RUN_THREADS + 1),
            "build worker": worker_command("build", settings.BUILD_TREES + 2),
            "control worker": worker_command("control", 2),
            "beat": celery_command("beat"),
        }

    def _start(self, name: str) -> None:
        self.starts.setdefault(name, []).append(time.monotonic())
        self.processes[name] = subprocess.Popen(
            # If we are killed outright, the kernel kills them too.
            ["setpriv", "--pdeathsig", "KILL", *self.commands[name]],
            cwd=settings.HOME,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # only farewells; logs go to standard error
            pass_fds=[self.listener.fileno()] if name == "web" else [],
            process_group=0,  # Ctrl-C reaches only us, and we choose the order
        )

    def _restart_the_dead(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is None:
                continue
            _kill_group(process)
            if sum(time.monotonic() - at < 60 for at in self.starts[name]) > MAX_RESTARTS:
                raise PlatformError(f"The {name} process keeps stopping ({process.returncode}).")
            self._start(name)

    def _stop(self) -> None:
        # Redis goes last, or the workers would complain of losing it.
        _terminate([process for name, process in self.processes.items() if name != "redis"])
        _terminate([process for name, process in self.processes.items() if name == "redis"])
        jobs.release([worker_name(process.pid) for process in self.processes.values()])


def _terminate(processes: list[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        _kill_group(process)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
