import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.mlir.adaptation.program import PROGRAM_RULES
from workers.mlir.adaptation.source import Source, split

RULES = {rule.name: rule for rule in PROGRAM_RULES}


def test_splitting_respects_brackets_strings_and_arrows():
    assert split('a<1, 2>, "x, >", (i, j) -> (j), [b]') == [
        "a<1, 2>",
        '"x, >"',
        "(i, j) -> (j)",
        "[b]",
    ]


def test_an_op_is_read_across_lines_and_comments():
    text = '%r = "tosa.x"(%a, // first\n %b#1) <{k = array<i64: 1, 2>}>\n {u, s = "}"}\n : (i1, i2)\n -> i3 loc("f")\nreturn'
    [op] = Source(text).ops(re.compile("tosa.x"))
    assert (op.operands, op.operand_types, op.result_type) == (["%a", "%b#1"], ["i1", "i2"], "i3")
    assert op.attributes == {"k": "array<i64: 1, 2>", "u": "", "s": '"}"'}
    assert text[op.end :] == ' loc("f")\nreturn'


def test_comments_and_strings_are_left_alone():
    text = '// %a = tosa.div %x, %x\n%s = x.y "%b = tosa.div"\n'
    assert RULES["tosa.div-to-tosa.int_div"].apply(text) == text


ZERO = '%z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>\n'
NEGATE = (
    "%r = tosa.negate %x, %z, %z : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi8>\n"
)


@pytest.mark.parametrize(
    ("text", "rewritten", "keeps_constant"),
    [
        (f"func.func @f() {{\n{ZERO}{NEGATE}}}", True, False),
        (f"func.func @f() {{\n{ZERO}{NEGATE}return %z : tensor<1xi8>\n}}", True, True),
        (
            f"func.func @f() {{\n{ZERO}}}\nfunc.func @g(%z: tensor<1xi8>) {{\n{NEGATE}}}",
            False,
            True,
        ),
    ],
)
def test_a_constant_counts_only_in_its_scope_and_goes_only_if_unused(
    text, rewritten, keeps_constant
):
    after = RULES["tosa-without-zero-points"].apply(text)
    assert ("tosa.negate %x :" in after, ZERO in after) == (rewritten, keeps_constant)


SCRAPS = [
    ZERO,
    NEGATE,
    *'(){}<>[],:\n"',
    " -> ",
    "%a = ",
    "%z",
    "tosa.pad ",
    "tosa.rescale ",
    "tosa.clamp ",
    "tosa.mul ",
    "vector.extract ",
    "tosa.conv2d ",
    "shift = 1",
]


@given(st.lists(st.sampled_from(SCRAPS)).map("".join))
def test_no_rule_fails_on_broken_text_or_touches_what_is_not_an_op(text):
    for rule in PROGRAM_RULES:
        assert rule.apply(f"// head\n{text}").startswith("// head\n")
