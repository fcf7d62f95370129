"""A home that is driven from outside, as users and scripts drive it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support import ROOT, eventually, free_port


class Home:
    def __init__(self, folder, database_url=""):
        self.folder = folder
        self.environment = {
            **os.environ,
            "WRONGCODE_HOME": str(folder / "home"),
            "DATABASE_URL": database_url,
        }
        self.environment["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
        self.program = [sys.executable, str(ROOT / "manage.py")]

    def call(self, *arguments, stdin=""):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(
            command,
            input=stdin,
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )

    def json(self, *arguments, stdin=""):
        done = self.call(*arguments, "--json", stdin=stdin)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def ingest(self, text):
        return self.json("ingest", "-", stdin=text)[0]["case"]

    def python(self, code):
        """Runs code beside the home's models, and gives what it prints."""
        done = self.call("shell", "--no-startup", "-v0", "-c", code)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextmanager
    def up(self):
        server = Server(self)
        try:
            server.wait_until_ready()
            yield server
        finally:
            server.stop()


class Server:
    def __init__(self, home):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = home.folder / "up.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*home.program, "up", "--port", str(self.port)],
                env=home.environment,
                cwd=home.folder,
                stdout=log,
                stderr=log,
            )

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/healthz", trust_env=False).is_success

        eventually(answers)

    @property
    def link(self):
        return self.log.read_text().partition("(works once): ")[2].split()[0]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
