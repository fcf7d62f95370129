"""A reproducer as an issue, a lit test or a shell script. Each can be imported again."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dashboard.domain.pipeline import Pipeline
from dashboard.domain.reproducer import VARIES, Reproducer, Shown
from dashboard.domain.script import here_document

REPEATS = 5  # of a pipeline whose output varies
MAX_IR_LINES = 200


@dataclass(frozen=True)
class Export:
    title: str
    reproducer: Reproducer
    toolchain: str  # that it was checked on
    runner: str
    commit: str = ""
    first_diverging_pass: str = ""
    evidence: Sequence[str] = ()

    @property
    def checked(self) -> str:
        return f"Checked on {self.toolchain}." + (
            f" git version: {self.commit}" if self.commit else ""
        )


def markdown(export: Export) -> str:
    reproducer, name = export.reproducer, export.first_diverging_pass
    parts = [f"# {_as_prose(export.title)}", _as_prose(export.checked)]
    parts += [f"The output first diverges in `{name}`."] * bool(name)
    parts += ["`case.mlir`:", _fenced(reproducer.program, "mlir")]
    for side in reproducer.sides:
        parts.append(
            "Correct:" if side.is_right else "Run:" if reproducer.right_output is None else "Wrong:"
        )
        command = side.pipeline.command(runner=export.runner)
        parts += [_fenced(f"$ {command}\n{side.output}", "console"), _as_prose(side.remark)]
    if reproducer.right_output is not None and not any(side.is_right for side in reproducer.sides):
        parts += ["Expected output:", _fenced(reproducer.right_output, "")]
    for when, ir in (("Before", reproducer.ir_before), ("After", reproducer.ir_after)):
        if ir.strip() not in ("", reproducer.program.strip()) and ir.count("\n") <= MAX_IR_LINES:
            dump = _fenced(f"// -----// IR Dump {when} {name} //----- //\n{ir}", "mlir")
            parts.append(
                f"<details><summary>The IR {when.lower()} the pass</summary>\n\n{dump}\n\n</details>"
            )
    parts.append("\n".join(f"- {_as_prose(text)}" for text in export.evidence))
    return "\n\n".join(filter(None, parts)) + "\n"


def lit(export: Export) -> str:
    reproducer = export.reproducer
    lines = [f"// {_inert(_one_line(text))}" for text in (export.title, export.checked)]
    compare = "" if reproducer.right_output is None else " | FileCheck %s --match-full-lines"
    for side in reproducer.sides:
        libraries = [f"--shared-libs=%{name}" for name in side.pipeline.runner.libraries]
        command = _command(
            side.pipeline,
            "%s",
            export.runner,
            libraries,
            lambda w: _inert(_one_line(w)).replace("%", "%%"),
        )
        lines += ["", *[f"// RUN: {' | '.join(command)}{compare}"] * _repeats(side)]
    lines += [
        "",
        _inert(reproducer.program.rstrip()),
        "",
        *_check_lines(reproducer.right_output or ""),
    ]
    return "\n".join(lines).rstrip() + "\n"


def script(export: Export) -> str:
    reproducer = export.reproducer
    lines = [
        "#!/bin/sh",
        f"# {_one_line(export.title)}",
        f"# {_one_line(export.checked)}",
        "# Put the toolchain's bin folder on PATH. The exit status is 0 only if the bug is gone.",
        'BIN=$(dirname "$(readlink -f "$(command -v mlir-opt)")")',
        'export LD_LIBRARY_PATH="$BIN/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"',
        "RUNNER=mlir-runner",
        'test -x "$BIN/$RUNNER" || RUNNER=mlir-cpu-runner',
        'cd "$(mktemp -d)" || exit 2',
        here_document("case.mlir", reproducer.program),
    ]
    names: list[str] = []
    for side in reproducer.sides:
        libraries = [
            f'--shared-libs="$BIN"/../lib/{shlex.quote(f"lib{name}.so")}'
            for name in side.pipeline.runner.libraries
        ]
        command = " \\\n  | ".join(
            _command(side.pipeline, "case.mlir", '"$RUNNER"', libraries, str)
        )
        for _ in range(_repeats(side)):
            names.append(f"output-{len(names) + 1}.txt")
            lines.append(f"{command} > {names[-1]} || exit 1")
    right = reproducer.right_output
    # Bytes that are not text cannot be written here, so then a right side stands for them.
    if right and not ("\\x" in right and any(side.is_right for side in reproducer.sides)):
        names.insert(0, "expected.txt")
        lines.append(here_document("expected.txt", right))
    lines += [
        "# A memref's address and layout mean nothing.",
        f"sed -i -E 's/.*Memref base@.*(sizes = [^]]*.).*/\\1/; s/ +$//; $a\\' {' '.join(names)}",
        *(f"diff {names[0]} {name} || exit 1" for name in names[1:]),
        f"cat {names[-1]}",
    ]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, tuple[Callable[[Export], str], str]] = {
    "markdown": (markdown, "md"),
    "lit": (lit, "mlir"),
    "script": (script, "sh"),
}


def _repeats(side: Shown) -> int:
    return REPEATS if side.remark == VARIES else 1


def _command(
    pipeline: Pipeline, source: str, runner: str, libraries: list[str], escape: Callable[[str], str]
) -> list[str]:
    """Writes each process of a pipeline. Only what came from the report is quoted and escaped."""
    steps = [["mlir-opt", escape(shlex.join(stage.arguments))] for stage in pipeline.stages]
    steps.append([runner, escape(shlex.join(pipeline.runner.arguments({}))), *libraries])
    steps[0].insert(1, source)
    return [" ".join(filter(None, step)) for step in steps]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _as_prose(text: str) -> str:
    return re.sub(r"([\\*<]|(?<=\])\()", r"\\\1", _one_line(text)).replace("@", "&#64;")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _inert(text: str) -> str:
    """Escapes lit's keywords.

    lit obeys its keywords anywhere in a file. In MLIR's strings, \\3A is still a colon.
    """
    keywords = r"RUN|DEFINE|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|CHECK[\w{}-]*"
    return re.sub(rf"({keywords}):", r"\1\\3A", text).replace("END.", "END\\2E")


def _check_lines(output: str) -> Iterator[str]:
    follows = False
    for line in map(str.strip, output.rstrip().splitlines()):
        directive = "CHECK-NEXT" if follows else "CHECK"
        if header := re.search(r"Memref base@.*(sizes = \[[^\]]*\])", line):
            yield f"// {directive}: {{{{.*}}}}{header[1]}{{{{.*}}}}"
        elif (safe := re.sub(r"\\x[0-9a-f]{2}|(?<=[A-Z])[:.]", "{{.}}", line)) != line:
            yield f"// {directive}: {safe.replace('[[', '{{..}}')}"
        elif line:
            yield f"// {directive}{'{LITERAL}' * ('[[' in line or '{{' in line)}: {line}"
        follows = bool(line)
