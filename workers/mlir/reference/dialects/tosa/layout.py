"""TOSA's ops that only move elements."""

from collections import Counter
from math import prod

import numpy as np

from workers.mlir.reference.dialects.tosa import forms
from workers.mlir.reference.node import COPIES_A_STEP, Node
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import meaning
from workers.mlir.reference.values import Array, Poison, Value


def _check_kept(op: Node) -> None:
    if op.result.element != op.operand_types[0].element:
        forms.kept_type(op)


@meaning("tosa.identity")
def _identity(op: Node, values: Array) -> Array:
    _check_kept(op)
    return values


@meaning("tosa.concat", "axis")
def _concatenate(op: Node, *parts: Array) -> Array:
    _check_kept(op)
    axis = forms.axis_of(op, parts[0])
    forms.check_shapes(len({(p.shape[:axis], p.shape[axis + 1 :]) for p in parts}) == 1, *parts)
    op.spend_on((sum(part.size for part in parts),), 1 / COPIES_A_STEP)
    return np.concatenate(parts, axis)


@meaning("tosa.pad", "quantization_info")
def _pad(op: Node, values: Array, padding: Array, *constant: Array) -> Array:
    _check_kept(op)
    amounts = forms.numbers(padding)
    if min(amounts, default=0) < 0:
        raise UnsupportedError(f"has negative padding, {amounts}")
    if constant:
        filler = constant[0].item()
    else:
        filler = 0.0 if op.result.is_float else forms.zero_points(op, (), op.operand_types[0])[0]
    axes = list(zip(amounts[::2], values.shape, amounts[1::2], strict=True))
    made = op.filled([sum(axis) for axis in axes], filler)
    made[(*(slice(before, before + size) for before, size, _ in axes), ...)] = values
    return made


@meaning("tosa.reshape", "new_shape")
def _reshape(op: Node, values: Array, *rest: Array) -> Array:
    _check_kept(op)
    [shape] = forms.parameters(op, "new_shape", rest)
    if min(shape, default=0) < -1 or shape.count(-1) > 1:
        raise UnsupportedError(f"has a shape that leaves sizes open, {shape}")
    sizes = [values.size // (-prod(shape) or 1) if size == -1 else size for size in shape]
    if prod(sizes) != values.size:
        raise UndefinedError(f"reshapes {values.size} elements to {shape}")
    return values.reshape(sizes)


@meaning("tosa.reverse", "axis")
def _reverse(op: Node, values: Array) -> Array:
    _check_kept(op)
    return np.flip(values, forms.axis_of(op, values))


@meaning("tosa.slice", "start size")
def _slice(op: Node, values: Array, *rest: Array) -> Value:
    _check_kept(op)
    starts, sizes = forms.parameters(op, "start size", rest)
    if -1 in starts:
        raise UnsupportedError("has a start of -1, which stands for one that is not known")
    cuts = []
    for start, size, whole in zip(starts, sizes, values.shape, strict=True):
        end = whole if size == -1 else start + size
        if not 0 <= start <= end <= whole:
            raise UndefinedError(f"takes {sizes} elements at {starts}, of {list(values.shape)}")
        cuts.append(slice(start, end))
    return values[(*cuts, ...)]


@meaning("tosa.tile", "multiples")
def _tile(op: Node, values: Array, *rest: Array) -> Array:
    _check_kept(op)
    [multiples] = forms.parameters(op, "multiples", rest)
    if min(multiples, default=0) < 0:
        raise UnsupportedError(f"has multiples that leave sizes open, {multiples}")
    shape = tuple(size * times for size, times in zip(values.shape, multiples, strict=True))
    op.spend_on(shape, 1 / COPIES_A_STEP)
    return np.tile(values, multiples)


@meaning("tosa.transpose", "perms")
def _transpose(op: Node, values: Array, *rest: Array) -> Array:
    _check_kept(op)
    [order] = forms.parameters(op, "perms", rest)
    if sorted(order) != list(range(values.ndim)):
        raise UndefinedError(f"has {order}, which is no order of {values.ndim} axes")
    return values.transpose(order)


@meaning("tosa.gather tosa.row_gather")
def _gather(op: Node, values: Array, indices: Array, *row_count: Array) -> Array:
    forms.check_shapes(len(values) == len(indices), values, indices)
    [count], rows = forms.numbers(row_count[0] if row_count else 1), values.shape[1]
    op.spend_on(indices.shape, 2)
    made = op.filled((len(values), indices.shape[1] * count, values.shape[2]), None)
    for (batch, at), row in np.ndenumerate(indices):
        if type(row) is Poison:
            found: Value = row
        elif 0 <= row <= rows - count:
            found = values[batch, row : row + count]
        else:
            found = op.poison(f"reads at index {row}, of {rows} rows")
        made[batch, at * count : (at + 1) * count] = found
    return made


@meaning("tosa.scatter")
def _scatter(op: Node, values: Array, indices: Array, updates: Array) -> Array:
    wanted = (len(values), indices.shape[1], values.shape[2])
    forms.check_shapes(
        len(values) == len(indices) and updates.shape == wanted, values, indices, updates
    )
    op.spend_on(updates.shape, 2)
    made, rows = values.copy(), values.shape[1]
    for batch, line in enumerate(indices.tolist()):
        counts = Counter(line)
        for row, update in zip(line, updates[batch], strict=True):
            if type(row) is Poison or not 0 <= row < rows:  # there is no telling where it lands
                is_poison = type(row) is Poison
                made[...] = (
                    row if is_poison else op.poison(f"writes at index {row}, of {rows} rows")
                )
                return made
            made[batch, row] = update if counts[row] == 1 else op.poison(f"writes row {row} twice")
    return made
