"""Recording reductions."""

import hashlib
import re
from dataclasses import asdict

from dashboard.domain.reproducer import Reproducer
from dashboard.models import Explanation, Reduction


def record(
    explanation: Explanation,
    reproducer: Reproducer,
    ops_before: int,
    ops_after: int,
    is_finished: bool,
) -> Reduction:
    """Stores a reduction, unless an earlier try got further."""
    earlier = Reduction.objects.filter(explanation=explanation).first()
    if earlier and (earlier.ops_after, not earlier.is_finished) < (ops_after, not is_finished):
        return earlier
    nameless = re.sub(r"[%@][\w.$-]+", "%", reproducer.program)
    fields = {
        "structure": asdict(reproducer),
        "digest": hashlib.sha256(nameless.encode()).hexdigest(),
    }
    counts = {"ops_before": ops_before, "ops_after": ops_after, "is_finished": is_finished}
    return Reduction.objects.update_or_create(
        explanation=explanation, defaults={**fields, **counts}
    )[0]
