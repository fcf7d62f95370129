"""The vector dialect: transfers between vectors and tensors or memrefs."""

from collections.abc import Sequence

import numpy as np

from workers.mlir.reference.dialects.vector_lanes import Lanes, block, outer_shape
from workers.mlir.reference.node import Node
from workers.mlir.reference.stops import UnsupportedError
from workers.mlir.reference.table import Function, prepared
from workers.mlir.reference.types import Type
from workers.mlir.reference.values import Array, Value


class _Transfer:
    """A transfer's slice. Like its mask, that has its dimensions in the order of the base's."""

    def __init__(self, op: Node, base: Type, vector: Type) -> None:
        self._op, self._vector = op, vector.shaped.shape
        outer = outer_shape(base, vector)
        # For each of the vector's dimensions, the base's. None where it is a broadcast.
        mapping = op.get("permutation_map").plain_dimensions
        sizes = dict(zip(mapping, outer, strict=True))
        promises = dict(zip(mapping, op.get("in_bounds", [False] * len(mapping)), strict=True))
        self._along = sorted(at for at in mapping if at is not None)
        self._shape = tuple(sizes[at] for at in self._along)
        self._padded = [at for at in self._along if not promises[at]]
        self._promised = [at for at in range(len(base.shaped.sizes)) if at not in self._padded]
        self._broadcasts = tuple(axis for axis, at in enumerate(mapping) if at is None)
        self._order = [self._along.index(at) for at in mapping if at is not None]
        self._order += range(len(self._along), len(self._vector) - len(self._broadcasts))

    def lanes(self, base: Value, start: Sequence[Value], masks: Sequence[Array]) -> Lanes:
        op = self._op
        lanes = block(op, base, start, self._shape, [*masks, op.machine.mask], self._along)
        lanes.require_inside(self._promised, "must stay in bounds in a dimension where it ")
        outside = lanes.outside(self._padded)
        if outside.any() and any(start[at] < 0 for at in self._padded):
            # The documentation only lets it run out "as the index increases".
            raise UnsupportedError(f"starts at a negative index, in {list(start)}")
        lanes.active &= ~outside
        return lanes

    def as_vector(self, values: Array) -> Array:
        permuted = np.expand_dims(values.transpose(self._order), self._broadcasts)
        return np.broadcast_to(permuted, self._vector) if self._broadcasts else permuted

    def as_slice(self, vector: Array) -> Array:
        return vector.squeeze(self._broadcasts).transpose(np.argsort(self._order).tolist())


@prepared("vector.transfer_read", "permutation_map in_bounds")
def _read(op: Node) -> Function:
    transfer = _Transfer(op, op.operand_types[0], op.result)

    def read(*operands: Value) -> Array:
        [base], start, [padding], masks = op.segments(operands)
        return transfer.as_vector(transfer.lanes(base, start, masks).read(padding))

    return read


@prepared("vector.transfer_write", "permutation_map in_bounds")
def _write(op: Node) -> Function:
    transfer = _Transfer(op, op.operand_types[1], op.operand_types[0])

    def write(*operands: Value) -> Array | None:
        [vector], [base], start, masks = op.segments(operands)
        op.spend_on(vector.shape, 0.25)
        return transfer.lanes(base, start, masks).write(transfer.as_slice(vector))

    return write
