"""The tensor dialect."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

import numpy as np

from workers.mlir.reference.dialects.arith_floats import bits_of, from_bits
from workers.mlir.reference.memory import check_indices
from workers.mlir.reference.node import COPIES_A_STEP, Node
from workers.mlir.reference.order import in_any_order
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import Function, mapped, meaning, prepared, strict, terminators
from workers.mlir.reference.values import Array, Value, array, known

SLICE_ATTRIBUTES = "static_offsets static_sizes static_strides"

terminators("tensor.yield")


def as_result(op: Node, made: Array) -> Array:
    """Returns a tensor, whose sizes must be those that the op's result type states."""
    if not op.result.shaped.admits(made.shape):
        raise UndefinedError(f"gives a tensor of sizes {list(made.shape)} as {op.result}")
    return made


@meaning("tensor.empty")
def _empty(op: Node, *sizes: Value) -> Array:
    return op.filled(op.shape_from(sizes), op.unwritten())


@meaning("tensor.splat")
def _splat(op: Node, value: Value, *sizes: Value) -> Array:
    return op.filled(op.shape_from(sizes), value)


@meaning("tensor.from_elements")
def _from_elements(op: Node, *elements: Value) -> Array:
    return array(elements, op.result.shaped.shape)


@meaning("tensor.generate")
def _generate(op: Node, *sizes: Value) -> Array:
    made = op.filled(op.shape_from(sizes), None)
    _compute(op, made, product(*map(range, made.shape)))
    return made


def _compute(op: Node, made: Array, places: Iterable[tuple[int, ...]]) -> None:
    """Fills some places of a tensor with what the op's body gives for each."""
    for place in in_any_order(op, enumerate(places)):
        [made[place]] = op.regions[0](*place)


@meaning("tensor.cast")
def _cast(op: Node, source: Array) -> Array:
    return as_result(op, source)


@meaning("tensor.bitcast")
def _bitcast(op: Node, source: Array) -> Array:
    old, new = op.operand_types[0].element, op.result.element
    if old != new:
        source = mapped(op, strict(lambda a: from_bits(bits_of(op, a, old), new)), source, cost=4)
    return as_result(op, source)


@meaning("tensor.rank")
def _rank(op: Node, source: Array) -> int:
    return source.ndim


@meaning("tensor.dim")
def _dim(op: Node, source: Array, index: Value) -> int:
    if not 0 <= known(index) < source.ndim:
        raise UndefinedError(f"asks for dimension {index} of a tensor of rank {source.ndim}")
    return int(source.shape[index])


@prepared("tensor.extract")
def _extract(op: Node) -> Function:
    op.cost = 2  # one element, however large the tensor

    def extract(source: Array, *indices: Value) -> Value:
        check_indices(indices, source.shape)
        return source[indices]

    return extract


@meaning("tensor.insert")
def _insert(op: Node, value: Value, destination: Array, *indices: Value) -> Array:
    check_indices(indices, destination.shape)
    made = destination.copy()
    made[indices] = value
    return made


def slice_of(op: Node, shape: Sequence[int], *dynamic: Iterable[Value]) -> tuple[Value, ...]:
    """Returns the NumPy index of an op's slice, given its dynamic offsets, sizes and strides."""
    lists = map(op.mixed, SLICE_ATTRIBUTES.split(), dynamic)
    parts = []
    for at, (whole, offset, size, stride) in enumerate(zip(shape, *lists, strict=True)):
        last = offset + (size - 1) * stride
        if size < 0 or (size and not (0 <= offset < whole and 0 <= last < whole)):
            raise UndefinedError(
                f"takes {size} elements from {offset}, in steps of {stride},"
                f" in dimension {at}, whose size is {whole}"
            )
        if size > 1 and not stride:
            raise UnsupportedError("has a stride of 0")
        end = last + (-1 if stride < 0 else 1)
        parts.append(slice(offset, end if end >= 0 else None, stride or 1) if size else slice(0))
    return (*parts, ...)


def fitted(source: Array, shape: tuple[int, ...]) -> Array:
    """Adds dimensions of size 1 to a tensor, or drops them, to give it the shape of a slice."""
    if [n for n in source.shape if n != 1] != [n for n in shape if n != 1] or (
        source.ndim == len(shape) and source.shape != shape
    ):
        raise UndefinedError(f"has a tensor of sizes {list(source.shape)} for {list(shape)}")
    return source.reshape(shape)


@meaning("tensor.extract_slice", SLICE_ATTRIBUTES)
def _extract_slice(op: Node, *operands: Value) -> Array:
    [source], *dynamic = op.segments(operands)
    part: Array = source[slice_of(op, source.shape, *dynamic)]
    sizes = (n for n, static in zip(part.shape, op.get("static_sizes"), strict=True) if static < 0)
    return part.reshape(op.shape_from(sizes)).copy()  # a view would keep its whole source alive


