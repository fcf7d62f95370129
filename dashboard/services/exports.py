"""Gathers what an export says of a verdict."""

from pathlib import PurePosixPath

from dashboard.domain import result
from dashboard.domain.comparison import same_output
from dashboard.domain.errors import InputError
from dashboard.domain.export import Export
from dashboard.domain.output import readable
from dashboard.domain.reproducer import Reproducer, shown
from dashboard.domain.toolchain import Source
from dashboard.models import Explanation, Reduction, Verdict
from dashboard.services import explanations

# The rest speak of lines and outputs of the whole program, which a reduced one does not have.
_HOLDS_WHEN_REDUCED = ("folding", "test-pass", "heap-fill", "valgrind")


def export_of(verdict: Verdict) -> Export:
    """Gathers what an export says, from the reduced form, where there is one."""
    if verdict.kind == result.Verdict.UNTESTABLE:
        raise InputError(f"It cannot be checked on {verdict.toolchain.label}. {verdict.reason}")
    explanation, toolchain = explanations.stored(verdict), verdict.toolchain
    reductions = Reduction.objects.filter(explanation=explanation) if explanation else ()
    reduced = next(
        (r for r in reductions if r.ops_after < r.ops_before or r.reproducer.right_output), None
    )
    evidence = [
        item["text"]
        for item in (explanation.evidence if explanation else ())
        if item["kind"] in _HOLDS_WHEN_REDUCED or not (reduced or "pass" in item["kind"])
    ]
    name = "a local build" if toolchain.parsed.source is Source.PATH else toolchain.spec
    return Export(
        title=verdict.revision.case.title,
        reproducer=reduced.reproducer if reduced else _unreduced(verdict, explanation),
        toolchain=f"{name} (LLVM {toolchain.version})",
        runner=PurePosixPath(toolchain.installed.tools.runner).name
        if toolchain.installed
        else "mlir-runner",
        commit=toolchain.parsed.name if toolchain.is_built else "",
        first_diverging_pass=explanation.first_diverging_pass if explanation else "",
        evidence=[f"Cause: {explanation.cause}.", *evidence] if explanation else [],
    )


def _unreduced(verdict: Verdict, explanation: Explanation | None) -> Reproducer:
    case, results = verdict.case_data, [row.data for row in verdict.results.all()]
    steady = [r.outputs[0].data if len(r.outputs) == 1 and not r.failure else None for r in results]
    right = steady[0] if verdict.is_good else None
    if explanation and explanation.right_output is not None:
        right = bytes(explanation.right_output)
    elif right is None and case.called_right:
        right = case.called_right.encode()
    sides = [
        shown(
            pipeline, ran, output is not None and right is not None and same_output(output, right)
        )
        for pipeline, ran, output in zip(case.pipelines, results, steady, strict=True)
        if not (ran.failure and ran.failure.verdict is result.Verdict.UNTESTABLE)
    ]
    irs = []
    if explanation and explanation.position is not None:
        irs = [step.ir for step in explanation.steps.all()[explanation.position :][:2]]
    return Reproducer(case.program, tuple(sides), None if right is None else readable(right), *irs)
