"""The folder of installed toolchains, which several homes and processes may share.

A toolchain is made in a scratch folder under a lock and renamed into place, so it is either whole
or absent.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from dashboard.domain.errors import InputError, PlatformError
from dashboard.domain.progress import Progress, silent
from dashboard.domain.toolchain import Installed, Source, Spec
from workers.engine.sandbox import Sandbox
from workers.toolchains import files
from workers.toolchains.survey import survey

MANIFEST = "manifest.json"
Fetch = Callable[[Path, Path], None]  # given a scratch folder, fills the target's bin/ and lib/


@dataclass(frozen=True)
class Store:
    root: Path

    def install(self, spec: Spec, sandbox: Sandbox, progress: Progress = silent) -> Installed:
        """The toolchain, installed first if it is missing."""
        if installed := self.find(spec):
            return installed
        if spec.source is Source.PATH:
            return self._register(spec, sandbox, progress)
        # Each source is a module with a `fetch`. Loaded late: conda's solver is large.
        source = import_module(f"workers.toolchains.{spec.source}")

        def fetch(scratch: Path, target: Path) -> None:
            source.fetch(spec.name, scratch, target, progress)

        return self.add(spec, fetch, sandbox, progress)

    def add(self, spec: Spec, fetch: Fetch, sandbox: Sandbox, progress: Progress) -> Installed:
        folder = self.folder(spec)
        with self.workspace(folder.name, progress) as scratch:
            if not self.find(spec):  # another process may have held the lock for the same reason
                staged = scratch / "staged"
                fetch(scratch, staged)
                progress("Checking the tools")
                contents = [*staged.glob("bin/*"), *staged.glob("lib/*")]
                installed = survey(sandbox, files.find_tools(staged), files.fingerprint(contents))
                (staged / MANIFEST).write_text(json.dumps(installed.to_json()))
                shutil.rmtree(folder, ignore_errors=True)
                staged.rename(folder)
            found = self.find(spec)
        assert found
        return found

    def find(self, spec: Spec) -> Installed | None:
        folder = self.folder(spec)
        try:
            manifest = json.loads((folder / MANIFEST).read_text())
            installed = Installed.from_json(manifest)
            if spec.source is not Source.PATH:
                return replace(installed, tools=files.find_tools(folder))
            # A build tree can be rebuilt at any time, and is then another toolchain.
            unchanged = manifest["stamps"] == _stamps([Path(p) for p in manifest["stamps"]])
        except (FileNotFoundError, json.JSONDecodeError, InputError):
            return None
        return installed if unchanged else None

    def remove(self, spec: Spec) -> None:
        """Of a `path:` toolchain, only our notes are removed."""
        folder = self.folder(spec)
        with self.workspace(folder.name, silent) as scratch:
            if folder.exists():
                folder.rename(scratch / "removed")

    def folder(self, spec: Spec) -> Path:
        is_path = spec.source is Source.PATH
        name = hashlib.sha256(spec.name.encode()).hexdigest()[:16] if is_path else spec.name
        return self.root / f"{spec.source}-{name}"

    @contextmanager
    def workspace(self, name: str, progress: Progress) -> Iterator[Path]:
        """An empty scratch folder, held by one process at a time."""
        scratch = self.root / ".scratch" / name
        try:
            with self.lock(name, progress):
                shutil.rmtree(scratch, ignore_errors=True)  # what a killed install left
                scratch.mkdir(parents=True)
                try:
                    yield scratch
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        except OSError as error:
            raise PlatformError(f"Could not write to the toolchain store: {error}") from error

    @contextmanager
    def lock(self, name: str, progress: Progress) -> Iterator[None]:
        lock = FileLock(self.root / ".locks" / name)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                progress("Waiting for another process that is at the same work")
        try:
            yield
        finally:
            lock.release()

    def _register(self, spec: Spec, sandbox: Sandbox, progress: Progress) -> Installed:
        progress("Checking the tools")
        tools, contents = files.in_place(Path(spec.name))
        stamps = _stamps(contents)
        installed = survey(sandbox, tools, files.fingerprint(contents))
        folder = self.folder(spec)
        with self.workspace(folder.name, progress) as scratch:
            (scratch / MANIFEST).write_text(json.dumps({**installed.to_json(), "stamps": stamps}))
            folder.mkdir(exist_ok=True)
            (scratch / MANIFEST).replace(folder / MANIFEST)
        return installed


def _stamps(paths: list[Path]) -> dict[str, list[int]]:
    return {str(path): [path.stat().st_size, path.stat().st_ctime_ns] for path in paths}
