"""What all structured ops mean: a nest of loops round a body, with a map for each operand."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from operator import getitem

import numpy as np

from workers.mlir.reference.affine_maps import AffineMap
from workers.mlir.reference.dialects.func import as_results
from workers.mlir.reference.memory import Buffer, MemRef, row_major, shape_of
from workers.mlir.reference.node import COPIES_A_STEP, Node
from workers.mlir.reference.order import in_any_order
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import meaning, terminators
from workers.mlir.reference.types import Shaped, Type
from workers.mlir.reference.values import Array, Poison, Value

_INDICES = "linalg indices"  # in the frame: the innermost structured op's current iteration
_MAX_LOOPS = 32  # NumPy's limit
_SETUP_COST = 20  # steps, for each operand

terminators("linalg.yield")


@meaning("linalg.index", "dim")
def _index(op: Node) -> Value:
    return op.machine.frame[_INDICES][op.get("dim")]


def is_indexed(of: Type) -> bool:
    """Says whether an operand has elements to loop over. A vector is handed to the body whole."""
    return isinstance(of, Shaped) and of.kind != "vector"


@dataclass(eq=False)
class _Operand:
    """An operand's elements, and which of them each iteration takes."""

    data: Array  # flat
    addresses: Array  # a dimension for each loop, of size 1 where the loop does not matter
    buffer: Buffer | None = None  # of a memref

    @cached_property
    def touched(self) -> Array:
        return _distinct(self.addresses)


def _distinct(numbers: Array) -> Array:
    ordered = np.sort(numbers, axis=None)
    made: Array = ordered[np.append(True, ordered[1:] != ordered[:-1])[: ordered.size]]
    return made


