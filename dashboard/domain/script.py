"""A case as shell text that a person can paste."""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from dashboard.domain.pipeline import Pipeline
from dashboard.domain.toolchain import Tools


def here_document(name: str, text: str) -> str:
    lines = set(map(str.strip, text.split("\n")))
    end = "EOF"
    while end in lines:  # or the rest of a hostile program would be read as commands
        end += "_"
    return f"cat > {shlex.quote(name)} <<'{end}'\n{text.rstrip()}\n{end}"


def pasteable(name: str, program: str, pipelines: Sequence[Pipeline], tools: Tools) -> str:
    """Writes shell text that runs the pipelines in a subshell, so that the variables do not outlast
    it.
    """
    runner = PurePosixPath(tools.runner)
    return "\n".join(
        [
            "(",
            f'export PATH={shlex.quote(str(runner.parent))}:"$PATH"',
            f"export LD_LIBRARY_PATH={shlex.quote(':'.join(tools.library_dirs))}",
            here_document(name, program),
            *(pipeline.command(name, runner.name, tools.libraries) for pipeline in pipelines),
            ")",
        ]
    )
