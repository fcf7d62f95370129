import re

import pytest

from dashboard.domain.pipeline import Runner
from tests.mlir.reference.support import each_evaluated, evaluated, jitted, said
from tests.support import main


def of(op, kind, *operands, result=None, after=""):
    lines = [f"%a{at} = arith.constant {value} : {kind}" for at, value in enumerate(operands)]
    names = ", ".join(f"%a{at}" for at in range(len(operands)))
    target = f" to {result}" if result and "cmp" not in op else ""
    lines += [f"%r = arith.{op} {names} {after} : {kind}{target}"]
    return "\n".join([*lines, f"vector.print %r : {result or kind}"])


TABLE = {
    of("addi", "i8", 127, 1): "-128",
    of(
        "addi", "i8", 127, 1, after="overflow<nsw>"
    ): "undefined: .*nsw, and overflows on 127 and 1.*",
    of("subi", "i8", 0, 1, after="overflow<nuw>"): "undefined: .*nuw.*",
    of("muli", "i200", 2**150, 2**49): str(-(2**199)),
    of("divsi", "i32", -7, 2): "-3",
    of("divsi", "i32", 7, 3, after="exact"): "undefined: .*exact, and divides 7 by 3.*",
    of("divsi", "i8", -128, -1): "undefined: .*overflows. Its operands are -128, -1.",
    of("divui", "i32", 1, 0): r"undefined: arith.divui on line \d+ divides by 0.*",
    of("ceildivsi", "i16", -32768, 300): "-109",
    of("floordivsi", "i32", -7, 2): "-4",
    of("remsi", "i32", -7, 2): "-1",
    of("shrui", "i8", -1, 4): "15",
    of("shrsi", "i8", 3, 1, after="exact"): "undefined: .*exact.*",
    of("shli", "i1", 1, 1): "undefined: .*shifts an i1 by 1.*vector.print on line .* prints it.",
    of("shli", "i32", 1, 40).rpartition("\n")[0]: "",
    of("cmpi ult,", "i8", -1, 1, result="i1"): "0",
    of("cmpi slt,", "i1", 1, 0, result="i1"): "1",
    of("extui", "i1", 1, result="i32"): "1",
    of("index_cast", "i8", -1, result="index"): str(2**64 - 1),
    of("addf", "f16", 2048.0, 1.0): "2048",
    of("divf", "f32", -1.0, 0.0): "-inf",
    of("divf", "f32", 0.0, 0.0, after="fastmath<nnan>"): "undefined: .*nnan, and gives nan.*",
    of("mulf", "f32", "3.0e38", 2.0, after="fastmath<ninf>"): "undefined: .*ninf.*",
    of("minimumf", "f32", 0.0, -0.0): "-0",
    of("maxnumf", "f32", "0x7FC00000", 2.0): "2",
    of("cmpf une,", "f32", "0x7FC00000", 2.0, result="i1"): "1",
    of("truncf", "f64", 1 + 2**-8 + 2**-40, result="bf16"): "1.00781",
    of("truncf", "f32", 1.9999, result="f16", after="toward_zero"): "1.99902",
    of("truncf", "f32", 0.3, result="f8E4M3FN"): "0.3125",
    of("sitofp", "i64", 2**62 + 2**38 + 1, result="f32") + "\n%b = arith.bitcast %r : f32 to i32\n"
    "vector.print %b : i32": f"4.61169e.18 {0x5E800001}",
    of("fptosi", "f32", 128.0, result="i8"): "undefined: .*converts 128, which an i8 cannot hold.*",
    of("bitcast", "f32", "0x7F800001", result="i32"): str(0x7F800001),
    of("addi", "i32", 1, 1, after="{mystery}"): "unsupported: .*does not know, mystery.",
    of("addi", "vector<2xi8>", "dense<[1, 127]>", "dense<1>"): r"\( 2, -128 \)",
}


@pytest.fixture(scope="module")
def answers(bench):
    return each_evaluated(bench(), list(TABLE))


@pytest.mark.parametrize("body", TABLE, ids=range(len(TABLE)))
def test_an_op_means_what_its_documentation_says(answers, body):
    assert re.fullmatch(TABLE[body], said(answers[body]))


def test_it_prints_the_bytes_that_the_runner_does(bench):
    program = """func.func private @printMemrefF32(tensor<*xf32>)
    func.func private @printI64(i64)
    func.func @main() -> f32 {
      %t = arith.constant dense<[[1.5, -0.0], [1.0e10, 0.1]]> : vector<2x2xf32>
      vector.print %t : vector<2x2xf32>
      vector.print str "some \\22text\\22\\n"
      %n = arith.constant -5 : i64
      call @printI64(%n) : (i64) -> ()
      %r = arith.constant 1.2345678 : f32
      return %r : f32
    }"""
    runner = Runner("main", "f32", None, ("mlir_c_runner_utils",))
    assert evaluated(bench(), program, runner).output == jitted(bench(), program, runner)


def test_a_sum_that_may_be_regrouped_permits_other_last_digits_and_no_more(bench):
    body = """%big = arith.constant 1.0e6 : f32
    %small = arith.constant 0.1 : f32
    %sum = arith.addf %big, %small fastmath<reassoc> : f32
    %r = arith.subf %sum, %big fastmath<reassoc> : f32
    vector.print %r : f32"""
    found = evaluated(bench(), main(body))
    assert [found.permits(b"%g\n" % x) for x in (0.125, 0.1, 7)] == [True, True, False]


def test_an_endless_loop_is_too_long(bench):
    assert evaluated(bench(), main("cf.br ^a\n^a:\ncf.br ^a\n^b:")).outcome == "too-long"
