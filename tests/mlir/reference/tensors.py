"""Short ways to write programs on tensors, and to read what they print."""

import re

from tests.mlir.reference.support import said

OUTSIDE = """func.func private @printMemrefI32(tensor<*xi32>)
func.func private @printMemrefF32(tensor<*xf32>)"""
GRID = "%grid = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>"


def spelled(*lines):
    """Joins lines, where `T<2x3>` and `M<2x3>` are a tensor and a memref of i32.

    It defines `%grid`, indices such as `%c2` and `%c-1`, and i32s such as `%i9`.
    """
    text = "\n".join(lines).replace("T<>", "tensor<i32>")
    text = re.sub(r"\bT<([\dx?*]+)>", r"tensor<\1xi32>", text)
    text = re.sub(r"\bM<([\dx?]+)(,[^>]*>)?>", r"memref<\1xi32\2>", text)
    constants = (
        f"%{kind}{number} = arith.constant {number} : {'index' if kind == 'c' else 'i32'}"
        for kind, number in sorted(set(re.findall(r"%([ci])(-?\d+)\b", text)))
    )
    return "\n".join([GRID, *constants, text])


def showing(*lines, of=None):
    """Gives a body that prints `%r`. Its type ends the last line, unless `of` says otherwise."""
    of = of or lines[-1].split()[-1]
    element = "f32" if "f32" in of else "i32"
    return spelled(
        *lines,
        f"%any = tensor.cast %r : {of} to tensor<*x{element}>",
        f"func.call @printMemref{element.upper()}(%any) : (tensor<*x{element}>) -> ()",
    )


def told(evaluation):
    """Gives the printed elements, marked if others may be right too, or else why there are none."""
    return "open: " * evaluation.is_open + re.sub(r"Unranked .*? data = ", "", said(evaluation))


def matches(expected, evaluation):
    """A defined row gives its whole output. Any other gives its outcome and a part of the reason."""
    outcome, _, reason = expected.partition(": ")
    if outcome in ("undefined", "unsupported", "too-long"):
        return evaluation.outcome == outcome and reason in evaluation.reason
    return told(evaluation) == expected


def all_in_turn(bodies):
    """Gives a program that runs each body."""
    functions = [f"func.func @f{at}() {{\n{body}\nreturn\n}}" for at, body in enumerate(bodies)]
    calls = [f"call @f{at}() : () -> ()" for at in range(len(functions))]
    return "\n".join([OUTSIDE, *functions, "func.func @main() {", *calls, "return\n}"])
