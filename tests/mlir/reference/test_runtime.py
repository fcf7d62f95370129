import re

import numpy as np
import pytest

from tests.mlir.reference.support import evaluated, jitted
from tests.support import main

FLOATS = ["1.5", "-0.0", "0.1", "1234.0", "-3.0e-5", "7.0"]
ELEMENTS = {
    "I8": ("i8", ["65", "0", "-56", "10", "93", "48"]),
    **{f"I{n}": (f"i{n}", ["1", "-1", "0", str(-(2 ** (n - 1))), "9", "5"]) for n in (16, 32, 64)},
    "Ind": ("index", ["1", "-1", "0", "3", "9", "5"]),
    **{name.upper(): (name, FLOATS) for name in ("f16", "bf16", "f32", "f64")},
    **{f"C{n}": (f"complex<f{n}>", [f"({x}, -2.5)" for x in FLOATS]) for n in (32, 64)},
}
SHAPES = [(), (1,), (5,), (3, 2), (2, 1, 3), (2, 3, 1, 4)]


class Program:
    def __init__(self):
        self.outside, self.body = {}, []

    def constant(self, suffix, shape, values=None):
        """Adds a global, and gives its value with its type."""
        element, listed = ELEMENTS[suffix]
        literal = str(np.resize(values or listed, shape).tolist()).replace("'", "")
        name, of = f"g{len(self.body)}", f"memref<{''.join(f'{n}x' for n in shape)}{element}>"
        self.outside[name] = f'memref.global "private" @{name} : {of} = dense<{literal}>'
        self.body.append(f"%{name} = memref.get_global @{name} : {of}")
        return f"%{name}", of

    def unranked(self, suffix, shape, values=None):
        name, of = self.constant(suffix, shape, values)
        to = f"memref<*x{ELEMENTS[suffix][0]}>"
        self.body.append(f"{name}_any = memref.cast {name} : {of} to {to}")
        return f"{name}_any", to

    def call(self, name, *operands, counts=False):
        names, types = (", ".join(each) for each in zip(*operands, strict=True))
        signature, result = f"({types}) -> ({'i64' * counts})", f"%r{len(self.body)}"
        self.outside[name] = (
            f"func.func private @{name}{signature} attributes {{llvm.emit_c_interface}}"
        )
        self.body.append(f"{f'{result} = ' * counts}func.call @{name}({names}) : {signature}")
        self.body += [f"vector.print {result} : i64"] * counts


def prints(program):
    for suffix in ELEMENTS:
        for shape in SHAPES:
            program.call(f"printMemref{suffix}", program.unranked(suffix, shape))
        if "16" not in suffix:
            program.call(f"printMemrefShape{suffix}", program.unranked(suffix, (3, 2)))
            program.call(f"printMemref1d{suffix}", program.constant(suffix, (5,)))
    for shape in [(), *SHAPES[3:]]:
        program.call(f"printMemref{len(shape)}dF32", program.constant("F32", shape))
    of = "memref<2x3xvector<4x4xf32>>"
    program.body.append(f"""%vectors = memref.alloc() {{alignment = 64}} : {of}
    %v = arith.constant dense<{np.arange(16.0).reshape(4, 4).tolist()}> : vector<4x4xf32>
    affine.parallel (%i, %j) = (0, 0) to (2, 3) {{ affine.store %v, %vectors[%i, %j] : {of} }}""")
    program.call("printMemrefVector4x4xf32", ("%vectors", of))


def verifies(program):
    for suffix, (_, values) in ELEMENTS.items():
        for shape, other in [((6,), values), ((6,), values[:3]), ((2, 3), values)]:
            operands = program.unranked(suffix, (6,)), program.unranked(suffix, shape, other)
            program.call(f"verifyMemRef{suffix}", *operands, counts=True)
    near = [["1.0", "1.0", "0x7F800000"], ["1.0000005", "1.00001", "0x7F800000"]]
    program.call("verifyMemRefF32", *(program.unranked("F32", (3,), v) for v in near), counts=True)


def sorts(program):
    values = program.constant("I64", (5,))
    program.body.append("%count = arith.constant 4 : index")
    program.call("stdSortI64", ("%count", "index"), values)
    program.call("printMemref1dI64", values)


@pytest.mark.parametrize("spec", ["debian:22", "debian:19"])
def test_each_function_of_the_libraries_gives_the_runners_bytes(bench, spec):
    program = Program()
    for add in (prints, verifies, sorts):
        add(program)
    text = main("\n".join(program.body), "\n".join(program.outside.values()))
    found = evaluated(bench(spec), text)
    assert found.output, found.reason
    expected = re.sub(rb"base@ = \w+", b"base@ = 0x0", jitted(bench(spec), text))
    assert found.output.split(b"\n") == expected.split(b"\n")
