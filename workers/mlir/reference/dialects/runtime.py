"""The runtime libraries' print functions, and `vector.print`."""

import numpy as np

from workers.mlir.reference.memory import MemRef, contents, row_major, shape_of
from workers.mlir.reference.node import Node
from workers.mlir.reference.printout import Printout
from workers.mlir.reference.stops import UnsupportedError
from workers.mlir.reference.table import RUNTIME, Function, meaning
from workers.mlir.reference.types import Integer, Shaped, Type, parse_type
from workers.mlir.reference.values import Array, Complex, Taint, Value, known

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
_SUFFIXES = {
    **{name.upper(): name for name in ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")},
    "Ind": "index",
    "C32": "complex<f32>",
    "C64": "complex<f64>",
}


@meaning("vector.print", "punctuation stringLiteral")
def _print(op: Node, *source: Value) -> None:
    printout = op.machine.printout
    if source and isinstance(source[0], np.ndarray):
        op.spend_on(source[0].shape, 4)
        _vector(printout, np.atleast_1d(source[0]), op.operand_types[0].element)
    elif source:
        _scalar(printout, source[0], op.operand_types[0])
    text = op.get("stringLiteral")
    printout.text(_PUNCTUATION[op.get("punctuation", "newline")] if text is None else text)


def _scalar(printout: Printout, value: Value, of: Type) -> None:
    if isinstance(known(value, "prints"), Complex):
        for mark, part in (("(", value.real), (",", value.imag)):
            printout.text(mark)
            printout.number(known(part, "prints"))
        printout.text(")")
    elif isinstance(of, Integer):
        is_unsigned = of.is_unsigned or of.text in ("index", "i1", "si1")
        printout.text(format(of.unsigned(value) if is_unsigned else value, "d"))  # not an address
    else:
        printout.number(of.float.round(value) if type(value) is float else value)


def _vector(printout: Printout, values: Array, of: Type) -> None:
    for at, part in enumerate(values):
        printout.text(", " if at else "( ")
        (_vector if values.ndim > 1 else _scalar)(printout, part, of)
    printout.text(" )")


def _nested(printout: Printout, values: Value, of: Type, depth: int = 1) -> None:
    if not isinstance(values, np.ndarray):
        if of.text == "i8":  # C++ takes it for a character
            printout.text(chr(known(values, "prints") & 0xFF))
        else:
            _scalar(printout, values, of)
        return
    for at, part in enumerate(values):
        printout.text((", \n" if values.ndim > 1 else ", ") + " " * depth if at else "[")
        _nested(printout, part, of, depth + 1)
    printout.text("]")


def _of_memref(
    element: str, heading: str = "Unranked Memref", *, has_data: bool = True
) -> Function:
    of = parse_type(element)

    def print_memref(op: Node, source: Value) -> None:
        given, printout = op.operand_types[0], op.machine.printout
        if isinstance(given, Shaped) and (
            given.is_ranked == heading.startswith("Unranked")
            or given.element.text.replace("index", "i64").lstrip("su")
            != element.replace("index", "i64")
        ):
            raise UnsupportedError(f"hands {given} to a function that prints another type")
        sizes, is_view = shape_of(source), isinstance(source, MemRef)
        offset, strides = (source.offset, source.strides) if is_view else (0, row_major(sizes))
        printout.text(
            f"{heading} base@ = 0x0 rank = {len(sizes)} offset = {offset}"
            f" sizes = {list(sizes)} strides = {list(strides)}"
        )
        if has_data:
            values = np.atleast_1d(contents(source))
            op.spend_on(values.shape, 4)
            printout.text(" data = \n")
            if not values.size:  # the runtime prints an element that is not there
                values = np.full([size or 1 for size in sizes], 0, object)
            _nested(printout, values, of)
        printout.text("\n")

    return print_memref


def _of_scalar(name: str) -> Function:
    of = parse_type(name)

    def print_scalar(op: Node, value: Value) -> None:
        given = op.operand_types[0]
        if name in ("f16", "bf16") and given.text == "i16":  # as its bits
            value = of.float.from_bits(known(value, "prints"))
        elif given.text.replace("index", "i64").lstrip("su") != name.lstrip("u"):
            raise UnsupportedError(f"hands {given} to a function that prints another type")
        _scalar(op.machine.printout, value, of)

    return print_scalar


def _of_text(text: str) -> Function:
    return lambda op: op.machine.printout.text(text)


def _putchar(op: Node, character: Value) -> list[Value]:
    op.machine.printout.text(chr(known(character, "prints") & 0xFF))
    return [character & 0xFF] * len(op.result_types)


for _suffix, _element in _SUFFIXES.items():
    RUNTIME[f"printMemref{_suffix}"] = _of_memref(_element)
    RUNTIME[f"printMemrefShape{_suffix}"] = _of_memref(_element, has_data=False)
    RUNTIME.update({f"printMemref{n}d{_suffix}": _of_memref(_element, "Memref") for n in range(5)})
RUNTIME.update(
    {f"print{name.upper()}": _of_scalar(name) for name in ["i64", "f16", "bf16", "f32", "f64"]}
)
RUNTIME.update({f"print{name.title()}": _of_text(text) for name, text in _PUNCTUATION.items()})
RUNTIME.update(
    printU64=_of_scalar("ui64"),
    putchar=_putchar,
    printFlops=lambda op, flops: None,  # to standard error
    rtclock=lambda op: [op.poison("reads the clock", Taint.OPEN)],
)
