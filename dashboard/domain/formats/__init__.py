"""The formats of an export, a module each. All can be imported again.

A format is a function from an `Export` to text. It raises `InputError`, saying why, where it
cannot write something true.
"""

from collections.abc import Callable

from dashboard.domain.export import Export
from dashboard.domain.formats.issue import markdown
from dashboard.domain.formats.lit_test import lit
from dashboard.domain.formats.shell_script import script

# Each format's function, and the suffix of its file.
FORMATS: dict[str, tuple[Callable[[Export], str], str]] = {
    "markdown": (markdown, "md"),
    "lit": (lit, "mlir"),
    "script": (script, "sh"),
}
# What a page calls it.
LABELS = {"markdown": "a Markdown issue", "lit": "a lit test", "script": "a shell script"}
