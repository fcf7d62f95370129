"""Rewrites the end of docs/reference.md from the reference's own tables.

python -m docs.list_ops
"""

from collections import defaultdict
from pathlib import Path

from workers.mlir.reference import dialects  # noqa: F401 - it fills the tables
from workers.mlir.reference.table import MEANINGS, RUNTIME

PAGE = Path(__file__).with_name("reference.md")
HEADING = "## What it covers\n"


def rewritten(page: str) -> str:
    """Returns the page with all that follows the heading written afresh."""
    by_dialect = defaultdict(list)
    for name in sorted(MEANINGS):
        dialect, _, op = name.partition(".")
        by_dialect[dialect].append(op)
    lines = [
        page.partition(HEADING)[0] + HEADING,
        f"{len(MEANINGS)} ops, under their names in any release. `python -m docs.list_ops` writes"
        " this section.\n",
        "| Dialect | Ops |",
        "|---|---|",
        *(f"| {dialect} | {_listed(ops)} |" for dialect, ops in by_dialect.items()),
        "\nThese functions need no body, with or without `_mlir_ciface_` before their names:\n",
        _listed(sorted(RUNTIME)),
    ]
    return "\n".join(lines) + "\n"


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
