"""Asks a toolchain what it is and which passes it has."""

import re

from dashboard.domain.errors import InputError
from dashboard.domain.output import readable
from dashboard.domain.toolchain import Installed, Tools
from workers.engine.bench import OPT_LIMITS, ToolchainBench
from workers.engine.sandbox import Sandbox

_PASS_SECTION = re.compile(r"^ +Pass(?:es| Pipelines):$((?:\n(?: {4}.*|[^ \n].*[^:\n])?)*)", re.M)
_ENTRY = re.compile(r"^( {6}| {8})--([\w-]+)", re.M)


def survey(sandbox: Sandbox, tools: Tools, fingerprint: str) -> Installed:
    bench = ToolchainBench(sandbox, Installed(tools, "", fingerprint, {}))

    def ask(tool: str, flag: str) -> str:
        execution, command = bench.execute([tool, flag], OPT_LIMITS, b"")
        if execution.exit_code:
            raise InputError(f"`{tool} {flag}` fails: {command.errors.strip()[:300]}")
        return readable(execution.output)

    ask(tools.runner, "--version")
    version = re.search(r"LLVM version (\S+)", ask(tools.opt, "--version"))
    passes = listed_passes(ask(tools.opt, "--help"))
    if not version or not passes:
        raise InputError(f"{tools.opt} does not answer as mlir-opt does.")
    return Installed(tools, version[1], fingerprint, passes)


def listed_passes(help_text: str) -> dict[str, tuple[str, ...]]:
    """Reads passes and pass pipelines, each with its options, from `mlir-opt --help`."""
    passes: dict[str, tuple[str, ...]] = {}
    current = ""
    for section in _PASS_SECTION.findall(help_text):
        for indent, name in _ENTRY.findall(section):
            if len(indent) == 6:
                current = name
                passes[current] = ()
            elif current:
                passes[current] += (name,)
    return passes
