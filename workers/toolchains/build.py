"""`commit:REV`: builds llvm-project in a tree that is kept from one commit to the next."""

import hashlib
import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dashboard.domain.errors import BrokenBuildError, PlatformError
from dashboard.domain.progress import Progress
from dashboard.domain.toolchain import RUNNER_NAMES, RUNTIME_LIBRARIES
from workers.toolchains import build_tools
from workers.toolchains.blame import failure_of
from workers.toolchains.files import copy_needed
from workers.toolchains.git import Mirror
from workers.toolchains.process import stream

RECIPE = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DLLVM_ENABLE_ASSERTIONS=ON",
    "-DLLVM_ENABLE_PROJECTS=mlir",
    "-DLLVM_TARGETS_TO_BUILD=host",
    "-DLLVM_INCLUDE_TESTS=ON",  # MLIR's tests need LLVM's
    "-DMLIR_INCLUDE_TESTS=ON",  # for the -test-* passes
    "-DLLVM_INCLUDE_BENCHMARKS=OFF",
    "-DLLVM_INCLUDE_EXAMPLES=OFF",
    "-DLLVM_INCLUDE_DOCS=OFF",
    "-DLLVM_APPEND_VC_REV=OFF",  # or every commit would relink everything
)
_OPTIONAL = (*RUNNER_NAMES, *RUNTIME_LIBRARIES)
_READ_LINES = 20_000  # one error in a template can run to thousands
# Flags that choose a linker, or name a file that may. LLVM refuses to be given two.
_CHOOSES_LINKER = re.compile(
    r"LLVM_ENABLE_LLD|LLVM_USE_LINKER|CMAKE_LINKER|-fuse-ld|^-C|TOOLCHAIN_FILE|^--toolchain"
)


