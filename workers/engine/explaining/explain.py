"""Explains why a case misbehaves: which pass, and whose fault."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dashboard.domain.case import CaseData, Claim
from dashboard.domain.comparison import Match, match_stated
from dashboard.domain.errors import InputError
from dashboard.domain.explanation import Cause, Evidence, Explanation, State, Step
from dashboard.domain.output import brief, readable
from dashboard.domain.progress import Progress
from dashboard.domain.result import Output, Result, Verdict
from workers.engine.bench import ToolchainBench
from workers.engine.explaining import rounding, soundness, valgrind
from workers.engine.explaining.lab import CaseLab, goes_wrong, is_untestable, steady_output
from workers.engine.explaining.prefixes import Suspect, first_diverging
from workers.engine.replay import HEAP_FILLS, checked
from workers.mlir.ir import Op

VARYING_LOWERINGS = 5
_HARMLESS_CALLS = re.compile(r"(_mlir_ciface_)?print\w+|memrefCopy|malloc|free|puts")


def explain(
    bench: ToolchainBench,
    case: CaseData,
    results: Sequence[Result],
    progress: Progress,
    *,
    lowering_varies: bool = False,
    use_valgrind: bool = True,
) -> Explanation:
    """Finds the first diverging pass and the cause.

    `results` are the case's own on this toolchain, and misbehave.
    """
    lab = CaseLab(bench, case)
    progress("Running the program with no pass", 0)
    side, suspect, before_any_pass = _suspect(lab, results)
    suspect = replace(suspect, lowerings=VARYING_LOWERINGS if lowering_varies else 1)
    if before_any_pass:
        found = Explanation(Cause.UNKNOWN, (Evidence("no-pass", before_any_pass),), side)
    else:
        found = _which_pass(suspect, side, progress)
    progress("Checking the program", 0.7)
    cause, reasons = _cause(suspect, found)
    evidence = [*reasons, *found.evidence, *_further(suspect, found)]
    if use_valgrind and len(suspect.result.outputs) > 1:
        progress("Asking Valgrind", 0.9)
        lowered = lab.lower(suspect.program, suspect.pipeline.stages).ir
        if said := valgrind.uninitialised_read(bench, lowered, suspect.pipeline.runner):
            evidence.append(Evidence("valgrind", f"Valgrind sees an uninitialised read: “{said}”."))
    bench.check_intact()
    return replace(found, cause=cause, evidence=tuple(evidence))


def _suspect(lab: CaseLab, results: Sequence[Result]) -> tuple[int, Suspect, str]:
    """Returns the side to look into and, if the program misbehaves before any pass, how."""
    case, program = lab.case, lab.case.program.encode()
    ran = [at for at, result in enumerate(results) if not is_untestable(result)]
    steady = {at: steady_output(results[at], case.tolerance) for at in ran}
    # The likeliest first. A reporter's claim decides only where the runs do not.
    ran.sort(
        key=lambda at: (
            bool(steady[at]),
            _is_stated(case, steady[at]),
            case.sides[at].claim is not Claim.WRONG,
            -len(case.pipelines[at].passes),
        )
    )

    def suspect(at: int, right: Output | None, why: str = "") -> tuple[int, Suspect, str]:
        good = (
            case.pipelines[o]
            for o in reversed(ran)
            if o != at and not goes_wrong(results[o], right, case.tolerance)
        )
        return (
            at,
            Suspect(lab, program, case.pipelines[at], results[at], right, next(good, None)),
            why,
        )

    for at in ran:
        neutral = lab.finished(program, case.pipelines[at].runner, lab.thorough)
        if neutral is None:
            right = steady[ran[-1]] if ran[-1] != at else None
            return suspect(at, right)
        if why := _misbehaviour(lab, at, neutral, steady):
            return suspect(at, None, f"No pass is named: with only a neutral lowering, {why}")
        if goes_wrong(results[at], neutral.outputs[0], case.tolerance):
            return suspect(at, neutral.outputs[0])
    return suspect(
        ran[0], None, "No pass is named: the outputs differ only by how the runner is called."
    )


def _is_stated(case: CaseData, output: Output | None) -> bool:
    return bool(
        output
        and case.called_right
        and match_stated(case.called_right, output.data, case.tolerance) is Match.SAME
    )


def _misbehaviour(lab: CaseLab, at: int, neutral: Result, steady: dict[int, Output | None]) -> str:
    case = lab.case
    if neutral.failure:
        return neutral.failure.reason
    if (output := steady_output(neutral, case.tolerance)) is None:
        return "its output already varies."
    either = "So a lowering that it cannot do without is at fault, or the expectation is."
    if unmet := "".join(
        o.unmet_check for o in checked(lab.bench, case.sides[at], neutral).outputs[:1]
    ):
        return f"it already fails {unmet}. {either}"
    # The side called right has itself lost the value, which another still prints.
    has_moved = any(_is_stated(case, other) for other in steady.values()) and not any(
        _is_stated(case, other)
        for side, other in steady.items()
        if case.sides[side].claim is Claim.RIGHT
    )
    if (case.expected or has_moved) and match_stated(
        case.called_right, output.data, case.tolerance
    ) is Match.DIFFERENT:
        return f"it already prints {brief(output.data)}, not {brief(case.called_right.encode())}. {either}"
    return ""


def _which_pass(suspect: Suspect, side: int, progress: Progress) -> Explanation:
    progress("Running each prefix of the pipeline", 0.1)
    steps, passes = suspect.steps(), suspect.pipeline.passes
    found = Explanation(
        Cause.UNKNOWN,
        (),
        side,
        tuple(steps),
        right_output=suspect.right.data if suspect.right else None,
    )
    among = first_diverging(steps)
    if len(among) != 1:
        names = ", ".join(passes[at].name for at in among)
        why = (
            f"it goes wrong in one of {names}, and nothing can finish the prefixes between"
            if among
            else "no prefix can be shown to be good"
            if steps[-1].state is State.BAD
            else "nothing shows which prefixes print the right output"
        )
        return replace(found, evidence=(Evidence("no-pass", f"No pass is named: {why}."),))

    position, name = among[0], passes[among[0]].name
    before, after = steps[position], steps[position + 1]
    where = f"“{suspect.lab.case.sides[side].name}” first diverges in {name}"
    outputs = (
        f"Before it: {before.output}. After it: {after.output}."
        if before.output != after.output
        else ""
    )
    evidence = [Evidence("first-diverging-pass", f"{where}. {outputs}".strip())]
    if suspect.lab.case.sides[side].claim is Claim.RIGHT:
        evidence.append(Evidence("claim", "That is the side that the reporter calls right."))
    progress("Finding the passes that are needed", 0.5)
    needed = tuple(passes[at].name for at in suspect.needed(position))
    if suspect.folding_does_the_same(position):
        text = f"Plain folding does the same: canonicalize in place of {name} goes wrong too."
        evidence.append(Evidence("folding", text))
    return replace(
        found,
        evidence=tuple(evidence),
        position=position,
        first_diverging_pass=name,
        needed_passes=needed,
        ops=_rewritten(before, after),
    )


def _rewritten(before: Step, after: Step) -> tuple[str, ...]:
    old, new = (
        Counter(re.findall(r'^\s*(?:%[^=\n]*= )?"?(\w+\.[\w.]+)', readable(s.ir), re.MULTILINE))
        for s in (before, after)
    )
    changed = (old - new) or (new - old) or old
    return tuple(
        sorted(name for name in changed if not re.search(r"const|yield|return|^func", name))
    )


def _cause(suspect: Suspect, found: Explanation) -> tuple[Cause, list[Evidence]]:
    lab, runner = suspect.lab, suspect.pipeline.runner
    failure = lab.lower(suspect.program, suspect.pipeline.stages).failure
    if failure and failure.verdict is Verdict.CRASHES:
        return Cause.COMPILER_BUG, [Evidence("crash", f"{failure.reason} No program excuses that.")]
    try:
        module = lab.module(suspect.program)
    except InputError as error:
        return Cause.UNKNOWN, [Evidence("checks", f"The program cannot be checked: {error}")]
    sound = soundness.check(lab, module, runner)
    if sound.breach:
        return Cause.PROGRAM_UB, [Evidence("undefined-behaviour", sound.breach)]
    if sound.doubt:
        return Cause.UNKNOWN, [Evidence("checks", sound.doubt)]
    evidence = [
        Evidence(
            "checks",
            f"The program passes every check that applies to its ops ({sound.checks})."
            if sound.checks
            else "The program has no op with a rule to break.",
        )
    ]
    evidence += [
        Evidence("unused-poison", f"{text} That result is never used.")
        for text in sound.harmless[:5]
    ]
    if sound.not_covered:
        evidence.append(
            Evidence("not-covered", f"The checks do not cover {', '.join(sound.not_covered)}.")
        )

    neutral = lab.finished(
        suspect.program, replace(runner, opt_level=runner.opt_level and 0), lab.thorough
    )
    if neutral and steady_output(neutral, lab.case.tolerance) is None:
        declared = [
            op.symbol for op in module.blocks[0].ops if op.name.endswith(".func") and not op.blocks
        ]
        unknowns = [
            *sound.not_covered,
            *(name for name in declared if not _HARMLESS_CALLS.fullmatch(name)),
        ]
        if unknowns or neutral.failure:
            blamed = f", which {', '.join(unknowns)} may explain" if unknowns else ""
            return Cause.UNKNOWN, [
                Evidence("checks", f"It misbehaves with no pass{blamed}."),
                *evidence,
            ]
    if rounding.has_floats(lab.case.program) and steady_output(suspect.result, lab.case.tolerance):
        cause, said = _rounding(suspect, found, module)
        return cause, [*said, *evidence]
    return Cause.COMPILER_BUG, evidence


def _rounding(suspect: Suspect, found: Explanation, module: Op) -> tuple[Cause, list[Evidence]]:
    case, runner = suspect.lab.case, suspect.pipeline.runner
    if not found.steps and len(case.sides) == 1:  # only a stated output to go by, which has no bits
        if match_stated(case.expected, suspect.result.outputs[0].data, 1e-4) is Match.SAME:
            return Cause.UNKNOWN, [
                Evidence("values", "It is within 0.01% of what is expected, which may be rounding.")
            ]
        return Cause.COMPILER_BUG, []
    wrong = (
        suspect.pipeline if found.position is None else suspect.pipeline.prefix(found.position + 1)
    )
    others = [
        p.runner
        for p in case.pipelines
        if p.runner.opt_level != runner.opt_level and not found.steps
    ]
    first = rounding.first_difference(suspect.lab, module, wrong, (others or [runner])[0])
    if first.is_rounding and (later := _after_rounding(suspect, found, module)):
        first = replace(later, text=f"{first.text} {later.text}")
    cause = {True: Cause.FLOAT_ROUNDING, False: Cause.COMPILER_BUG, None: Cause.UNKNOWN}[
        first.is_rounding
    ]
    return cause, [Evidence("values", first.text)]


def _after_rounding(
    suspect: Suspect, found: Explanation, module: Op
) -> rounding.FirstDifference | None:
    """Finds a later pass that changes the output again, by more than rounding."""
    lab, pipeline = suspect.lab, suspect.pipeline
    if found.position is None:
        return None
    before = None
    for length in range(found.position + 1, len(found.steps)):
        is_last = length == len(pipeline.passes)
        result = (
            suspect.result if is_last else lab.finished(found.steps[length].ir, pipeline.runner)
        )
        if result and before and goes_wrong(result, before, lab.case.tolerance):
            later = rounding.first_difference(lab, module, pipeline.prefix(length), pipeline.runner)
            if not later.is_rounding:
                said = f"But the output changes again in {found.steps[length].name}. {later.text}"
                return replace(later, text=said)
        before = steady_output(result, lab.case.tolerance) or before
    return None


def _further(suspect: Suspect, found: Explanation) -> Iterator[Evidence]:
    if len(suspect.result.outputs) > 1:
        lowered = suspect.lab.lower(suspect.program, suspect.pipeline.stages).ir
        twice = suspect.lab.observe(lowered, suspect.pipeline.runner, [*HEAP_FILLS] * 2)
        if sorted(output.fills for output in twice.outputs) == [
            (fill, fill) for fill in HEAP_FILLS
        ]:
            text = "The output depends on what fresh heap memory holds, so it reads memory that was never written."
            yield Evidence("heap-fill", text)
    if found.first_diverging_pass.startswith("test-"):
        text = f"{found.first_diverging_pass} is a test pass, which may skip legality checks by design."
        yield Evidence("test-pass", text)