@meaning("tensor.insert_slice", SLICE_ATTRIBUTES)
def _insert_slice(op: Node, *operands: Value) -> Array:
    [source], [destination], *dynamic = op.segments(operands)
    made: Array = destination.copy()
    part = made[slice_of(op, made.shape, *dynamic)]
    part[...] = fitted(source, part.shape)
    return made


def _reshaped(op: Node, source: Array, shape: Sequence[int]) -> Array:
    if min(shape, default=0) < 0 or prod(shape) != source.size:
        raise UndefinedError(f"reshapes {list(source.shape)} to {list(shape)}")
    op.spend_on(tuple(shape), 0)
    return as_result(op, source.reshape(shape))


@meaning("tensor.reshape")
def _reshape(op: Node, source: Array, shape: Array) -> Array:
    return _reshaped(op, source, list(map(known, shape)))


def _collapsed(op: Node, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[at] for at in group) for group in op.get("reassociation"))


@meaning("tensor.collapse_shape", "reassociation")
def _collapse_shape(op: Node, source: Array) -> Array:
    return _reshaped(op, source, _collapsed(op, source.shape))


@meaning("tensor.expand_shape", "reassociation static_output_shape")
def _expand_shape(op: Node, source: Array, *sizes: Value) -> Array:
    shape = op.mixed("static_output_shape", sizes)
    if _collapsed(op, shape) != source.shape:
        raise UndefinedError(f"expands {list(source.shape)} to {shape}")
    return _reshaped(op, source, shape)


@meaning("tensor.concat", "dim")
def _concat(op: Node, *parts: Array) -> Array:
    at, shapes = op.get("dim"), [list(part.shape) for part in parts]
    if len({(*shape[:at], *shape[at + 1 :]) for shape in shapes}) > 1:
        raise UndefinedError(f"joins tensors of sizes {shapes} along dimension {at}")
    op.spend_on((sum(part.size for part in parts),), 1 / COPIES_A_STEP)
    return as_result(op, np.concatenate(parts, at))


@meaning("tensor.pad", "static_low static_high nofold")
def _pad(op: Node, *operands: Value) -> Array:
    [source], low, high = op.segments(operands)
    low, high = op.mixed("static_low", low), op.mixed("static_high", high)
    if min(low + high, default=0) < 0:
        raise UnsupportedError("pads by a negative amount")
    made = op.filled(list(map(sum, zip(low, source.shape, high, strict=True))), None)
    inside = tuple(slice(start, start + n) for start, n in zip(low, source.shape, strict=True))
    is_padding = np.ones(made.shape, bool)
    made[(*inside, ...)], is_padding[inside] = source, False
    _compute(op, made, (p for p in product(*map(range, made.shape)) if is_padding[p]))
    return as_result(op, made)


def _slices_at(op: Node, whole: Array, indices: Array, dimensions: list[int]) -> list[Value]:
    """Returns the NumPy index of each slice that a gather or a scatter names."""
    op.spend_on(indices.shape, 5)
    rows = [tuple(row) for row in indices.reshape(-1, len(dimensions))]
    for row in rows:
        check_indices(row, [whole.shape[at] for at in dimensions])
    if op.get("unique") and len(set(rows)) < len(rows):
        raise UndefinedError("is marked unique, and is given the same coordinates twice")
    chosen = (dict(zip(dimensions, row, strict=True)) for row in rows)
    return [(*(row.get(at, slice(None)) for at in range(whole.ndim)), ...) for row in chosen]


def _shape_of_slices(whole: Array, indices: Array, dimensions: list[int], rank: int) -> list[int]:
    leading = indices.shape[:-1]
    if rank == len(leading) + whole.ndim:
        return [*leading, *(1 if at in dimensions else n for at, n in enumerate(whole.shape))]
    return [*leading, *(n for at, n in enumerate(whole.shape) if at not in dimensions)]


@meaning("tensor.gather", "gather_dims unique")
def _gather(op: Node, source: Array, indices: Array) -> Array:
    dimensions, rank = op.get("gather_dims"), len(op.result.shaped.sizes)
    made = op.filled(_shape_of_slices(source, indices, dimensions, rank), None)
    places = _slices_at(op, source, indices, dimensions)
    for row, place in zip(made.reshape(len(places), -1) if places else (), places, strict=True):
        row[:] = source[place].ravel()
    return as_result(op, made)


@meaning("tensor.scatter", "scatter_dims unique")
def _scatter(op: Node, source: Array, destination: Array, indices: Array) -> Array:
    dimensions, made = op.get("scatter_dims"), destination.copy()
    if list(source.shape) != (shape := _shape_of_slices(made, indices, dimensions, source.ndim)):
        raise UndefinedError(f"has a tensor of sizes {list(source.shape)} for {shape}")
    places = _slices_at(op, made, indices, dimensions)
    for row, place in zip(source.reshape(len(places), -1) if places else (), places, strict=True):
        made[place] = row.reshape(made[place].shape)
    return made
