"""Distinct reports in mixed dialects. Every fourth misbehaves on LLVM 20, by one of three real bugs."""

import random

from tests.support import RUN, main

TAIL = (
    "--convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf"
    " --convert-vector-to-llvm --convert-math-to-llvm --convert-index-to-llvm --convert-arith-to-llvm"
    " --finalize-memref-to-llvm --convert-func-to-llvm --convert-cf-to-llvm --reconcile-unrealized-casts"
)
TENSORS = "--one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops"
TOSA = f"--pass-pipeline='builtin.module(func.func(tosa-to-linalg))' | mlir-opt --tosa-to-arith {TENSORS}"
PRINTER = "func.func private @printMemrefI32(tensor<*xi32>)"


def _shown(size):
    return f"%any = tensor.cast %r : tensor<{size}xi32> to tensor<*xi32>\ncall @printMemrefI32(%any) : (tensor<*xi32>) -> ()"


def _list(chance, size):
    return [chance.randrange(-99, 99) for _ in range(size)]


def arithmetic(n, chance):
    lines = [f"%v0 = arith.constant {n} : i64"]
    for at in range(1, chance.randrange(5, 25)):
        op = chance.choice(["addi", "muli", "xori", "subi", "maxsi"])
        lines += [
            f"%c{at} = arith.constant {chance.randrange(999)} : i64",
            f"%v{at} = arith.{op} %v{at - 1}, %c{at} : i64",
        ]
    return main("\n".join([*lines, f"vector.print %v{at} : i64"])), "", "--canonicalize"


def loops(n, chance):
    size = chance.randrange(4, 20)
    body = f"""%m = memref.alloc() : memref<{size}xi32>
%k = arith.constant {n} : i32
affine.for %i = 0 to {size} {{
  %square = arith.muli %k, %k : i32
  %j = arith.index_cast %i : index to i32
  %x = arith.addi %j, %square : i32
  affine.store %x, %m[%i] : memref<{size}xi32>
}}
%r = affine.load %m[{size // 2}] : memref<{size}xi32>
vector.print %r : i32"""
    return (
        main(body),
        "",
        chance.choice(["--affine-loop-invariant-code-motion", "--affine-loop-unroll"]),
    )


def vectors(n, chance):
    body = f"""%a = arith.constant dense<{[n, *_list(chance, 7)]}> : vector<8xi32>
%b = arith.muli %a, %a : vector<8xi32>
%c = math.ctpop %b : vector<8xi32>
%r = vector.reduction <add>, %c : vector<8xi32> into i32
vector.print %r : i32"""
    return main(body), "", "--canonicalize"


def tensors(n, chance):
    size = chance.randrange(2, 9)
    of = f"tensor<{size}xi32>"
    body = f"""%a = arith.constant dense<{[n, *_list(chance, size - 1)]}> : {of}
%e = tensor.empty() : {of}
%s = linalg.add ins(%a, %a : {of}, {of}) outs(%e : {of}) -> {of}
%r = linalg.mul ins(%s, %a : {of}, {of}) outs(%e : {of}) -> {of}
{_shown(size)}"""
    return (
        main(body, PRINTER),
        TENSORS,
        f"--linalg-generalize-named-ops --linalg-fuse-elementwise-ops {TENSORS}",
    )


def tosa(n, chance):
    body = f"""%a = arith.constant dense<{n}> : tensor<4xi32>
%b = tosa.add %a, %a : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
%r = tosa.abs %b : (tensor<4xi32>) -> tensor<4xi32>
{_shown(4)}"""
    return main(body, PRINTER), TOSA, TOSA.replace("module(", "module(canonicalize,")


def lost_truncation(n, chance):
    function = "func.func @low(%x: index) -> index {\n%b = arith.index_castui %x : index to i8\n%y = arith.index_castui %b : i8 to index\nreturn %y : index\n}"
    body = f"%x = arith.constant {n + 256} : index\n%r = func.call @low(%x) : (index) -> index\nvector.print %r : index"
    return main(body, function), "", "--canonicalize"


def widened_true(n, chance):
    body = f"""%a = arith.constant dense<{n}> : tensor<3xi32>
%same = tosa.greater_equal %a, %a : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
%r = tosa.cast %same : (tensor<3xi1>) -> tensor<3xi32>
{_shown(3)}"""
    return main(body, PRINTER), TOSA, TOSA.replace("module(", "module(canonicalize,")


def coalesced(n, chance):
    body = f"""%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c3 = arith.constant 3 : index
%first = arith.constant {n + 1} : i64
%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%outer = %first) -> i64 {{
  %s = scf.for %j = %c0 to %c3 step %c1 iter_args(%inner = %outer) -> i64 {{
    %next = arith.addi %inner, %outer : i64
    scf.yield %next : i64
  }}
  scf.yield %s : i64
}}
vector.print %r : i64"""
    return main(body), "", "--affine-loop-coalescing"


def misbehaves(number):
    return number % 4 == 0


def case(number):
    """The program, and its two commands."""
    chance = random.Random(number)
    kinds = (
        [lost_truncation, widened_true, coalesced]
        if misbehaves(number)
        else [arithmetic, loops, vectors, tensors, tosa]
    )
    program, *passes = chance.choice(kinds)(number, chance)
    return program, [f"mlir-opt a.mlir {each} {TAIL} | {RUN}" for each in passes]


def write_reports(folder, count):
    paths = [folder / f"{number}.md" for number in range(1, count + 1)]
    for number, path in enumerate(paths, 1):
        program, commands = case(number)
        blocks = "".join(f"```sh\n{command}\n```\n\n" for command in commands)
        path.write_text(f"# Generated case {number}\n\n```mlir\n{program}```\n\n{blocks}")
    return paths
