"""Traces of a program's values, and where two traces first differ."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from workers.mlir.ir import Block, Op, Value
from workers.mlir.soundness.probes import Code, Probes, Record, overwrite, printable
from workers.mlir.soundness.rounding import are_same, shown, ulps_allowed, ulps_apart
from workers.mlir.types import Type

_PASSES_ON = r"tensor\.(empty|cast|insert|\w+_slice|\w+_shape|concat|pad)|bufferization\..*|scf\..*|affine\.(for|if)|vector\.transfer_write|func\.call|ub\..*"

Chooser = Callable[
    [Op, Op], list[Value]
]  # given an op and its parent, the values to print after it


@dataclass(frozen=True)
class Point:
    """A value, just after an op."""

    op: Op
    value: Value
    of: Type


@dataclass(frozen=True)
class Difference:
    site: int
    point: Point
    ours: tuple[int, ...]  # all that the site ever printed, in each trace
    theirs: tuple[int, ...]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        both = zip(self.ours, self.theirs, strict=False)
        return [(a, b) for a, b in both if not are_same(a, b, self.point.of)]

    @property
    def ulps(self) -> int | None:
        """The most by which any element differs."""
        distances = [ulps_apart(*pair, self.point.of) for pair in self.pairs]
        return (
            None
            if None in distances or len(self.ours) != len(self.theirs)
            else max(filter(None, distances))
        )

    @property
    def is_rounding(self) -> bool:
        return self.ulps is not None and self.ulps <= ulps_allowed(self.point.op, self.point.of)

    def describe(self) -> str:
        if not self.pairs:
            return f"{self.point.op.place} gives {len(self.theirs)} elements in place of {len(self.ours)}"
        of = self.point.of
        ours, theirs = max(self.pairs, key=lambda pair: ulps_apart(pair[0], pair[1], of) or 2**64)
        apart = (
            f", {self.ulps} ULP{'s' * (self.ulps > 1)} apart"
            if self.ulps and self.ulps < 10**4
            else ""
        )
        return (
            f"{self.point.op.place} gives {shown(theirs, of)} in place of {shown(ours, of)}{apart}"
        )


def outermost(op: Op, parent: Op) -> list[Value]:
    """Chooses what each op of a function's own body gives or may write.

    Passes reorder the inside of loops.
    """
    if parent.name != "func.func":
        return printed(op, parent)
    if op.name.endswith((".constant", ".const", ".empty", ".alloc_tensor")):
        return []
    results = [value for value in op.results if not value.type.startswith("memref<")]
    if not op.regions and not re.search(r"call|copy|store|write", op.name):
        return results
    inner = {v for o in op.inside() for v in o.results} | {
        v for o in [op, *op.inside()] for b in o.blocks for v in b.arguments
    }
    used = dict.fromkeys(v for o in [op, *op.inside()] for v in o.operands if v not in inner)
    return results + [value for value in used if value.type.startswith("memref<")]


def printed(op: Op, parent: Op) -> list[Value]:
    """Chooses the least that disturbs the passes: what is printed, cast to be printed, or returned."""
    is_print = op.name == "vector.print" or op.attribute("callee").startswith("@print")
    return op.operands if is_print or op.name in ("tensor.cast", "memref.cast") else []


def computed(op: Op, parent: Op) -> list[Value]:
    """Chooses, at any depth, what ops read or compute, and not what they only pass on."""
    if (
        parent.name.startswith("linalg.")
        or parent.name == "vector.mask"
        or re.fullmatch(_PASSES_ON, op.name)
    ):
        return []
    return [value for value in op.results if not value.type.startswith("memref<")]


def add_trace(
    probes: Probes,
    choose: Chooser,
    first_site: int = 0,
    forced: Mapping[int, Sequence[int]] | None = None,
) -> dict[int, Point]:
    """Adds a probe for each chosen value.

    At the sites in `forced`, the value is first replaced by those words.
    """
    points = {}
    for site, (point, block) in enumerate(list(_points(probes.module, choose)), first_site):
        code, at = Code(), block.ops.index(point.op) + 1
        probes.trace(code, site, point.value, point.of)
        code.insert(block, at)
        if (
            forced
            and forced.get(site)
            and (point.value in point.op.results or point.of.container == "memref")
        ):
            code = Code()
            overwrite(code, point.op, point.value, probes.source_of(forced[site]))
            code.insert(block, at)
        points[site] = point
    return points


def differences(
    points: Mapping[int, Point], ours: Sequence[Record], theirs: Sequence[Record]
) -> list[Difference]:
    """Lists the values that differ, in the order in which they first show in our trace."""
    streams = [_by_site(ours), _by_site(theirs)]
    done = dict.fromkeys(points, 0)
    found: dict[int, None] = {}
    for record in (record for record in ours if record.site in points):
        start, of = done[record.site], points[record.site].of
        done[record.site] += len(record.words)
        other = streams[1].get(record.site, [])[start : done[record.site]]
        if len(other) < len(record.words) or not all(
            are_same(a, b, of) for a, b in zip(record.words, other, strict=True)
        ):
            found[record.site] = None
    found |= {site: None for site in points if len(streams[1].get(site, ())) > done[site]}
    return [
        Difference(s, points[s], tuple(streams[0].get(s, ())), tuple(streams[1].get(s, ())))
        for s in found
    ]


def _points(module: Op, choose: Chooser) -> Iterator[tuple[Point, Block]]:
    for op, block, parent in module.walk():
        if op.name and op is not block.ops[-1] and parent is not module:
            yield from (
                (Point(op, v, of), block) for v in choose(op, parent) if (of := printable(v.type))
            )


def _by_site(records: Sequence[Record]) -> dict[int, list[int]]:
    streams: dict[int, list[int]] = {}
    for record in records:
        streams.setdefault(record.site, []).extend(record.words)
    return streams
