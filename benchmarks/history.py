"""Seconds to fetch and store a history of 500,000 commits, and then 100 more.

python -m benchmarks.history
"""

import subprocess
import tempfile
import time
from pathlib import Path

from tests.homes import Home

REFRESH = "from workers.jobs.history import refresh; print(refresh(lambda *_: None).position + 1)"


def grow(repo: Path, numbers: range) -> None:
    commits = [
        f"commit refs/heads/main\ncommitter Generated <g@example.org> {10**9 + n} +0000\n"
        f"data <<END\n[mlir] Change number {n}, with a subject of the usual length (#{n})\nEND\n"
        + "from refs/heads/main^0\n"
        * (n == numbers.start > 0)
        for n in numbers
    ]
    git = ["git", "-C", repo, "fast-import", "--quiet"]
    subprocess.run(git, input="".join(commits), text=True, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo, home = Path(folder, "llvm-project"), Home(Path(folder))
        subprocess.run(["git", "init", "-q", "-b", "main", repo], check=True)
        home.environment |= {
            "WRONGCODE_LLVM_REPO": str(repo),
            "WRONGCODE_TOOLCHAINS": f"{folder}/store",
        }
        home.json("toolchain", "list")
        for numbers in (range(500_000), range(500_000, 500_100)):
            grow(repo, numbers)
            started = time.monotonic()
            stored = home.call("shell", "--no-imports", "-c", REFRESH).stdout.strip()
            print(f"{len(numbers)} new, {stored} stored: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    main()
