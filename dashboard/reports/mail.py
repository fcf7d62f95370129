"""Takes a report out of its mail: an .eml file, and the llvm-bugs list's HTML."""

import email
import email.headerregistry
import email.policy
import html
import re
from dataclasses import dataclass, replace
from email.message import EmailMessage
from functools import cache
from itertools import count
from typing import Any

from bs4 import BeautifulSoup

from dashboard.domain.errors import InputError
from dashboard.reports.text import clean, decode, lines_of

MAX_PARTS = 100
MAX_HEADER = 2_000
_HEADERS = re.compile(r"(?:From .*\n)?((?:[\w-]++:.*+\n(?:[ \t].*+\n)*+){2,}+)\n")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_COPIED_TABLE = re.compile(
    r"\s*Issue\s+(?P<issue>\d{1,9})\s+Summary\s++(?P<summary>.++)\n(?s:.{0,500}?)"
    r"^[^\S\n]*+Reporter\s+(?P<reporter>\S+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Letter:
    """A report's body, with what its wrapping says about it."""

    body: str
    title: str = ""
    issue: int | None = None
    reporter: str = ""


def unwrap(data: bytes) -> Letter:
    text = clean(decode(data))
    headers = _HEADERS.match(text)
    if not headers or not re.search(r"^(from|mime-version|content-type):", headers[1], re.I | re.M):
        return _from_list(text)
    try:
        return _from_eml(text)
    except (LookupError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"This looks like a mail, but it is damaged: {error}") from error


def _from_eml(text: str) -> Letter:
    message = _message(text)
    parts = [message.get_body((kind,)) for kind in ("html", "plain")]
    bodies = [clean(decode(part.get_payload(decode=True))) for part in parts if part]  # type: ignore[arg-type]
    # The list's HTML holds the report as filed. Anyone else's HTML is only decoration.
    letters = [_from_list(body) for body in bodies] or [Letter("")]
    letter = letters[0] if letters[0].issue else letters[-1]
    subject = clean(str(message["subject"] or ""))
    number = re.search(r"\[Bug (\d{1,9})\]|\(Issue #(\d{1,9})\)", subject)
    tags = (
        r"(?i)^(?:\s*(?:re:|fwd?:|\[llvm-bugs\]|\[llvm/llvm-project\]|\[Bug \d+\]))*|\(Issue #\d+\)"
    )
    return replace(
        letter,
        title=letter.title or re.sub(tags, "", subject).strip(),
        issue=letter.issue or (int(number[1] or number[2]) if number else None),
        reporter=letter.reporter or clean(str(message["from"] or "")).partition("<")[0].strip(' "'),
    )


def _message(text: str) -> EmailMessage:
    """Parses a mail, within limits: the library takes quadratic time over a long header."""
    registry, made = email.headerregistry.HeaderRegistry(), count()

    @cache
    def header(name: str, value: str) -> Any:
        return registry(name, value[:MAX_HEADER])

    def part(policy: Any) -> EmailMessage:
        if next(made) > MAX_PARTS:
            raise InputError(f"The mail has over {MAX_PARTS} parts.")
        return EmailMessage(policy)

    policy = email.policy.EmailPolicy(header_factory=header, message_factory=part)
    data = "\n".join(lines_of(text)).encode()
    message: EmailMessage = email.message_from_bytes(data, policy=policy)
    return message


def _from_list(text: str) -> Letter:
    if copied := _COPIED_TABLE.match(text):
        return Letter(
            text[copied.end() :], copied["summary"], int(copied["issue"]), copied["reporter"]
        )
    # The list does not escape the body, so an HTML parser would take tensor<4xi32> for a tag.
    head, opened, rest = text.partition("<pre>")
    if not opened or not re.search(r"<th>\s*Issue\s*</th>", head[:20_000]):
        return Letter(text)
    body = rest.rpartition("</pre>")[0] or rest
    fields = {
        " ".join(heading.get_text().split()): " ".join(cell.get_text().split())
        for heading in BeautifulSoup(_escape_strays(head[:20_000]), "html.parser").find_all("th")
        if (cell := heading.find_next("td"))
    }
    number = fields.get("Issue", "")
    return Letter(
        body=clean(_ENTITY.sub(lambda entity: html.unescape(entity[0]), body)).lstrip(),
        title=fields.get("Summary", ""),
        issue=int(number) if re.fullmatch(r"[0-9]{1,9}", number) else None,
        reporter=fields.get("Reporter", ""),
    )


def _escape_strays(head: str) -> str:
    return re.sub(r"<(?!/?(?:table|tbody|tr|th|td|a)[\s>])", "&lt;", head)
