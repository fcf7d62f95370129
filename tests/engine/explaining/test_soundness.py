"""Each rule, just inside its limit and just outside it."""

import pytest

from dashboard.reports.reader import read_report
from tests.support import main, report
from workers.engine.explaining import soundness
from workers.engine.explaining.lab import CaseLab

CONSTANTS = """%zero = arith.constant 0 : index
%one = arith.constant 1 : i32
%least = arith.constant -2147483648 : i32
%t = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
%v = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
%m = memref.get_global @four : memref<4xi32>
"""
FOUR = "memref.global @four : memref<4xi32> = dense<[1, 2, 3, 4]>"
FIRST = "\n%r = tensor.extract %s[%zero] : tensor<{}xi32>"
LANE = "\n%r = vector.extract %s[0] : i32 from vector<2xi32>"

# The op; its operand's type, a sound value and an unsound one; the code, which computes %r from %x.
RULES = [
    ("arith.shrsi", "i32", 31, 32, "%r = arith.shrsi %least, %x : i32"),
    ("index.shl", "index", 63, 64, "%s = index.shl %x, %x\n%r = index.casts %s : index to i32"),
    ("arith.remui", "i32", 1, 0, "%r = arith.remui %one, %x : i32"),
    ("arith.divsi", "i32", -2, -1, "%r = arith.divsi %least, %x : i32"),
    ("arith.subi", "i32", 0, 1, "%r = arith.subi %least, %x overflow<nsw> : i32"),
    ("arith.fptosi", "f32", "2147483520.0", "2147483648.0", "%r = arith.fptosi %x : f32 to i32"),
    ("arith.addf", "f32", "1.0", "0x7FC00000", "%s = arith.addf %x, %x fastmath<nnan> : f32\n%r = arith.bitcast %s : f32 to i32"),
    ("tensor.extract", "index", 3, 4, "%r = tensor.extract %t[%x] : tensor<4xi32>"),
    ("memref.load", "index", 0, -1, "%r = memref.load %m[%x] : memref<4xi32>"),
    ("affine.load", "index", 1, 2, "%r = affine.load %m[%x * 2 + 1] : memref<4xi32>"),
    ("vector.transfer_read", "index", 2, 3, "%s = vector.transfer_read %m[%x], %one {in_bounds = [true]} : memref<4xi32>, vector<2xi32>" + LANE),
    ("vector.extract", "index", 3, 4, "%r = vector.extract %v[%x] : i32 from vector<4xi32>"),
    ("tensor.extract_slice", "index", 1, 2, "%s = tensor.extract_slice %t[%x] [2] [2] : tensor<4xi32> to tensor<2xi32>" + FIRST.format(2)),
    ("tensor.empty", "index", 0, 1, "%e = tensor.empty() : tensor<2xi32>\n%s = tensor.insert %one into %e[%x] : tensor<2xi32>" + FIRST.format(2)),
    ("memref.alloc", "index", 0, 1, "%a = memref.alloc() : memref<2xi32>\nmemref.store %one, %a[%x] : memref<2xi32>\n%r = memref.load %a[%zero] : memref<2xi32>"),
    ("memref.dealloc", "i1", 0, 1, "%a = memref.alloc() : memref<i32>\nmemref.store %one, %a[] : memref<i32>\nscf.if %x {\nmemref.dealloc %a : memref<i32>\n}\n%r = memref.load %a[] : memref<i32>"),
]  # fmt: skip


def checked(bench, body):
    case = read_report(report(main(CONSTANTS + body, FOUR)).encode()).case
    lab = CaseLab(bench, case)
    return soundness.check(lab, lab.module(case.program.encode()), case.pipelines[0].runner)


def using(of, value, code):
    return f"scf.execute_region {{\n%x = arith.constant {value} : {of}\n{code}\nvector.print %r : i32\nscf.yield\n}}\n"


def test_a_program_that_keeps_just_inside_every_rule_is_sound(bench):
    found = checked(bench(), "".join(using(of, sound, code) for _, of, sound, _, code in RULES))
    assert (found.breach, found.doubt, found.not_covered) == ("", "", ())
    assert found.checks >= len(RULES)


@pytest.mark.parametrize(("op", "of", "sound", "unsound", "code"), RULES, ids=[r[0] for r in RULES])
def test_a_breach_names_the_op_and_its_line(bench, op, of, sound, unsound, code):
    found = checked(bench(), using(of, unsound, code))
    assert found.op == op
    assert f"{op} on line " in found.breach


@pytest.mark.parametrize(("amount", "is_in_doubt"), [(31, False), (32, True)])
def test_a_bad_element_of_tosa_that_may_go_unused_leaves_a_doubt(bench, amount, is_in_doubt):
    shift = "%s = tosa.logical_left_shift %t, %x : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>"
    body = using("tensor<4xi32>", f"dense<[0, {amount}, 0, 0]>", shift + FIRST.format(4))
    found = checked(bench(), body)
    assert (found.breach, "shifts an i32 by 32" in found.doubt) == ("", is_in_doubt)


def test_an_op_that_no_rule_covers_is_listed(bench):
    body = "%r = memref.reinterpret_cast %m to offset: [0], sizes: [2], strides: [1] : memref<4xi32> to memref<2xi32>"
    assert checked(bench(), body).not_covered == ("memref.reinterpret_cast",)


def test_poison_that_only_a_dead_branch_prints_is_no_breach(bench):
    body = """%far = arith.constant 40 : i32
    %poison = arith.shli %one, %far : i32
    %no = arith.cmpi eq, %one, %far : i32
    scf.if %no {
      vector.print %poison : i32
    }"""
    found = checked(bench(), body)
    assert (found.breach, found.doubt, len(found.harmless)) == ("", "", 1)
