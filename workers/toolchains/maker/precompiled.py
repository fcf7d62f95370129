"""Chooses the precompiled headers for one build, from what its sources include.

Most of a compiler's time on MLIR goes into headers. Sources that include the same ones share a
precompiled header, and those that share more get another on top of it. A source is only given
headers that it would have included anyway, so it means the same and depends on the same files.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .graph import Unit
from .includes import Includes

# Costs are counted in bytes of header. A compiler reads about a million in a second.
_SYSTEM_HEADER = 20_000
_NOT_YET_GENERATED = 120_000
_WORTH_A_LAYER = 1_200_000
_WORTH_A_WHOLE_ONE = 16_000_000  # GCC's cannot be stacked, and each takes half a gigabyte
_COST_OF_WRITING = 1.3  # for each byte, against compiling it once


@dataclass
class Layer:
    """A precompiled header."""

    number: int
    below: "Layer | None"
    covers: int  # a bit for each header, with those of the layers below
    headers: list[str]  # what to include, on top of those
    above: list["Layer"] = field(default_factory=list)


class Plan:
    """Gives each source a layer. Layers last for the whole build, so later sources can use them."""

    def __init__(self, includes: Includes, *, can_stack: bool) -> None:
        self._includes, self._can_stack = includes, can_stack
        self.layers: list[Layer] = []
        self.chosen: dict[str, Layer] = {}  # by output
        self._grounds: dict[tuple[str, ...], Layer] = {}
        self._costs: list[int] = []  # by bit
        self._bits: dict[str, int] = {}
        self._covered: dict[tuple[str, Sequence[str]], int] = {}

    def add(self, units: Sequence[Unit]) -> None:
        groups: defaultdict[tuple[str, ...], dict[Unit, int]] = defaultdict(dict)
        for unit in units:
            if unit.source.endswith(".cpp"):
                flags = tuple(word for word in unit.arguments if not word.startswith(("-I", "-W")))
                groups[flags][unit] = self._opening(unit.source, unit.include_folders)
        for flags, group in groups.items():
            self._place(self._grounds.setdefault(flags, Layer(-1, None, 0, [])), group)

    def cost(self, unit: Unit) -> int:
        """Estimates what is left to compile of a source, beside its layer."""
        covered = self.chosen[unit.output].covers if unit.output in self.chosen else 0
        left = self._opening(unit.source, unit.include_folders) & ~covered
        return self._cost_of(left) + self._own_cost(unit.source, unit.include_folders)

    def _place(self, layer: Layer, units: dict[Unit, int]) -> None:
        """Moves sources up from a layer, onto those that are above it and onto new ones."""
        above = iter(list(layer.above))
        while units and (upper := next(above, None) or self._best_above(layer, units)):
            fitting = {u: has for u, has in units.items() if has & upper.covers == upper.covers}
            units = {unit: has for unit, has in units.items() if unit not in fitting}
            self._place(upper, fitting)
        if layer.covers:
            self.chosen |= {unit.output: layer for unit in units}

    def _best_above(self, layer: Layer, units: dict[Unit, int]) -> Layer | None:
        """Makes the layer that saves most: all that the users of some one header have in common."""
        common: dict[int, int] = {}
        users: defaultdict[int, int] = defaultdict(int)
        for has in units.values():
            for bit in _bits_of(has & ~layer.covers):
                common[bit] = common.get(bit, has) & has
                users[bit] += 1
        savings = {}
        for covers, count in {common[bit]: users[bit] for bit in common}.items():
            if count > 1:
                added = self._cost_of(covers & ~layer.covers)
                written = added if self._can_stack else 2 * self._cost_of(covers)
                savings[covers] = count * added - _COST_OF_WRITING * written
        best = max(savings, key=savings.__getitem__, default=0)
        if not best or savings[best] < (_WORTH_A_LAYER if self._can_stack else _WORTH_A_WHOLE_ONE):
            return None
        below = layer if layer.covers and self._can_stack else None
        user = next(unit for unit, has in units.items() if has & best == best)
        new = best & ~below.covers if below else best
        upper = Layer(len(self.layers), below, best, self._to_include(user, new))
        self.layers.append(upper)
        layer.above.append(upper)
        return upper

    def _to_include(self, user: Unit, wanted: int) -> list[str]:
        """Lists the outermost of these headers, in the order in which one source comes to them."""
        listed: list[str] = []
        seen: set[str] = set()

        def visit(path: str) -> None:
            for header in self._eligible(path, user.include_folders):
                if header not in seen:
                    seen.add(header)
                    if wanted >> self._bits[header] & 1:
                        listed.append(header)
                    else:
                        visit(header)

        visit(user.source)
        return listed

    def _eligible(self, path: str, folders: Sequence[str]) -> Iterator[str]:
        """Yields the headers that a file opens with. An `.inc` may have no guard, so it ends them."""
        for header in self._includes.opening(path, folders):
            if not (header.startswith("<") or header.endswith(".h")):
                return
            yield header

    def _opening(self, path: str, folders: Sequence[str]) -> int:
        """Returns the headers that a file is sure to include before anything else, as bits."""
        if (path, folders) not in self._covered:
            self._covered[path, folders] = covered = 0  # headers may include each other
            for header in self._eligible(path, folders):
                covered |= self._opening(header, folders) | 1 << self._bit(header, folders)
            self._covered[path, folders] = covered
        return self._covered[path, folders]

    def _bit(self, header: str, folders: Sequence[str]) -> int:
        if header not in self._bits:
            self._bits[header] = len(self._costs)
            self._costs.append(self._own_cost(header, folders))
        return self._bits[header]

    def _own_cost(self, path: str, folders: Sequence[str]) -> int:
        """Counts a file with the generated code that it includes."""
        if path.startswith("<"):
            return _SYSTEM_HEADER
        parts = {part for part in self._includes.direct(path, folders) if part.endswith(".inc")}
        sizes = (os.path.getsize(p) if os.path.isfile(p) else _NOT_YET_GENERATED for p in parts)
        return self._includes.scanned(path).size + sum(sizes)

    def _cost_of(self, headers: int) -> int:
        return sum(self._costs[bit] for bit in _bits_of(headers))


def _bits_of(number: int) -> Iterator[int]:
    while number:
        bit = number.bit_length() - 1
        number ^= 1 << bit
        yield bit
