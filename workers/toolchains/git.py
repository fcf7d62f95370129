"""A mirror of llvm-project: its history, and what in it a build depends on."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from dashboard.domain.commit import CommitData, check_revision
from dashboard.domain.errors import InputError, PlatformError
from dashboard.domain.output import readable
from dashboard.domain.progress import Progress
from workers.toolchains.process import stream
from workers.toolchains.store import Store

# The JIT lives in llvm/, and the test passes in mlir/test/lib. APFloat includes libc's headers.
INPUTS = ("llvm", "mlir", "cmake", "third-party", "libc")
NOT_INPUTS = (
    *("llvm/test", "llvm/docs", "llvm/unittests", "llvm/examples", "llvm/utils/gn"),
    *("mlir/test", "mlir/docs", "mlir/unittests", "mlir/examples"),
    *("libc/test", "libc/docs", "libc/benchmarks", "libc/examples", "libc/fuzzing"),
)
INPUTS_AMONG_THOSE = ("mlir/test/lib", "mlir/test/CMakeLists.txt")
_OPENED = ("llvm", "llvm/utils", "mlir", "mlir/test", "libc")  # inputs only in part
_FORMAT = "--format=%H%x1f%ct%x1f%an%x1f%s"


@dataclass(frozen=True)
class Mirror:
    store: Store
    url: str
    kept_in: Path | None = None  # if not where the store keeps mirrors

    @property
    def folder(self) -> Path:
        name = hashlib.sha256(self.url.encode()).hexdigest()[:16]
        return self.kept_in or self.store.root / "mirrors" / name

    def fetch(self, progress: Progress) -> None:
        step = "Fetching llvm-project"
        progress(step)
        if not Path(self.url).exists() and not re.match(r"\w+://|[\w.-]+@[\w.-]+:", self.url):
            raise InputError(f"WRONGCODE_LLVM_REPO is {self.url}, which is no URL and no folder.")
        with self.store.lock(self.folder.name, progress):
            self.folder.mkdir(parents=True, exist_ok=True)
            for stale in self.folder.rglob("*.lock"):  # left by a fetch that was killed
                stale.unlink()
            self._git("init", "--quiet", "--bare")
            self._fetch(step, progress, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

    @contextmanager
    def pull_request(
        self, number: int, progress: Progress
    ) -> Iterator[tuple["Mirror", CommitData]]:
        """Provides a pull request's head, in a repository that borrows from this one for a while.

        It never enters the mirror, where any commit may be built outside the sandbox.
        """
        step, ref = f"Fetching pull request {number}", f"refs/pull/{number}/head"
        progress(step)
        with self.store.workspace(f"pull-{self.folder.name}-{number}", progress) as scratch:
            apart = replace(self, kept_in=scratch)
            apart._git("init", "--quiet", "--bare")
            (scratch / "objects/info/alternates").write_text(f"{self.folder / 'objects'}\n")
            try:
                apart._fetch(step, progress, "--no-tags", f"+{ref}:{ref}")
            except PlatformError as error:
                if "couldn't find remote ref" in str(error):
                    raise InputError(f"{self.url} has no pull request {number}.") from error
                raise
            head = apart.find(ref)
            assert head
            yield apart, head

    def difference(self, old: str, new: str) -> bytes:
        """Returns the patch that makes one commit's files the other's."""
        command = self._command("diff-tree", "--patch", "--binary", "--no-renames", old, new)
        done = subprocess.run(command, env=_environment(), capture_output=True, check=False)
        if done.returncode:
            raise PlatformError(f"git diff-tree failed: {readable(done.stderr).strip()[-300:]}")
        return done.stdout

    def find(self, revision: str) -> CommitData | None:
        """Looks a revision up without fetching.

        A name that several commits answer to is an error.
        """
        if not (self.folder / "HEAD").exists():
            return None
        wanted = f"{check_revision(revision)}^{{commit}}"
        done = self._run(
            "rev-parse",
            "--verify",
            "--end-of-options",
            wanted,
            variables={"GIT_NO_LAZY_FETCH": "1"},
        )
        if "ambiguous" in done.stderr and (done.returncode or "refname" in done.stderr):
            raise InputError(f"{revision} is ambiguous in llvm-project. Give more of the hash.")
        if done.returncode:
            return None
        return _commit(self._git("log", "-1", _FORMAT, done.stdout.strip()).rstrip("\n"))

    def history(self, head: str) -> Iterator[CommitData]:
        """Yields first parents, the newest first. Stop reading at any time."""
        command = self._command("log", "--first-parent", _FORMAT, head)
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=_environment()) as process:
            try:
                for line in process.stdout or ():
                    yield _commit(line.decode(errors="replace").rstrip("\n"))
                if process.wait():
                    raise PlatformError(f"git could not list the history of {head}.")
            finally:
                process.kill()

    def changing_inputs(self, old: str, new: str) -> set[str]:
        """Returns the commits after `old`, up to `new`, that change a build input."""
        log = ("rev-list", "--first-parent", f"{old}..{new}", "--")
        most = self._git(*log, *INPUTS, *(f":(exclude){path}" for path in NOT_INPUTS))
        return {*most.split(), *self._git(*log, *INPUTS_AMONG_THOSE).split()}

    def inputs(self, commit: str, without: Sequence[str] = ()) -> str:
        """Returns a digest that is equal for commits whose build inputs are the same trees."""
        paths = [*INPUTS, *(f"{path}/" for path in _OPENED)]
        entries = self._git(
            "ls-tree", commit, "--", *(path for path in paths if path.split("/")[0] not in without)
        )
        kept = [entry for entry in entries.splitlines() if _is_input(entry.partition("\t")[2])]
        return hashlib.sha256("\n".join(kept).encode()).hexdigest()

    def read(self, revision: str, path: str) -> str:
        """Returns a file's text, or "" if it cannot be had without fetching."""
        if not shutil.which("git"):
            return ""
        where = ("-C", self.url) if Path(self.url).is_dir() else ("--git-dir", str(self.folder))
        return subprocess.run(
            ["git", *where, "cat-file", "blob", "--", f"{revision}:{path}"],
            # With no protocol allowed, a git that predates the first variable cannot fetch either.
            env={**_environment(), "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
            capture_output=True,
            errors="replace",
            check=False,
        ).stdout

    def branch_point(self, name: str, head: str) -> str | None:
        return self._run("merge-base", "--end-of-options", name, head).stdout.strip() or None

    def files_changed(self, commit: str, since: str = "") -> list[str]:
        return self._git(
            "diff-tree", "-r", "--name-only", "--no-renames", since or f"{commit}^", commit
        ).splitlines()

    def tests(self, commit: str, progress: Progress) -> Iterator[tuple[str, Path]]:
        """Yields the `.mlir` files of `mlir/test` at a commit. Each is there until the last."""
        if self._run("rev-parse", "--verify", f"{commit}:mlir/test").returncode:
            raise InputError(f"{commit[:12]} has no folder mlir/test.")
        with self.store.workspace(f"tests-{self.folder.name}", progress) as scratch:
            self.check_out(f"{commit}:mlir/test", scratch / "test")
            for path in sorted((scratch / "test").rglob("*.mlir")):
                if path.is_file() and not path.is_symlink():
                    yield f"mlir/{path.relative_to(scratch)}", path

    def check_out(self, commit: str, folder: Path) -> None:
        """Checks a commit out, touching only the files that differ from the last, so that Ninja
        does little.
        """
        folder.mkdir(parents=True, exist_ok=True)
        index = folder.with_suffix(".index")
        folder.with_suffix(".index.lock").unlink(missing_ok=True)
        unfinished = folder.with_suffix(".unfinished")
        if unfinished.exists():  # the index no longer says what is on disk
            shutil.rmtree(folder)
            folder.mkdir()
            index.unlink(missing_ok=True)
        unfinished.touch()
        variables = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(folder)}
        self._git("read-tree", "--reset", "-u", commit, variables=variables)
        unfinished.unlink()

    def _fetch(self, step: str, progress: Progress, *refs: str) -> None:
        self._git("config", "--", "remote.origin.url", self.url)
        # Files are fetched only when a commit is built.
        partial = [] if Path(self.url).exists() else ["--filter=blob:none"]
        said: list[str] = []

        def watch(line: str) -> None:
            percent = re.search(r"Receiving objects: +(\d+)%", line)
            said.append(line)
            progress(step, int(percent[1]) / 100 if percent else None)

        command = self._command("fetch", "--progress", "--prune", *partial, "origin", *refs)
        if stream(command, watch, _environment()):
            why = " ".join("".join(said).strip().splitlines()[-4:])
            raise PlatformError(f"Could not fetch {self.url}: {' '.join(why.split())}")

    def _command(self, *arguments: str) -> list[str]:
        if not shutil.which("git"):
            raise PlatformError("git is missing. Install it to work with commits.")
        return ["git", "--git-dir", str(self.folder), "-c", "gc.autoDetach=false", *arguments]

    def _run(
        self, *arguments: str, variables: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        environment = {**_environment(), **(variables or {})}
        return subprocess.run(
            self._command(*arguments),
            env=environment,
            capture_output=True,
            errors="replace",
            check=False,
        )

    def _git(self, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
        done = self._run(*arguments, variables=variables)
        if done.returncode:
            raise PlatformError(f"git {arguments[0]} failed: {done.stderr.strip()[-300:]}")
        return done.stdout


def _environment() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}


def _is_input(path: str) -> bool:
    is_excluded = any(path == other or path.startswith(f"{other}/") for other in NOT_INPUTS)
    return path in INPUTS_AMONG_THOSE or not (is_excluded or path in _OPENED)


def _commit(line: str) -> CommitData:
    digest, seconds, author, subject = line.replace("\0", "").split("\x1f", 3)
    return CommitData(digest, subject, author, datetime.fromtimestamp(int(seconds), UTC))