class Loops:
    """A structured op's function. Its loops are parallel, except for the `reductions`."""

    def __init__(self, op: Node, maps: Sequence[AffineMap], reductions: Collection[int]) -> None:
        if maps[0].dimensions > _MAX_LOOPS:
            raise UnsupportedError(f"has more than {_MAX_LOOPS} loops")
        if any(isinstance(of.element, Shaped) for of in op.operand_types):
            raise UnsupportedError("is not known on elements that have elements of their own")
        op.cost += _SETUP_COST * len(maps)
        self._op, self._maps, self._reductions = op, maps, reductions
        self._plain = [each.plain_dimensions for each in maps]
        [self._block] = op.op.blocks
        self._yielded = [value.name for value in self._block.ops[-1].operands]
        self._inputs = len(maps) - len(self._yielded)
        # Until 22, the body of a `linalg.map` has no argument for its output.
        self._arguments = [value.name for value in self._block.arguments]
        used = {value.name for inner in op.op.inside() for value in inner.operands}
        self._read = [at for at, name in enumerate(self._arguments) if name in used]

    def __call__(self, *values: Value) -> Value:
        shapes = [
            shape_of(value) if is_indexed(of) else ()
            for value, of in zip(values, self._op.operand_types, strict=True)
        ]
        sizes = self._sizes(shapes)
        self._op.machine.spend(prod(sizes) * max(len(values) - 1, 1) // COPIES_A_STEP)
        grids = np.indices(sizes if all(sizes) else [0] * len(sizes), sparse=True)
        operands = [self._operand(at, values[at], shape, grids) for at, shape in enumerate(shapes)]
        self._check_coverage(operands)
        if all(sizes):
            self._run(operands, sizes)
        pairs = list(zip(operands, shapes, strict=True))[self._inputs :]
        return as_results([out.data.reshape(shape) for out, shape in pairs if not out.buffer])

    def _sizes(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        """Returns how often each loop runs, on which the operands must agree."""
        found: dict[int, int] = {}
        for at, (loops, shape) in enumerate(zip(self._plain, shapes, strict=True)):
            for dimension, (loop, size) in enumerate(zip(loops, shape, strict=True)):
                if loop is not None and found.setdefault(loop, size) != size:
                    raise UndefinedError(
                        f"has a loop of {found[loop]} iterations over dimension {dimension}"
                        f" of operand {at}, whose size is {size}"
                    )
        return tuple(found[loop] for loop in range(self._maps[0].dimensions))

    def _operand(
        self, at: int, value: Value, shape: tuple[int, ...], grids: Sequence[Array]
    ) -> _Operand:
        is_empty = any(grid.size == 0 for grid in grids)
        is_memref = isinstance(value, MemRef)
        offset, strides = (value.offset, value.strides) if is_memref else (0, row_major(shape))
        addresses = np.full([0 if is_empty else 1] * len(grids), offset)
        for dimension, indices in enumerate(() if is_empty else self._maps[at](grids)):
            if self._plain[at][dimension] is None:
                _check_range(indices, shape[dimension], f"dimension {dimension} of operand {at}")
            addresses = addresses + indices * strides[dimension]
        addresses = np.asarray(addresses)
        if is_memref:
            return _Operand(value.buffer.data, addresses, value.buffer)
        if is_indexed(self._op.operand_types[at]):
            self._op.spend_on(shape, 0.1 / COPIES_A_STEP)
            return _Operand(value.ravel() if at < self._inputs else value.flatten(), addresses)
        return _Operand(np.fromiter([value], object), addresses)

    def _check_coverage(self, operands: list[_Operand]) -> None:
        """A tensor that the body never reads only gives a shape: what it held need not be kept."""
        for at, out in enumerate(operands):
            is_shape_only = at >= self._inputs and at not in self._read and not out.buffer
            if is_shape_only and out.touched.size < out.data.size:
                self._op.spend_on(out.data.shape, 1 / COPIES_A_STEP)
                if any(type(kept) is not Poison for kept in np.delete(out.data, out.touched)):
                    self._op.machine.leave_open(self._op)

    def _run(self, operands: list[_Operand], sizes: tuple[int, ...]) -> None:
        outputs = operands[self._inputs :]
        for read in (operands[at] for at in self._read):
            if read.buffer:  # the loop itself skips memory's checks, so they are made here
                read.buffer.read(read.touched)
        for out in outputs:
            if out.buffer:
                out.buffer.write(out.touched, out.buffer.read(out.touched))
        if self._overlaps(operands, sizes):
            self._op.machine.leave_open(self._op)
        repeated = [out for out in outputs if out.touched.size < prod(sizes)]
        if len(self._block.ops) == 1 and not repeated:
            self._move(operands)
        else:
            self._loop(operands, sizes, [out for out in repeated if self._is_shared(out, sizes)])

    def _overlaps(self, operands: list[_Operand], sizes: tuple[int, ...]) -> bool:
        """Says whether an output shares memory with an operand, other than plainly in place."""
        for at, out in enumerate(operands[self._inputs :], self._inputs):
            for other_at, other in enumerate(operands[:at]):
                is_input = other_at < self._inputs
                if not out.buffer or other.buffer is not out.buffer:
                    continue
                if is_input and other_at not in self._read:
                    continue
                is_written_once = out.touched.size == prod(sizes)
                if is_input and is_written_once and np.all(out.addresses == other.addresses):
                    continue
                if np.intersect1d(out.touched, other.touched, assume_unique=True).size:
                    return True
        return False

    def _is_shared(self, out: _Operand, sizes: tuple[int, ...]) -> bool:
        """Says whether iterations that differ in a parallel loop write to one element."""
        parallel = [1 if loop in self._reductions else size for loop, size in enumerate(sizes)]
        writers = np.arange(prod(parallel)).reshape(parallel)
        return _distinct(out.addresses * writers.size + writers).size > out.touched.size

    def _move(self, operands: list[_Operand]) -> None:
        """Runs all iterations at once, for a body that does nothing but yield."""
        taken = dict(zip(self._arguments, operands, strict=False))
        moved = [
            taken[name].data[taken[name].addresses]
            if name in taken
            else self._op.machine.frame[name]
            for name in self._yielded
        ]
        for out, values in zip(operands[self._inputs :], moved, strict=True):
            out.data[out.addresses] = values

    def _loop(
        self, operands: list[_Operand], sizes: tuple[int, ...], shared: list[_Operand]
    ) -> None:
        """Runs the body for each iteration, in the loops' natural order."""
        op, machine, [body], inputs = self._op, self._op.machine, self._op.regions, self._inputs
        frame, outer = machine.frame, machine.frame.get(_INDICES)
        machine.spend(prod(sizes))
        sources = [operand.data for operand in operands[: len(self._arguments)]]
        targets = [out.data for out in operands[inputs:]]
        places = zip(
            *(np.broadcast_to(each.addresses, sizes).flat for each in operands), strict=True
        )
        iterations: Iterable[Value] = zip(product(*map(range, sizes)), places, strict=True)
        if any(size > 1 for loop, size in enumerate(sizes) if loop not in self._reductions):
            read, written = (
                [each.buffer for each in part if each.buffer]
                for part in (operands, operands[inputs:])
            )
            iterations = in_any_order(op, iterations, read, written)
        history: list[Value] = []
        with machine.unordered(bool(self._reductions)):
            for frame[_INDICES], addresses in iterations:
                results = body(*map(getitem, sources, addresses))
                for data, address, result in zip(targets, addresses[inputs:], results):  # noqa: B905
                    data[address] = result
                if shared:
                    history += results
        frame[_INDICES] = outer
        if any(self._hangs_on_order(operands, out, sizes, history) for out in shared):
            machine.leave_open(op)

    def _hangs_on_order(
        self, operands: list[_Operand], out: _Operand, sizes: tuple[int, ...], history: list[Value]
    ) -> bool:
        """Iterations may share an element if none reads it, and all write the same to it."""
        at = operands.index(out)
        written = history[at - self._inputs :: len(self._yielded)]
        final = out.data[np.broadcast_to(out.addresses, sizes).ravel()]
        return at in self._read or not all(map(_are_the_same, written, final))


def _are_the_same(a: Value, b: Value) -> bool:
    return a is b or (type(a) is type(b) in (int, float) and repr(a) == repr(b))


def _check_range(indices: Array | int, size: int, where: str) -> None:
    for index in (np.min(indices), np.max(indices)):
        if not 0 <= index < size:
            raise UndefinedError(f"uses index {index} in {where}, whose size is {size}")
