"""Reads a failed build's log, and says whether the commit or this machine is at fault."""

import re
from collections.abc import Iterator

from dashboard.domain.errors import BrokenBuildError, NoSlimBuildError, PlatformError
from workers.toolchains.maker.graph import OWN
from workers.toolchains.maker.slim import NO_SLIM_BUILD

KEPT_LINES = 400
_LEAD_IN = 40  # lines kept before the first error
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_CARET = re.compile(r" *~* *\^[~ ]*$")
_COMMAND = re.compile(r"(?!\S+: ).* -")  # Ninja repeats the one that failed
# What a build that succeeds prints too, and the source that a diagnostic quotes.
_ASIDE = re.compile(
    r"-- |CMake (?:Deprecation )?Warning|[ \d+]*\||FAILED: |\S+: (?:warning|note): "
)
# A message in the commit's own words.
_AUTHORED = re.compile(r"\S+:\d+: error: (?:#error|static.assert)")
# Whole phrases only: a single word, such as Killed, can be a name in the source.
_OUR_FAULT = re.compile(
    r"No space left|Disk quota|Read-only file system|Input/output error|Too many open files"
    r"|Permission denied|memory exhausted|[Oo]ut of memory|Cannot allocate memory"
    r"|instance of 'std::bad_alloc'"
    r"|(?:^|: |\d +)(?:Killed|Terminated)(?:$| signal |  )|signal (?:9|15)\b|interrupted by user"
    r"|signal terminated program|Subprocess (?:killed|terminated)"
    r"|internal compiler error|frontend command failed"
    r"|: not found$|command not found|cannot execute|cannot find ['‘]ld|ccache: error"
    r"|^/usr/\S+ fatal error: .*(?:No such file|file not found)"
    r"|No CMAKE_\w+_COMPILER|not found in the PATH|not able to compile a simple test"
    r"|Could not find (?:the )?compiler|Could NOT find|or higher is required"
    r"|(?:Host \w+|libstdc\+\+) version (?:must|should) be|Host compiler (?:does not|must) support"
)
_COMMITS_FAULT = re.compile(
    r"\berror[: ]|CMake Error|undefined (?:reference|symbol)|multiple definition"
    r"|Assertion .* failed|UNREACHABLE executed"  # in a TableGen that the commit built
)


def failure_of(status: int, log: str) -> Exception:
    """Says whose fault a failed build is.

    A commit is blamed only on a plain compiler or CMake error, with no sign of trouble here.
    """
    lines = _COLOUR.sub("", log).splitlines()
    if status == NO_SLIM_BUILD and lines:
        return NoSlimBuildError(f"No slim build can be made of it: {_brief(lines[-1])}", "")
    said = list(_complaints(lines))
    ours = next((t for _, t in said if _OUR_FAULT.search(t) and not _AUTHORED.match(t)), None)
    at, theirs = next(((at, t) for at, t in said if _COMMITS_FAULT.search(t)), (0, None))
    if ours or not theirs or not _is_plain_failure(status):
        why = ours or theirs or _after_the_failure(lines, said) or f"exit {status}"
        return PlatformError(f"The build failed on this machine: {_brief(why)}")
    start = max(0, at - _LEAD_IN)
    kept = "".join(f"{line}\n" for line in lines[start : start + KEPT_LINES])
    if theirs.startswith(f"{OWN}/"):  # in a source that we wrote
        return NoSlimBuildError(f"No slim build can be made of it: {_brief(theirs)}", kept)
    return BrokenBuildError(f"It does not build: {_brief(theirs)}", kept)


def _after_the_failure(lines: list[str], said: list[tuple[int, str]]) -> str:
    """Returns the first thing that a failed command said."""
    failed = next((at for at, line in enumerate(lines) if line.startswith("FAILED: ")), len(lines))
    return next((text for at, text in said if at > failed), "")


def _is_plain_failure(status: int) -> bool:
    # Ninja 1.13 passes on the failed command's own status. 134 is that of a failed assertion.
    return status in (1, 134)


def _complaints(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yields each message that may say why the build failed, with the line where it starts."""
    for at, message in _messages(lines):
        is_command = at > 0 and lines[at - 1].startswith("FAILED: ") and _COMMAND.match(message)
        is_quoted = at + 1 < len(lines) and _CARET.match(lines[at + 1])
        if not (is_command or is_quoted or _ASIDE.match(message)):
            yield at, message


def _messages(lines: list[str]) -> list[tuple[int, str]]:
    """Joins each of CMake's messages, which it wraps and indents, into one line."""
    messages: list[tuple[int, list[str]]] = []
    for at, line in enumerate(lines):
        if messages and messages[-1][1][0].startswith("CMake ") and line[:1] in ("", " "):
            messages[-1][1].extend(line.split())
        else:
            messages.append((at, [line]))
    return [(at, " ".join(parts)) for at, parts in messages]


def _brief(message: str) -> str:
    message = message.strip()
    return message if len(message) <= 300 else f"{message[:200]} … {message[-97:]}"
