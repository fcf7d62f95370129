"""The func, cf and ub dialects."""

from workers.mlir.reference.node import Node
from workers.mlir.reference.stops import UndefinedError, UnsupportedError
from workers.mlir.reference.table import meaning, terminators
from workers.mlir.reference.values import Value, known

_Branch = tuple[int, list[Value]]  # which successor, and its arguments
_OF_CALLS = "arg_attrs res_attrs no_inline"

terminators("func.return")


def as_results(values: list[Value]) -> Value:
    """Returns what a region or a call gave, as an op's function must give it."""
    return values[0] if len(values) == 1 else values


@meaning("func.call", f"callee {_OF_CALLS}")
def _call(op: Node, *arguments: Value) -> Value:
    return as_results(op.machine.call(op.get("callee"), arguments, op))


@meaning("func.constant", "value")
def _function(op: Node) -> Value:
    return op.get("value")


@meaning("func.call_indirect", _OF_CALLS)
def _call_indirect(op: Node, callee: Value, *arguments: Value) -> Value:
    return as_results(op.machine.call(known(callee, "calls"), arguments, op))


@meaning("cf.br")
def _branch(op: Node, *arguments: Value) -> _Branch:
    return 0, list(arguments)


@meaning("cf.cond_br", "branch_weights")
def _branch_if(op: Node, *operands: Value) -> _Branch:
    [condition], then, otherwise = op.segments(operands)
    return (0, then) if condition else (1, otherwise)


@meaning("cf.switch", "case_values case_operand_segments")
def _switch(op: Node, *operands: Value) -> _Branch:
    [flag], default, rest = op.segments(operands)
    cases, counts = list(op.get("case_values", [])), op.get("case_operand_segments")
    if known(flag, "branches on") not in cases:
        return 0, default
    at = cases.index(flag)
    return at + 1, rest[sum(counts[:at]) :][: counts[at]]


@meaning("cf.assert", "msg")
def _assert(op: Node, condition: Value) -> None:
    if not condition:
        raise UnsupportedError(f"fails, and so aborts the program: “{op.get('msg')[:200]}”")


@meaning("ub.poison", "value")
def _poison(op: Node) -> Value:
    return op.poison("is asked for no value")


@meaning("ub.unreachable")
def _unreachable(op: Node) -> None:
    raise UndefinedError("is reached")
