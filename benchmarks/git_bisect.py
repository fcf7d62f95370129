"""Counts the files that `git bisect run` with `ninja mlir-opt` and ccache would compile.

python -m benchmarks.git_bisect REPO CULPRIT BUILD

BUILD is the build folder of a finished full build, whose Ninja log says what each file includes.
The count is low: both ends are taken on trust, and no generated header is taken to change.
"""

import os
import subprocess
import sys
from pathlib import Path


def lines(*command) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def sources_of_each_file(build: Path) -> list[list[str]]:
    commands = (line.split() for line in lines("ninja", "-C", build, "-t", "commands", "mlir-opt"))
    objects = [words[words.index("-o") + 1] for words in commands if "-MD" in words]
    source, found = f"{build.parent / 'source'}/", []
    for line in lines("ninja", "-C", build, "-t", "deps", *objects):
        if "#deps" in line:
            found.append([])
        elif (path := os.path.normpath(build / line.strip())).startswith(source):
            found[-1].append(path.removeprefix(source))
    return found


def main(repo: str, culprit: str, build: str) -> None:
    commits = lines("git", "-C", repo, "rev-list", "--reverse", "main")
    files = sources_of_each_file(Path(build).resolve())
    good, bad, cached, counts = 0, len(commits) - 1, set(), []
    while bad - good > 1:
        middle = (good + bad) // 2
        listed = lines("git", "-C", repo, "ls-tree", "-r", commits[middle], "llvm", "mlir")
        blobs = {line[53:]: line[12:52] for line in listed}
        keys = {hash(tuple(map(blobs.get, sources))) for sources in files}
        counts.append(len(keys - cached))
        cached |= keys
        good, bad = (middle, bad) if middle < commits.index(culprit) else (good, middle)
    print(
        f"{len(counts)} steps compile {counts}: {sum(counts)} files, of {len(files)} in one build"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
