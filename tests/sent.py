"""Programs for the tests of what is sent upstream."""

from tests.support import main

AFFECTED, FIXED = "debian:19", "debian:22"
FOLDING = "scf-for-loop-range-folding"
# Before LLVM 20, range folding scales a loop's end and its step, but not its start.
SCALED = """func.func @total(%n: index, %unused: i32) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %sum = scf.for %i = %c1 to %n step %c1 iter_args(%so_far = %c0) -> index {
    %thrice = arith.muli %i, %c3 : index
    %more = arith.addi %so_far, %thrice : index
    scf.yield %more : index
  }
  %twice = arith.addi %sum, %sum : index
  return %twice : index
}
"""
# The same bug, in a loop that only lower-affine makes into one that the pass looks at.
AFFINE = """func.func @total(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %sum = affine.for %i = 1 to %n iter_args(%so_far = %c0) -> index {
    %thrice = arith.muli %i, %c3 : index
    %more = arith.addi %so_far, %thrice : index
    affine.yield %more : index
  }
  return %sum : index
}
"""
AFFINE_WITH_MAIN = main(
    """%n = arith.constant 4 : index
%r = func.call @total(%n) : (index) -> index
vector.print %r : index""",
    AFFINE,
)


def function_report(program, passes):
    return f"# A function\n\n```mlir\n{program}\n```\n\n```sh\nmlir-opt a.mlir {passes}\n```\n"
