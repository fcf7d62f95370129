"""`commit:REV`: builds llvm-project in a tree that is kept from one commit to the next."""

import hashlib
import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dashboard.domain.errors import BrokenBuildError, PlatformError
from dashboard.domain.progress import Progress
from dashboard.domain.toolchain import RUNNER_NAMES, RUNTIME_LIBRARIES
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
KEPT_LINES = 400
_OUR_FAULT = re.compile(
    r"No space left|Disk quota|Read-only file system|Input/output error|Too many open files"
    r"|Killed|[Tt]erminated|signal 9|interrupted by user|memory exhausted|[Oo]ut of memory"
    r"|Cannot allocate memory|bad_alloc|internal compiler error|frontend command failed"
    r"|: not found|command not found|cannot execute|cannot find ['‘]ld|ccache: error"
    r"|No CMAKE_\w+_COMPILER|not found in the PATH|not able to compile a simple test|Could NOT find|or higher is required"
    r"|Host \w+ version must be|Host compiler does not support|Permission denied"
)
_COMMITS_FAULT = re.compile(r"\berror[: ]|CMake Error|undefined (?:reference|symbol)")


@dataclass(frozen=True)
class Builder:
    mirror: Mirror
    flags: Sequence[str]
    jobs: int
    trees: int

    def key(self, commit: str) -> str:
        """Returns the key of a commit's build. Commits with the same key share one toolchain."""
        parts = [self.mirror.inputs(commit), *RECIPE, *self.flags]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]

    def build(
        self, commit: str, target: Path, progress: Progress, log: Callable[[str], None]
    ) -> None:
        if missing := [tool for tool in ("cmake", "ninja") if not shutil.which(tool)]:
            raise PlatformError(
                f"Building a commit needs {' and '.join(missing)}. Install that first."
            )
        store = self.mirror.store
        names = [f"tree-{number}" for number in range(self.trees)]
        with store.any_lock(names, progress) as (name, descriptor):
            tree = _Tree(self, store.root / "trees" / name, descriptor, progress, log)
            progress(f"Checking out {commit[:12]}")
            self.mirror.check_out(commit, tree.source)
            was_used = tree.output.exists()
            try:
                tree.make()
            except BrokenBuildError:
                # What an earlier commit left behind must not be held against this one.
                if not was_used:
                    raise
                log("Trying again in a clean tree.\n")
                shutil.rmtree(tree.output)
                tree.make()
            copy_needed(tree.output, tree.output, target)


@dataclass(frozen=True)
class _Tree:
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

    def make(self) -> None:
        launcher = "ccache" if shutil.which("ccache") else ""
        self._run(
            "Configuring",
            *("cmake", "-G", "Ninja", "-S", str(self.source / "llvm"), "-B", str(self.output)),
            *("--no-warn-unused-cli", *RECIPE),
            f"-DLLVM_USE_LINKER={'lld' if shutil.which('ld.lld') else ''}",
            *(f"-DCMAKE_{language}_COMPILER_LAUNCHER={launcher}" for language in ("C", "CXX")),
            *self.builder.flags,
        )
        ninja = ("ninja", "-C", str(self.output))
        listing = subprocess.run(
            [*ninja, "-t", "targets", "all"], capture_output=True, text=True, check=False
        )
        offered = {line.partition(":")[0] for line in listing.stdout.splitlines()}
        optional = (*RUNNER_NAMES, *RUNTIME_LIBRARIES)
        for name in set(optional) - offered:  # such as the runner under its other name
            for stale in [
                *self.output.glob(f"bin/{name}"),
                *self.output.glob(f"lib/lib{name}.so*"),
            ]:
                stale.unlink()
        targets = ["mlir-opt", *(name for name in optional if name in offered)]
        self._run("Compiling", *ninja, "-j", str(self.builder.jobs), *targets)

    def _run(self, step: str, *command: str) -> None:
        lines: deque[str] = deque(maxlen=KEPT_LINES)
        fraction = None

        def watch(line: str) -> None:
            nonlocal fraction
            if done := re.match(r"\[(\d+)/(\d+)\]", line):
                fraction = int(done[1]) / int(done[2])
            elif line:
                lines.append(line.replace(f"{self.source}/", "")[:1000])
            self.log(line)
            self.progress(step, fraction)

        self.progress(step)
        cache = str(self.builder.mirror.store.root / "ccache")
        environment = {"CCACHE_DIR": cache, **os.environ, "LC_ALL": "C", "NINJA_STATUS": "[%f/%t] "}
        status = stream(command, watch, environment, [self.lock])
        if status:
            raise failure_of(status, "".join(lines))


def failure_of(status: int, log: str) -> Exception:
    """Says whose fault a failed build is.

    A commit is blamed only on a plain compiler or CMake error, with no sign of trouble here.
    """
    # Lines of source that a diagnostic quotes can say anything.
    said = "\n".join(line for line in log.splitlines() if not re.match(r" *\d* \| ", line))
    ours, theirs = _OUR_FAULT.search(said), _COMMITS_FAULT.search(said)
    found = ours or theirs
    line = next(
        (line for line in said.splitlines() if found and found[0] in line), f"exit {status}"
    )
    if ours or not theirs or status != 1:
        return PlatformError(f"The build failed on this machine: {line.strip()[-300:]}")
    return BrokenBuildError(f"It does not build: {line.strip()[-300:]}", log)
