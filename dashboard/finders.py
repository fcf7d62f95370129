"""Serves third-party scripts from the Python packages that ship them."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage

_SCRIPTS = {
    "plotly.min.js": ("plotly", "package_data"),
    "htmx-2.min.js": ("django_htmx", "static/django_htmx"),
}


class PackagedScripts(BaseFinder):
    def check(self, **kwargs: Any) -> list[Any]:
        return []

    def find(self, path: str, find_all: bool = False, **kwargs: Any) -> Any:
        if path not in _SCRIPTS:
            return []
        found = str(_folder(path) / path)
        return [found] if find_all else found

    def list(self, ignore_patterns: Iterable[str] | None) -> Iterator[Any]:
        return ((name, FileSystemStorage(_folder(name))) for name in _SCRIPTS)


def _folder(script: str) -> Path:
    package, folder = _SCRIPTS[script]
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent / folder
