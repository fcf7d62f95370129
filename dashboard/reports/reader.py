"""A report's text -> what was understood of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.domain.case import CaseData
from dashboard.domain.errors import InputError
from dashboard.reports import facts, wording
from dashboard.reports.arguments import Warn
from dashboard.reports.flow import Flow, Problem, Run
from dashboard.reports.mail import Letter, unwrap
from dashboard.reports.programs import choose_program
from dashboard.reports.segments import Part, Segment, segments
from dashboard.reports.sides import SideReader
from dashboard.reports.text import CUT_IT_DOWN, MAX_BYTES, TOO_LARGE, clean, identity

MAX_SEGMENTS = 5_000
MAX_COMMAND_TEXT = 512 * 1024
MAX_NOTES = 30


@dataclass(frozen=True)
class Reading:
    title: str
    case: CaseData
    issue: int | None = None
    reporter: str = ""
    commit: str = ""
    release: str = ""
    warnings: tuple[str, ...] = ()  # what was dropped or guessed
    problems: tuple[Problem, ...] = ()  # with any of these, the case is a draft
    identity: str = ""  # equal for two savings of one report


def read_report(data: bytes) -> Reading:
    if len(data) > MAX_BYTES:
        raise InputError(TOO_LARGE)
    return read_letter(unwrap(data))


def read_letter(letter: Letter) -> Reading:
    body = clean(letter.body)
    if not body.strip():
        raise InputError("The report is empty.")
    warnings: dict[str, None] = {}
    warn: Warn = warnings.setdefault
    parts = _segments(body)
    flow = _flow(parts, body, warn)
    problems = list(flow.problems)

    try:
        program = choose_program(parts, flow, warn)
    except InputError as error:
        problems.append(Problem(str(error)))
        program = next((part.text + "\n" for part in parts if part.part is Part.PROGRAM), "")
    reader = SideReader(parts, flow.runs, warn)
    try:
        reader.add_variations()
    except InputError as error:
        problems.append(Problem(str(error)))
    sides, expected = reader.read(flow.expected.strip())

    if not program and not sides and not problems:
        raise InputError("Found no MLIR program and no mlir-opt command in the report.")
    if not program:
        problems.append(Problem("Found no MLIR program. Is it in an attachment or behind a link?"))
    if not sides and not flow.problems:
        problems.append(Problem("Found no command that lowers and runs the program."))

    prose = "\n".join(part.text for part in parts if part.part in (Part.PROSE, Part.PRINTED))
    title = " ".join((letter.title or facts.title(parts, body)).split())
    varies = wording.says_it_varies(f"{title}\n{prose}") or any(len(s.reported) > 1 for s in sides)
    return Reading(
        title=title[: facts.MAX_TITLE] or "Untitled report",
        case=CaseData(program, sides, expected, varies=varies),
        issue=letter.issue or facts.issue(body),
        reporter=(letter.reporter or facts.reporter(body))[:100],
        commit=facts.commit(prose),
        release=facts.release(prose),
        warnings=tuple(warnings)[:MAX_NOTES],
        problems=tuple(dict.fromkeys(problems))[:MAX_NOTES],
        identity=identity(body),
    )


def read_pipeline(text: str, warn: Warn) -> Run:
    """Returns the one pipeline in commands that a person typed into a form."""
    body = clean(text)
    flow = _flow(_segments(f"#!/bin/sh\n{body}"), body, warn)
    if flow.problems:
        raise InputError(flow.problems[0].message)
    if len(flow.runs) != 1:
        raise InputError(f"Give one pipeline, ending in mlir-runner. This has {len(flow.runs)}.")
    return flow.runs[0]


def _segments(body: str) -> list[Segment]:
    """Cuts a report up, and stops as soon as it is past a limit."""
    parts: list[Segment] = []
    command_text = 0
    for part in segments(body):
        parts.append(part)
        command_text += len(part.text) if part.part is Part.COMMANDS else 0
        if len(parts) > MAX_SEGMENTS:
            raise InputError(
                f"The report has over {MAX_SEGMENTS} paragraphs and commands. {CUT_IT_DOWN}"
            )
        if command_text > MAX_COMMAND_TEXT:
            raise InputError(f"The report's commands are over 512 KiB in all. {CUT_IT_DOWN}")
    return parts


def _flow(parts: Sequence[Segment], body: str, warn: Warn) -> Flow:
    flow = Flow(body, warn)
    for position, part in enumerate(parts):
        if part.part is Part.COMMANDS:
            flow.read(part.text, position, part.documents)
            if part.rejoined:
                warn("Joined a command's lines, although no backslash continues them.")
    flow.finish()
    return flow
