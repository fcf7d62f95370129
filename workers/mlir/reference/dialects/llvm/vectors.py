"""LLVM's ops on vectors, which have one dimension."""

from functools import reduce
from itertools import product

import numpy as np

from workers.mlir.reference.dialects.llvm.scalars import like
from workers.mlir.reference.node import Node
from workers.mlir.reference.stops import UndefinedError
from workers.mlir.reference.table import Function, meaning, prepared
from workers.mlir.reference.values import Array, Poison, Value, array, known

_REDUCTIONS = """add:addi mul:muli and:andi or:ori xor:xori smax:maxsi smin:minsi umax:maxui
umin:minui fadd:addf fmul:mulf fmax:maxnumf fmin:minnumf fmaximum:maximumf fminimum:minimumf"""
_COMBINERS = dict(pair.split(":") for pair in _REDUCTIONS.split())


def _lane(op: Node, vector: Array, position: Value) -> Value:
    if type(position) is Poison:
        return position
    lane = op.operand_types[-1].integer.unsigned(position)
    return lane if lane < len(vector) else op.poison(f"uses lane {position} of {len(vector)}")


@meaning("llvm.extractelement")
def _extract(op: Node, vector: Array, position: Value) -> Value:
    lane = _lane(op, vector, position)
    return lane if type(lane) is Poison else vector[lane]


@meaning("llvm.insertelement")
def _insert(op: Node, vector: Array, value: Value, position: Value) -> Value:
    if type(lane := _lane(op, vector, position)) is Poison:
        return lane
    made = vector.copy()
    made[lane] = value
    return made


@meaning("llvm.shufflevector", "mask")
def _shuffle(op: Node, a: Array, b: Array) -> Value:
    last = array([op.poison("has -1 in its mask")])
    return np.concatenate([a, b, last])[op.get("mask")]


def _combiner(op: Node) -> Function:
    return like(op, f"arith.{_COMBINERS[op.name.rpartition('.')[2]]}", op.result)


@prepared(" ".join(f"llvm.intr.vector.reduce.{name}" for name in _COMBINERS), "fastmathFlags")
def _reduce(op: Node) -> Function:
    combine = _combiner(op)
    op.cost += 4 * op.operand_types[-1].shaped.shape[0]
    return lambda *operands: reduce(combine, [*operands[:-1], *operands[-1]])


@prepared(" ".join(f"llvm.intr.vp.reduce.{name}" for name in _COMBINERS))
def _reduce_masked(op: Node) -> Function:
    combine = _combiner(op)
    op.cost += 4 * op.operand_types[1].shaped.shape[0]

    def run(total: Value, vector: Array, mask: Array, length: Value) -> Value:
        if not 0 <= known(length) <= len(vector):
            raise UndefinedError(f"is told to use {length} lanes of {len(vector)}")
        for value, is_on in zip(vector[:length], mask, strict=False):
            total = is_on if type(is_on) is Poison else combine(total, value) if is_on else total
        return total

    return run


@meaning("llvm.intr.matrix.transpose", "rows columns")
def _transpose(op: Node, matrix: Array) -> Value:
    return matrix.reshape(op.get("columns"), op.get("rows")).T.ravel()  # stored column by column


@prepared("llvm.intr.matrix.multiply", "lhs_rows lhs_columns rhs_columns")
def _multiply(op: Node) -> Function:
    of, inner = op.result.element, op.get("lhs_columns")
    times, plus = (like(op, f"arith.{name}{'if'[of.is_float]}", of) for name in ("mul", "add"))
    op.cost += 4 * inner * op.result.shaped.shape[0]

    def run(a: Array, b: Array) -> Array:
        pairs = product(b.reshape(-1, inner), a.reshape(inner, -1).T)
        with op.machine.unordered():
            return array([reduce(plus, map(times, row, column)) for column, row in pairs])

    return run
