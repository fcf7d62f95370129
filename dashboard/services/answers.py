"""The JSON that commands print and the API returns. Outside scripts rely on these names."""

from typing import Any

from dashboard.domain.change import IN_VERDICTS
from dashboard.domain.output import readable
from dashboard.models import Bisection, Explanation, Nightly, Verdict

RESULTS = "results__outputs"  # what `verdict` reads, for prefetching


def verdict(found: Verdict) -> dict[str, Any]:
    return {
        "case": found.revision.case_id,
        "toolchain": found.toolchain.spec,
        "verdict": found.kind,
        "reason": found.reason,
        "on_right_value": found.on_right_value,
        "adaptations": found.adaptations,
        "protocol": found.protocol,
        "machine": found.machine,
        "pipelines": [
            {
                "name": side.name,
                "outputs": [{"text": readable(o.data), "count": o.count} for o in row.data.outputs],
            }
            for side, row in zip(found.revision.data.sides, found.results.all(), strict=True)
        ],
    }


def explanation(found: Explanation) -> dict[str, Any]:
    return {
        "first_diverging_pass": found.first_diverging_pass or None,
        "needed_passes": found.needed_passes,
        "cause": found.cause,
        "evidence": found.evidence,
    }


def bisection(found: Bisection) -> dict[str, Any]:
    return {
        "bisection": found.pk,
        "state": found.state,
        "outcome": found.outcome or None,
        "commits": list(found.commits.order_by("position").values_list("hash", flat=True)),
        "confidence": found.confidence,
        "builds": found.builds,
        "caveats": found.caveats,
        "error": found.error or None,
    }


def nightly(found: Nightly) -> dict[str, Any]:
    changes = found.changes.filter(kind__in=IN_VERDICTS).order_by("case")
    rows = changes.values_list("case", "before__kind", "after__kind", "kind")
    return {
        "nightly": found.pk,
        "state": found.state,
        "toolchain": found.asked or (found.toolchain and found.toolchain.spec),
        "changes": [dict(zip(("case", "before", "after", "change"), r, strict=True)) for r in rows],
        "bisections": list(changes.exclude(bisection=None).values_list("bisection", flat=True)),
        "notes": found.notes,
        "error": found.error or None,
    }
