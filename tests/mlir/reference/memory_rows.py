"""What the tables of the memref, affine and bufferization dialects share."""

import re

from tests.mlir.reference.support import each_evaluated, jitted, said
from tests.support import main

OUTSIDE = """
memref.global "private" constant @grid : memref<3x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]>
memref.global "private" @counter : memref<i32> = dense<7>
memref.global "private" @blank : memref<i32> = uninitialized
func.func private @printMemrefI32(memref<*xi32>)
func.func private @hide(%i: index) -> index { return %i : index }
"""
# Every row starts with the indices %c0 to %c5 and %minus, which no folder can see through, the
# i32s %one and %two, the constant %grid, and %m, a copy of that.
_START = "\n".join(
    [
        *(
            f"%k{name} = arith.constant {n} : index\n%{name} = func.call @hide(%k{name}) : (index) -> index"
            for name, n in [*((f"c{n}", n) for n in range(6)), ("minus", -7)]
        ),
        "%one = arith.constant 1 : i32\n%two = arith.constant 2 : i32",
        "%grid = memref.get_global @grid : memref<3x4xi32>\n%m = memref.alloc() : memref<3x4xi32>",
        "memref.copy %grid, %m : memref<3x4xi32> to memref<3x4xi32>\n",
    ]
)
M = "memref<3x4xi32>"


def show(name, of=M):
    """Gives the lines that print a memref of i32."""
    return f"""
    {name}_any = memref.cast {name} : {of} to memref<*xi32>
    func.call @printMemrefI32({name}_any) : (memref<*xi32>) -> ()
    """


def peek(name, indices, of=M, element="i32"):
    """Gives the lines that print one element."""
    loaded = name + re.sub(r"\W", "", f"_at{indices}")
    return f"\n{loaded} = memref.load {name}[{indices}] : {of}\nvector.print {loaded} : {element}\n"


def _short(text):
    return re.sub(r"Unranked Memref .*? data = ", "", text)


def answers_to(bench, rows):
    """Gives what the reference says of each row. An answer that is not the only one starts with "or"."""
    found = each_evaluated(bench, [_START + body for body in rows], OUTSIDE)
    return {
        body: "or " * found[_START + body].is_open + _short(said(found[_START + body]))
        for body in rows
    }


def fits(expected, answer):
    """An output must be equal. Of a reason, a pattern is enough."""
    outcome, _, pattern = expected.partition(": ")
    return (
        answer.startswith(outcome) and re.search(pattern, answer) if pattern else answer == expected
    )


def printed_by_jit(bench, rows):
    """Runs all rows in one process, and gives what each printed."""
    functions = [f"func.func @f{n}() {{\n{_START}{body}\nreturn\n}}" for n, body in enumerate(rows)]
    calls = [f'call @f{n}() : () -> ()\nvector.print str "|"' for n in range(len(rows))]
    output = jitted(bench, main("\n".join(calls), "\n".join([OUTSIDE, *functions]))).decode()
    return dict(
        zip(rows, (_short(" ".join(part.split())) for part in output.split("|")), strict=False)
    )