@dataclass(frozen=True)
class Builder:
    mirror: Mirror
    flags: Sequence[str]
    jobs: int
    trees: int

    def key(self, commit: str) -> str:
        """Returns the key of a commit's build. Commits with the same key share one toolchain."""
        return self._key(self.mirror.inputs(commit))

    def former_key(self, commit: str) -> str:
        """Returns the key under which a build was stored before `libc/` counted as an input."""
        return self._key(self.mirror.inputs(commit, without=("libc",)))

    def built_with(self) -> str:
        """Returns a digest of the tools that would build a commit now."""
        return build_tools.identity(self.flags)

    def build(
        self, commit: str, target: Path, progress: Progress, log: Callable[[str], None]
    ) -> None:
        with self.tree_at(commit, progress, log) as tree:
            tree.bring_up_to_date()
            copy_needed(tree.output, tree.output, target)

    @contextmanager
    def tree_at(
        self, commit: str, progress: Progress, log: Callable[[str], None]
    ) -> Iterator["Tree"]:
        """Holds a build tree, with the commit checked out in it."""
        if missing := [tool for tool in ("cmake", "ninja") if not shutil.which(tool)]:
            raise PlatformError(
                f"Building a commit needs {' and '.join(missing)}. Install that first."
            )
        store = self.mirror.store
        names = [f"tree-{number}" for number in range(self.trees)]
        with store.any_lock(names, progress) as (name, descriptor):
            tree = Tree(self, store.root / "trees" / name, descriptor, progress, log)
            progress(f"Checking out {commit[:12]}")
            self.mirror.check_out(commit, tree.source)
            yield tree

    def _key(self, inputs: str) -> str:
        return hashlib.sha256("\0".join([inputs, *RECIPE, *self.flags]).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Tree:
    builder: Builder
    folder: Path
    lock: int  # the compilers inherit it, so the tree stays locked until the last has ended
    progress: Progress
    log: Callable[[str], None]

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def output(self) -> Path:
        return self.folder / "build"

    def bring_up_to_date(self) -> None:
        self._clear_if_built_otherwise()
        was_used = self.output.exists()
        try:
            self._make()
        except BrokenBuildError:
            # What an earlier commit left behind must not be held against this one.
            if not was_used:
                raise
            self.log("Trying again in a clean tree.\n")
            shutil.rmtree(self.output)
            self._make()

    def _clear_if_built_otherwise(self) -> None:
        """Drops what other tools or flags built. Ninja does not notice a replaced compiler."""
        note = self.folder / "built-with"
        now = repr([self.builder.built_with(), *self.builder.flags])
        if not note.exists() or note.read_text() != now:
            if self.output.exists():
                shutil.rmtree(self.output)
            note.write_text(now)

    def _make(self) -> None:
        try:
            self._configure(self.builder.flags)
        except BrokenBuildError as error:
            if self.builder.flags and self._configures_without_flags():
                why = str(error).partition(": ")[2]
                raise PlatformError(
                    f"The commit configures only without WRONGCODE_CMAKE_FLAGS: {why}"
                ) from error
            raise
        self._compile()

    def _configure(self, flags: Sequence[str]) -> None:
        # The cache would keep a flag that was taken away, and the defaults of an earlier commit.
        (self.output / "CMakeCache.txt").unlink(missing_ok=True)
        launcher = "ccache" if shutil.which("ccache") else ""
        uses_lld = shutil.which("ld.lld") and not any(map(_CHOOSES_LINKER.search, flags))
        self._run(
            "Configuring",
            *("cmake", "-G", "Ninja", "-S", str(self.source / "llvm"), "-B", str(self.output)),
            *("--no-warn-unused-cli", *RECIPE),
            *(["-DLLVM_USE_LINKER=lld"] if uses_lld else []),
            *(f"-DCMAKE_{language}_COMPILER_LAUNCHER={launcher}" for language in ("C", "CXX")),
            *flags,
        )

    def _configures_without_flags(self) -> bool:
        self.log("Trying without WRONGCODE_CMAKE_FLAGS, to see whether they are at fault.\n")
        try:
            self._configure(())
        except (BrokenBuildError, PlatformError):
            return False
        return True

    def _compile(self) -> None:
        ninja = ("ninja", "-C", str(self.output))
        listing = subprocess.run(
            [*ninja, "-t", "targets", "all"], capture_output=True, text=True, check=False
        )
        targets = targets_among(listing.stdout)
        for name in set(_OPTIONAL) - set(targets):  # such as the runner under its other name
            for stale in [
                *self.output.glob(f"bin/{name}"),
                *self.output.glob(f"lib/lib{name}.so*"),
            ]:
                stale.unlink()
        self._run("Compiling", *ninja, "-j", str(self.builder.jobs), *targets)

    def _run(self, step: str, *command: str) -> None:
        transcript = Transcript(step, self.source, self.progress, self.log)
        cache = str(self.builder.mirror.store.root / "ccache")
        if status := transcript.run(command, {"CCACHE_DIR": cache}, [self.lock]):
            raise failure_of(status, transcript.text)


def targets_among(listing: str) -> list[str]:
    """Picks what to build from what `ninja -t targets all` lists."""
    offered = {line.partition(":")[0] for line in listing.splitlines()}
    return ["mlir-opt", *(name for name in _OPTIONAL if name in offered)]


class Transcript:
    """Follows one step of a build: logs its lines, reports its progress and keeps the last."""

    def __init__(
        self, step: str, source: Path, progress: Progress, log: Callable[[str], None]
    ) -> None:
        self._step, self._source, self._progress, self._log = step, source, progress, log
        self._lines: deque[str] = deque(maxlen=_READ_LINES)
        self._fraction: float | None = None
        progress(step)

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def watch(self, line: str) -> None:
        if done := re.match(r"\[(\d{1,9})/([1-9]\d{0,8})\]", line):
            self._fraction = min(int(done[1]) / int(done[2]), 1)
        elif line:
            self._lines.append(line.replace(f"{self._source}/", "").rstrip("\n")[:1000])
        self._log(line)
        self._progress(self._step, self._fraction)

    def run(
        self,
        command: Sequence[str],
        defaults: Mapping[str, str] | None = None,
        keep_open: Sequence[int] = (),
    ) -> int:
        """Runs a trusted command, outside the sandbox."""
        environment = {**(defaults or {}), **os.environ, "LC_ALL": "C", "NINJA_STATUS": "[%f/%t] "}
        return stream(command, self.watch, environment, keep_open)
