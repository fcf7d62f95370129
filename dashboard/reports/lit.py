"""The RUN and CHECK lines of a lit test."""

import re
from collections.abc import Iterable, Iterator, Sequence

from dashboard.domain.case import Checks
from dashboard.domain.errors import InputError

MAX_SUBSTITUTED = 64 * 1024
MAX_PREFIXES = 32
_SCRIPT = re.compile(r"\s*//+\s*(RUN|DEFINE|REDEFINE):(.*)")
_DIRECTIVE = re.compile(r"\s*//+\s*[A-Z][A-Z0-9_-]*(?:\{LITERAL\})?:")
_CHECK = r"(?:-(?:NEXT|SAME|DAG|NOT|EMPTY|LABEL|COUNT-\d+))?(?:\{LITERAL\})?:"
_KEPT_FLAGS = {"match-full-lines", "strict-whitespace", "enable-var-scope"}
_DROPPED_FLAGS = {"allow-empty", "dump-input", "allow-unused-prefixes", "color", "v", "vv"}


def is_directive(line: str) -> bool:
    return _DIRECTIVE.match(line) is not None


def commands(lines: Iterable[str]) -> Iterator[str]:
    definitions: dict[str, str] = {}
    pending: list[str] = []
    for script in filter(None, map(_SCRIPT.match, lines)):
        pending.append(script[2].strip().removesuffix("\\"))
        if script[2].endswith("\\"):
            continue
        text, pending = " ".join(pending), []
        if script[1] == "RUN":
            yield _substituted(text, definitions)
        else:
            name, _, value = text.partition("=")
            definitions[name.strip()] = value.strip()
    if pending:
        yield _substituted(" ".join(pending), definitions)


def _substituted(text: str, definitions: dict[str, str]) -> str:
    added = 0

    def value(name: re.Match[str]) -> str:
        nonlocal added
        found = definitions.get(name[0], name[0])
        added += len(found)
        if added > MAX_SUBSTITUTED:
            raise InputError("The DEFINE lines expand to more than 64 KiB.")
        return found

    for _ in range(8):  # definitions may use each other, and must not do so for ever
        text = re.sub(r"%\{[\w:-]+\}", value, text)
    return text.replace("%shlibext", ".so")


def checks(text: str, arguments: Sequence[str]) -> Checks:
    """Returns the directives in `text` that FileCheck would use with these arguments."""
    prefixes: list[str] = []
    flags = set()
    words = iter(arguments)
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or name in _DROPPED_FLAGS:
            continue
        if name in ("check-prefix", "check-prefixes"):
            prefixes += (value or next(words, "")).split(",")
        elif name in _KEPT_FLAGS:
            flags.add(f"--{name}")
        else:
            raise InputError(f"FileCheck's flag {word} cannot be replayed.")
    if len(prefixes) > MAX_PREFIXES:
        raise InputError(f"FileCheck is given over {MAX_PREFIXES} prefixes.")
    names = "|".join(map(re.escape, prefixes or ["CHECK"]))
    lines = re.findall(rf"// *+(?:{names})({_CHECK}.*)", text)
    if not lines:
        raise InputError(f"FileCheck is run, but the report has no {names} lines.")
    return Checks("\n".join(f"// CHECK{line}" for line in lines), tuple(sorted(flags)))


def without_directives(program: str) -> str:
    """Returns the program alone. Its RUN and CHECK lines live on as pipelines and checks."""
    lines = program.split("\n")
    if not any(map(_SCRIPT.match, lines)):
        return program
    kept = "\n".join(line for line in lines if not is_directive(line))
    return re.sub(r"\n{3,}", "\n\n", kept).strip("\n")
