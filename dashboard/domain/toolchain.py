"""Toolchains: how they are named, and what an installed one consists of."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from dashboard.domain.commit import REVISION
from dashboard.domain.errors import InputError

RUNNER_NAMES = ("mlir-runner", "mlir-cpu-runner")
RUNTIME_LIBRARIES = (
    "mlir_apfloat_wrappers",
    "mlir_async_runtime",
    "mlir_c_runner_utils",
    "mlir_float16_utils",
    "mlir_runner_utils",
)


class Source(StrEnum):
    DEBIAN = "debian"
    CONDA = "conda"
    PATH = "path"
    COMMIT = "commit"
    TRIAL = "trial"


_FORMS = {
    Source.DEBIAN: (r"[1-9]\d{0,2}", "debian:22"),
    Source.CONDA: (r"\d{1,3}\.\d{1,3}\.\d{1,3}", "conda:21.1.8"),
    Source.COMMIT: (REVISION, "commit:REV"),
    Source.PATH: (r"[^\0\n:,\ud800-\udfff]{1,400}", "path:DIR"),  # the tools split at : and ,
    Source.TRIAL: (r"[1-9]\d{0,8}(?:-base)?", ""),  # nobody adds one, so it is no example
}


@dataclass(frozen=True)
class Spec:
    source: Source
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        prefix, _, name = text.strip().partition(":")
        for source, (pattern, _example) in _FORMS.items():
            if prefix == source and re.fullmatch(pattern, name, re.ASCII):
                is_path = source is Source.PATH
                return cls(source, _folder(name) if is_path else name)
        examples = ", ".join(example for _, example in _FORMS.values() if example)
        raise InputError(f"{text!r} is not a toolchain. Name one like this: {examples}.")

    def __str__(self) -> str:
        return f"{self.source}:{self.name}"


def _folder(name: str) -> str:
    try:
        path = Path(name).expanduser()
    except RuntimeError:
        raise InputError(f"There is no home folder for {Path(name).parts[0]}.") from None
    try:
        return str(path.resolve())
    except (RuntimeError, OSError) as error:  # such as a loop of links
        raise InputError(f"Cannot follow the path {name}: {error}") from error


@dataclass(frozen=True)
class Tools:
    """The files of a toolchain, by absolute path."""

    opt: str
    runner: str
    libraries: Mapping[str, str]  # runtime libraries by name
    library_dirs: tuple[str, ...]  # where the loader must look
    mounts: tuple[str, ...]  # all that the sandbox must show


@dataclass(frozen=True)
class Installed:
    """A toolchain that is ready to run."""

    tools: Tools
    version: str
    fingerprint: str
    passes: Mapping[str, tuple[str, ...]]  # each with the names of its options

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        files = data["tools"]
        tools = Tools(
            files["opt"],
            files["runner"],
            files["libraries"],
            tuple(files["library_dirs"]),
            tuple(files["mounts"]),
        )
        passes = {name: tuple(options) for name, options in data["passes"].items()}
        return cls(tools, data["version"], data["fingerprint"], passes)
