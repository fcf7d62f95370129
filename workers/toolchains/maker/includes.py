"""Follows `#include` lines without a compiler, even to headers that are yet to be generated."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<][^">\n]+)', re.M)
_BLANK = r"(?:\s|//.*|/\*(?s:.*?)\*/)*+"
# An include guard, and then nothing but includes.
_OPENING = re.compile(
    rf"{_BLANK}(?:#ifndef[ \t]+(\w+)\s*#define[ \t]+\1\b|#pragma once)?"
    rf'(?:{_BLANK}#include[ \t]*["<][^">\n]+[">])*+'
)


@dataclass(frozen=True)
class Scanned:
    size: int
    names: tuple[str, ...]  # each starts with its quote or bracket
    opening: int  # so many come before any code, condition or macro


class Includes:
    """Reads each file once. A header of the system is named by its `<name`, and is not read."""

    def __init__(self, generated: Container[str]) -> None:
        self._generated = generated
        self._scanned: dict[str, Scanned] = {}
        self._found: dict[tuple[str, str], str | None] = {}
        self._direct: dict[tuple[str, Sequence[str]], list[str]] = {}

    def scanned(self, path: str) -> Scanned:
        if path not in self._scanned:
            text = text_of(path)
            opening = _OPENING.match(text)
            assert opening
            names = tuple(_INCLUDE.findall(text))
            self._scanned[path] = Scanned(len(text), names, len(_INCLUDE.findall(opening[0])))
        return self._scanned[path]

    def forget(self, paths: Iterable[str]) -> None:
        """Has these files read again, since they were generated meanwhile."""
        for path in paths:
            self._scanned.pop(path, None)
        self._direct.clear()

    def direct(self, path: str, folders: Sequence[str]) -> list[str]:
        """Lists the files that a file includes, under any condition."""
        if (path, folders) not in self._direct:
            beside = os.path.dirname(path)
            self._direct[path, folders] = [
                self._resolved(name, [beside, *folders] if name[0] == '"' else folders)
                for name in self.scanned(path).names
            ]
        return self._direct[path, folders]

    def opening(self, path: str, folders: Sequence[str]) -> list[str]:
        """Lists the files that a file includes first of all, whatever macros are defined."""
        return self.direct(path, folders)[: self.scanned(path).opening]

    def reached(self, paths: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
        """Yields these files and all that they may include."""
        waiting = list(paths)
        seen = set(waiting)
        while waiting:
            yield (path := waiting.pop())
            new = set(self.direct(path, folders)) - seen
            seen |= new
            waiting += new

    def _resolved(self, name: str, folders: Sequence[str]) -> str:
        for folder in folders:
            if (folder, name) not in self._found:
                path = os.path.normpath(f"{folder}/{name[1:]}")
                is_there = path in self._generated or os.path.isfile(path)
                self._found[folder, name] = path if is_there else None
            if found := self._found[folder, name]:
                return found
        return f"<{name[1:]}"


def text_of(path: str) -> str:
    """Returns a file's text, which is empty for one that is not there yet."""
    is_there = path.startswith("/") and os.path.isfile(path)
    return Path(path).read_text(errors="replace") if is_there else ""
