"""How many groups a fuzzer's cases come to, and whether any group mixes two bugs.

python -m benchmarks.groups [CASES]

Each program hides one of six bugs of LLVM 19 among random ops, with random types and shapes.
"""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.cases import TAIL, TOSA
from tests.homes import Home
from tests.support import RUN, main

TOOLCHAIN = "debian:19"


def _scalar_noise(value, of, chance, name):
    """Returns lines that pass a value through ops which lose nothing of it, and their result."""
    lines = []
    for at in range(chance.randrange(4)):
        op = chance.choice(["addi", "subi", "xori"])
        lines += [
            f"%{name}c{at} = arith.constant {chance.randrange(1, 99)} : {of}",
            f"%{name}{at} = arith.{op} {value}, %{name}c{at} : {of}",
        ]
        value = f"%{name}{at}"
    return lines, value


def _called(lines, result, of, argument, given, chance):
    noise, result = _scalar_noise(result, of, chance, "n")
    name, body = f"f{chance.randrange(99)}", "\n".join([*lines, *noise])
    return main(
        f"%x = arith.constant {argument} : {given}\n"
        f"%r = func.call @{name}(%x) : ({given}) -> {of}\nvector.print %r : {of}",
        f"func.func @{name}(%x: {given}) -> {of} {{\n{body}\nreturn {result} : {of}\n}}",
    )


def _shape(chance):
    return "".join(f"{chance.randrange(1, 5)}x" for _ in range(chance.randrange(1, 4)))


def _printed(lines, shape, of, chance):
    """Passes the tensor %v through a few TOSA ops, and prints it."""
    value, whole = "%v", f"tensor<{shape}{of}>"
    for at in range(chance.randrange(3)):
        op = chance.choice(["add", "sub", "bitwise_xor"])
        lines += [
            f"%k{at} = arith.constant dense<{chance.randrange(1, 99)}> : {whole}",
            f"%t{at} = tosa.{op} {value}, %k{at} : ({whole}, {whole}) -> {whole}",
        ]
        value = f"%t{at}"
    printer, unranked = f"@printMemref{of.upper()}", f"tensor<*x{of}>"
    lines += [
        f"%u = tensor.cast {value} : {whole} to {unranked}",
        f"call {printer}(%u) : ({unranked}) -> ()",
    ]
    return main("\n".join(lines), f"func.func private {printer}({unranked})")


def lost_truncation(chance):
    narrow = chance.choice(["i8", "i16", "i32"])
    lines, value = _scalar_noise("%x", "index", chance, "m")
    lines += [
        f"%b = arith.index_castui {value} : index to {narrow}",
        f"%y = arith.index_castui %b : {narrow} to index",
    ]
    argument = 2**40 + chance.randrange(999, 9999)
    return _called(lines, "%y", "index", argument, "index", chance), "", "--canonicalize"


def widened_true(chance):
    shape, of = _shape(chance), chance.choice(["i32", "i64"])
    lines = [
        f'%a = "tosa.const"() {{value = dense<true> : tensor<{shape}i1>}} : () -> tensor<{shape}i1>',
        f"%v = tosa.cast %a : (tensor<{shape}i1>) -> tensor<{shape}{of}>",
    ]
    return _printed(lines, shape, of, chance), TOSA, TOSA.replace("module(", "module(canonicalize,")


def ceiling_of_the_minimum(chance):
    width = chance.choice([16, 32, 64])
    of = f"i{width}"
    lines = [
        f"%d = arith.constant {chance.randrange(3, 20)} : {of}",
        f"%q = arith.ceildivsi %x, %d : {of}",
    ]
    return _called(lines, "%q", of, -(2 ** (width - 1)), of, chance), "", "--arith-expand"


def range_of_the_minimum(chance):
    width = chance.choice([16, 32, 64])
    of = f"i{width}"
    lines = [
        f"%least = arith.constant {-(2 ** (width - 1))} : {of}",
        f"%d = arith.constant {chance.randrange(3, 20)} : {of}",
        f"%q = arith.ceildivsi %least, %d : {of}",
        f"%y = arith.{chance.choice(['addi', 'xori', 'subi'])} %q, %x : {of}",
    ]
    return (
        _called(lines, "%y", of, chance.randrange(99), of, chance),
        "",
        "--int-range-optimizations",
    )


def _counted(chance):
    bounds = (0, 1, chance.randrange(3, 7), chance.randrange(3, 7))
    return [f"%c{at} = arith.constant {bound} : index" for at, bound in enumerate(bounds)]


def coalesced(chance):
    of = chance.choice(["i32", "i64"])
    noise, value = _scalar_noise("%sum", of, chance, "m")
    lines = [
        *_counted(chance),
        f"%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%outer = %x) -> {of} {{",
        f"%s = scf.for %j = %c0 to %c3 step %c1 iter_args(%inner = %outer) -> {of} {{",
        f"%sum = arith.{chance.choice(['addi', 'addi', 'subi'])} %inner, %outer : {of}",
        *noise,
        f"scf.yield {value} : {of}\n}}\nscf.yield %s : {of}\n}}",
    ]
    program = _called(lines, "%r", of, chance.randrange(1, 99), of, chance)
    return program, "", "--affine-loop-coalescing"


def peeled(chance):
    noise, value = _scalar_noise("%sum", "index", chance, "m")
    lines = [
        *_counted(chance),
        "%r = scf.for %i = %c1 to %c2 step %c1 iter_args(%total = %x) -> index {",
        f"%sum = arith.{chance.choice(['addi', 'subi'])} %total, %c2 : index",
        *noise,
        f"scf.yield {value} : index\n}}",
    ]
    program = _called(lines, "%r", "index", chance.randrange(99), "index", chance)
    return program, "", "--scf-for-loop-peeling=peel-front=true"


BUGS = (
    lost_truncation,
    widened_true,
    ceiling_of_the_minimum,
    range_of_the_minimum,
    coalesced,
    peeled,
)


def report(number):
    program, *passes = BUGS[number % len(BUGS)](random.Random(number))
    blocks = "".join(f"```sh\nmlir-opt a.mlir {each} {TAIL} | {RUN}\n```\n\n" for each in passes)
    return f"# Fuzzed program {number}\n\n```mlir\n{program}```\n\n{blocks}"


def measure(count=18):
    with tempfile.TemporaryDirectory() as name:
        home = Home(Path(name))
        bugs = {home.ingest(report(n)): BUGS[n % len(BUGS)].__name__ for n in range(int(count))}
        groups = home.json("groups", "--toolchain", TOOLCHAIN)
    held = [sorted({bugs[case] for case in group["cases"]}) for group in groups]
    for group, names in zip(groups, held, strict=True):
        print(f"{len(group['cases'])} of {' and '.join(names)}: {'; '.join(group['reasons'])}")
    print(
        f"{sum(len(group['cases']) for group in groups)} wrong cases of"
        f" {len({bug for names in held for bug in names})} bugs: {len(groups)} groups,"
        f" of which {sum(len(names) > 1 for names in held)} mix bugs"
    )


if __name__ == "__main__":
    measure(*sys.argv[1:])
