"""A private PostgreSQL server on a Unix socket."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.support import tool


class PostgreSQL:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.names = itertools.count()
        # It refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder.mkdir()
        if self.user:
            self.folder.parent.chmod(0o711)
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )

    def start(self):
        options = f"-k {self.folder} -c listen_addresses= -c fsync=off"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def new_database(self):
        name = f"home_{next(self.names)}"
        with psycopg.connect(
            host=str(self.folder), user="test", dbname="postgres", autocommit=True
        ) as server:
            server.execute(f"CREATE DATABASE {name}")
        return f"postgresql://test@{quote(str(self.folder), safe='')}/{name}"

    def _run(self, program, *arguments):
        path = tool(program, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        subprocess.run(
            [path, *arguments],
            cwd=self.folder,
            user=self.user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
