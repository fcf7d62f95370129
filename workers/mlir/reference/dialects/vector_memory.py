"""The vector dialect: loads, stores, gathers and scatters, and `vector.type_cast`."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from workers.mlir.reference.dialects.vector_lanes import FAR, Lanes, block, is_packed, outer_shape
from workers.mlir.reference.dialects.vector_masks import masked_off
from workers.mlir.reference.dialects.vector_shapes import width_of
from workers.mlir.reference.memory import MemRef, row_major
from workers.mlir.reference.node import Node
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import meaning
from workers.mlir.reference.types import Type
from workers.mlir.reference.values import Array, Taint, Value, known

_HINTS = "nontemporal alignment"


def _shape(op: Node, base: Type, vector: Type, *, is_whole: bool = True) -> tuple[int, ...]:
    """Returns the shape of an access, if the reference can vouch for its alignment."""
    alignment = op.get("alignment", 1)
    if alignment > max(width_of(vector) // 8, 1):
        raise UnsupportedError(f"promises an alignment of {alignment}, which cannot be checked")
    return outer_shape(base, vector, is_whole=is_whole)


@meaning("vector.load", _HINTS)
def _load(op: Node, base: Value, *start: Value) -> Array:
    lanes = block(op, base, start, _shape(op, op.operand_types[0], op.result))
    lanes.active &= ~lanes.outside()
    return lanes.read(op.poison("reads out of bounds", Taint.OPEN))


@meaning("vector.store", _HINTS)
def _store(op: Node, vector: Array, base: Value, *start: Value) -> None:
    op.spend_on(vector.shape, 0.25)
    lanes = block(op, base, start, _shape(op, op.operand_types[1], op.operand_types[0]))
    if (outside := lanes.outside()).any():
        raise UnsupportedError(f"writes {lanes.first(outside)}, and what that does is left open")
    lanes.write(vector)


def _is_contiguous(base: Value) -> bool:
    if not isinstance(base, MemRef):
        return True
    steps = zip(base.sizes, base.strides, row_major(base.sizes), strict=True)
    return all(size == 1 or stride == dense for size, stride, dense in steps)


def _leaves_its_row(lanes: Lanes) -> bool:
    """Says whether a lane runs on into another row. Leaving the base altogether is undefined."""
    sizes = lanes.sizes
    if not lanes.outside().any():
        return False
    if len(sizes) < 2 or any(
        abs(indices).max() >= FAR // (prod(sizes) + 1) for indices in lanes.indices
    ):
        lanes.require_inside()
    places = lanes.linear(row_major(sizes))
    if places.min() < 0 or places.max() >= prod(sizes):
        lanes.require_inside()
    return True


def _refusal(lanes: Lanes) -> UnsupportedError:
    return UnsupportedError(f"runs on into another row, at {lanes.first(lanes.outside())}")


def _masked(op: Node, base: Value, start: Sequence[Value], mask: Array) -> Lanes:
    """Returns the lanes of a masked access. One that expands or compresses leaves no gaps."""
    lanes = block(op, base, start, _shape(op, op.operand_types[0], op.operand_types[-1]), [mask])
    if "masked" not in op.name:
        if mask.ndim > 1:
            raise UnsupportedError("is only known in one dimension")
        lanes.indices[-1] = lanes.indices[-1] - np.cumsum(~lanes.active)
    if _leaves_its_row(lanes):
        raise _refusal(lanes)
    return lanes


@meaning("vector.maskedload vector.expandload", _HINTS)
def _masked_load(op: Node, base: Value, *operands: Value) -> Array:
    *start, mask, others = operands
    return _masked(op, base, start, mask).read(others)


@meaning("vector.maskedstore vector.compressstore", _HINTS)
def _masked_store(op: Node, base: Value, *operands: Value) -> None:
    *start, mask, vector = operands
    _masked(op, base, start, mask).write(vector)


def _scattered(op: Node, base: Value, *operands: Value) -> Lanes:
    """Returns the lanes of a gather or a scatter, whose offsets count along the last dimension."""
    *start, offsets, mask = operands
    if any(of.is_array for of in op.operand_types[1:-3]) or len(start) != len(
        op.operand_types[0].shaped.sizes
    ):
        raise UnsupportedError("is only known with one vector of offsets")
    shape = _shape(op, op.operand_types[0], op.operand_types[-1], is_whole=False)
    op.spend_on(shape)
    lanes = block(op, base, start, shape, [mask, op.machine.mask], along=())
    steps = np.zeros(shape, np.int64)
    steps[lanes.active] = [max(-FAR, min(known(step), FAR)) for step in offsets[lanes.active]]
    if op.operand_types[-3].integer.is_unsigned and steps.min() < 0:
        raise UnsupportedError("has an unsigned offset whose top bit is set")
    lanes.indices[-1] = lanes.indices[-1] + steps
    # An offset may reach into other rows, but which element it then means is only agreed
    # where the rows follow each other in memory.
    if _leaves_its_row(lanes) and not _is_contiguous(base):
        raise _refusal(lanes)
    return lanes


@meaning("vector.gather", _HINTS)
def _gather(op: Node, *operands: Value) -> Value:
    return masked_off(op, _scattered(op, *operands[:-1]).read(operands[-1]))


@meaning("vector.scatter", _HINTS)
def _scatter(op: Node, *operands: Value) -> Array | None:
    lanes = _scattered(op, *operands[:-1])
    offsets, counts = np.unique(operands[-3][lanes.active], return_counts=True)
    if (counts > 1).any():
        raise UndefinedError(f"has the offset {offsets[counts.argmax()]} more than once")
    return lanes.write(operands[-1])


@meaning("vector.type_cast")
def _type_cast(op: Node, source: Value) -> MemRef:
    given, made = op.operand_types[0], op.result
    old, new = (of.element.shaped.shape if of.element.is_array else () for of in (given, made))
    if bool(old) != bool(new):  # on one side the rows are vectors, which are packed and padded
        whole = made.shaped.shape + new
        is_padded = whole[-1].bit_count() != 1 and prod(whole[:-1]) > 1
        if is_padded or is_packed(made.element):
            raise UnsupportedError(f"casts {given} to {made}, which may be laid out otherwise")
    offset, rest = divmod(known(source).offset * prod(old), prod(new))
    if rest or not _is_contiguous(source):
        raise UnsupportedError(f"is not known on {given}")
    sizes = made.shaped.shape
    memref: MemRef = source
    return replace(memref, offset=offset, sizes=sizes, strides=row_major(sizes), lanes=new)
