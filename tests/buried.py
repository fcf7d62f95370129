"""A real bug, in LLVM 19 to 22, buried in a program whose every op is live."""

import random

from tests.support import main

OPS = ["addi", "xori", "subi", "muli", "ori"]


def buried_function(ops=110, seed=0):
    """Canonicalization folds a round trip through i8 away, which is wrong above 255."""
    chance, lines, values = random.Random(seed), [], ["%a", "%b"]
    for number in range(ops // 3):
        if number == ops // 6:
            lines += [
                f"%mixed = arith.index_castui {values[-1]} : i64 to index",
                "%wide = arith.addi %mixed, %n : index",
                "%byte = arith.index_castui %wide : index to i8",
                "%back = arith.index_castui %byte : i8 to index",
                "%slot = arith.muli %back, %n : index",
                "%slot64 = arith.index_castui %slot : index to i64",
            ]
            values.append("%slot64")
        lines += [
            f"%c{number} = arith.constant {chance.randrange(301, 9999, 2)} : i64",
            f"%t{number} = arith.{chance.choice(OPS)} {chance.choice(values[:-1])}, %c{number} : i64",
            f"%x{number} = arith.{chance.choice(OPS[:3])} {values[-1]}, %t{number} : i64",
        ]
        values.append(f"%x{number}")
    body = "\n".join(lines)
    return f"func.func @mix(%a: i64, %b: i64, %n: index) -> i64 {{\n{body}\nreturn {values[-1]} : i64\n}}"


def buried(ops=110, seed=0):
    return main(
        """%a = arith.constant 1234 : i64
%b = arith.constant 77 : i64
%n = arith.constant 1001 : index
%r = func.call @mix(%a, %b, %n) : (i64, i64, index) -> i64
vector.print %r : i64""",
        buried_function(ops, seed),
    )
