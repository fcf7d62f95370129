"""Changes to the history that tests/history.py writes."""

from contextlib import contextmanager

FIX = {"mlir/pass.cpp": "int passSlips = 0;\n"}
NO_FIX = {"mlir/pass.cpp": "int passSlips = 2;\n"}


def diff(history, files):
    """Returns the patch to main that writes these files."""
    with _aside(history, "main"):
        commit = history.commit(files)
    return f"{history.git('diff', f'{commit}^', commit)}\n".encode()


def push(history, ref, files, onto="main"):
    """Points a ref, such as a pull request's, at a new commit off the tracked branch."""
    with _aside(history, onto):
        commit = history.commit(files)
    history.git("update-ref", ref, commit)
    return commit


@contextmanager
def _aside(history, onto):
    history.git("checkout", "--quiet", "--force", "--detach", onto)
    yield
    history.commits.pop()
    history.git("checkout", "--quiet", "main")
