"""TOSA's constants, shapes, control flow and variables. A shape is an array of its sizes."""

import operator

from workers.mlir.ir import Op
from workers.mlir.reference.dialects.func import as_results
from workers.mlir.reference.dialects.tosa import forms
from workers.mlir.reference.node import Node
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import Function, meaning, terminators
from workers.mlir.reference.types import parse_type
from workers.mlir.reference.values import Array, Value, array

terminators("tosa.yield")


@meaning("tosa.const", "value values")
def _constant(op: Node) -> Value:
    name = "values" if op.op.attribute("values") else "value"
    written, of = parse_type(op.op.attribute(name).rpartition("> : ")[2]).element, op.result
    if written != of.element and written.integer.width != forms.stored(of).integer.width:
        raise UnsupportedError(f"gives elements of {written} as {of}")
    return op.get(name)


@meaning("tosa.const_shape", "value values")
def _constant_shape(op: Node) -> Array:
    sizes = forms.numbers(op.get("values", op.get("value")))
    return array([] if op.result.text == "!tosa.shape<0>" else sizes)


@meaning("tosa.dim", "axis")
def _size(op: Node, values: Array) -> Array:
    return array([values.shape[forms.axis_of(op, values)]])


@meaning("tosa.concat_shape")
def _join_shapes(_: Node, *shapes: Array) -> Array:
    return array([size for shape in shapes for size in shape])


@meaning("tosa.slice_shape")
def _slice_shape(_: Node, shape: Array, *rest: Array) -> Array:
    [start], [size] = map(forms.numbers, rest)
    if not 0 <= start < start + size <= len(shape):
        raise UndefinedError(f"takes {size} sizes at {start}, of {len(shape)}")
    return shape[start : start + size]


@meaning("tosa.assert_equal_shape", "allow_broadcast")
def _assert_equal(op: Node, first: Array, second: Array) -> None:
    for pair in zip(first, second, strict=True):
        if pair[0] != pair[1] and not (op.get("allow_broadcast") and 1 in pair):
            raise UndefinedError("is given shapes that differ")


def _of_sizes(name: str, exact: Function, is_allowed: Function = lambda *_: True) -> None:
    @meaning(f"tosa.{name}_shape")
    def compute(_: Node, *shapes: Array) -> Array:
        operands = list(zip(*shapes, strict=True))
        if not all(is_allowed(*each) and abs(exact(*each)) < 2**63 for each in operands):
            raise UndefinedError("is given sizes outside the range that it requires")
        return array([exact(*each) for each in operands])


def _can_divide(a: int, b: int) -> bool:
    return a >= 0 and b > 0


_of_sizes("add", operator.add)
_of_sizes("sub", operator.sub)
_of_sizes("mul", operator.mul)
_of_sizes("max", max)
_of_sizes("min", min)
_of_sizes("mod", operator.mod, _can_divide)
_of_sizes("div_floor", operator.floordiv, _can_divide)
_of_sizes("div_ceil", lambda a, b: -(-a // b), _can_divide)
_of_sizes("exp2", lambda a: 1 << a, lambda a: 0 <= a < 63)
_of_sizes("log2_floor", lambda a: a.bit_length() - 1, lambda a: a > 0)
_of_sizes("log2_ceil", lambda a: (a - 1).bit_length(), lambda a: a > 0)


@meaning("tosa.cond_if")
def _if(op: Node, condition: Array, *operands: Array) -> Value:
    region = op.regions[0 if condition.item() else 1]
    takes_them = region.blocks and region.blocks[0].arguments  # else it uses the values round it
    return as_results(region(*operands) if takes_them else region())


@meaning("tosa.while_loop")
def _while(op: Node, *operands: Array) -> Value:
    (condition, body), values = op.regions, list(operands)
    while condition(*values)[0].item():
        values = body(*values)
    return as_results(values)


def _name(op: Op) -> str:
    return "tosa.variable " + (op.attribute("sym_name") or op.attribute("name")).strip('"@')


@meaning("tosa.variable", "name sym_name type var_shape initial_value")
def _declare(op: Node) -> None:
    """Its value lasts from one call to the next, so only the first one sets it."""
    initial = op.get("initial_value")
    op.machine.globals.setdefault(_name(op.op), op.unwritten() if initial is None else initial)


@meaning("tosa.variable_write tosa.variable.write", "name")
def _write(op: Node, values: Array) -> None:
    op.machine.globals[_name(op.op)] = values


@meaning("tosa.variable_read tosa.variable.read", "name")
def _read(op: Node) -> Value:
    machine, name = op.machine, _name(op.op)
    if name not in machine.globals:
        for declaration in (each for block in machine.module.blocks for each in block.ops):
            if declaration.name == "tosa.variable" and _name(declaration) == name:
                Node(declaration, machine).function()
    if name not in machine.globals:
        raise UnsupportedError("reads a variable that is not declared")
    return machine.globals[name]
