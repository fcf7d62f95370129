"""An export as a short comment for the upstream issue."""

from collections.abc import Iterator

from dashboard.domain.export import Export
from dashboard.domain.formats.inert import as_code, as_comment, fenced

_MAX_REASONS = 3
_MAX_REASON = 400  # characters
_MAX_OUTPUT_LINES = 12
_MAX_FOLDED = 50_000  # characters. GitHub takes 65,536 in a comment.


def reply(export: Export) -> str:
    does = "reproduces" if export.verdict and export.verdict.misbehaves else "does not reproduce"
    opening = [f"This {does} on {export.toolchain}, where its verdict is {export.verdict}."]
    facts = "\n".join(f"- {fact}" for fact in _facts(export))
    parts = [as_comment(" ".join([*opening, *export.notes])), facts, _reproducer(export)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _facts(export: Export) -> Iterator[str]:
    if export.first_diverging_pass:
        rewrite = f", in {as_code(export.rewrite)}" * bool(export.rewrite)
        yield f"**Pass:** it first diverges in {as_code(export.first_diverging_pass)}{rewrite}."
    if export.cause:
        reasons = [_cut(text) for text in export.evidence[: 1 + _MAX_REASONS]]
        yield f"**Cause:** {as_comment(' '.join(reasons).removeprefix('Cause: '))}"
    if export.first_wrong_value:
        where = " (in the unreduced program)" * export.is_reduced
        yield f"**First wrong value{where}:** {as_comment(_cut(export.first_wrong_value))}"
    if export.witness:
        yield f"**Witness:** {as_code(_cut(export.witness))}"
    if export.culprit:
        yield f"**Introduced by:** {export.culprit}"


def _reproducer(export: Export) -> str:
    reproducer = export.reproducer
    if alone := export.one_pass:
        summary, program = f"Reproducer: one pass on {alone.ops} ops", alone.program
        blocks = [fenced(alone.command("case.mlir"), "sh")]
        if alone.witness:
            blocks.append(f"On {as_code(alone.witness)}:")
        blocks += ["Before the pass it gives:", _output(alone.right_output)]
        blocks += ["After it:", _output(alone.wrong.output), as_comment(alone.wrong.remark)]
    else:
        summary, program, blocks = "Reproducer", reproducer.program, []
        for side in reproducer.sides:
            label = "Correct:" if side.is_right else "Wrong:" if export.is_wrong(side) else "Run:"
            blocks += ["Run:" if export.clears_the_compiler else label]
            blocks += [fenced(side.pipeline.command(runner=export.runner), "sh")]
            blocks += [_output(side.output), as_comment(side.remark)]
    body = "\n\n".join(filter(None, ["`case.mlir`:", fenced(program, "mlir"), *blocks]))
    if len(body) > _MAX_FOLDED:
        return "The reproducer is too long for a comment."
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _output(text: str) -> str:
    lines = [_cut(line) for line in text.rstrip().split("\n")]
    shown = [*lines[:_MAX_OUTPUT_LINES], *["..."] * (len(lines) > _MAX_OUTPUT_LINES)]
    return fenced("\n".join(shown), "")


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}…"
