import pytest

from tests.mlir.reference.memory_rows import M, answers_to, fits, peek, printed_by_jit

T = "tensor<3x4xi32>"
TENSOR = f"%t = bufferization.to_tensor %m restrict : {M} to {T}\n"
WRITABLE = TENSOR.replace("restrict", "restrict writable")
INSERT = f"%u = tensor.insert %one into %t[%c1, %c1] : {T}\n"
CLONE = f"%copy = bufferization.clone %m : {M} to {M}\n"
FREE = f"memref.dealloc %m : {M}\n"
CORNER, MIDDLE = "%c0, %c1", "%c1, %c1"


def extract(name="%t", indices=MIDDLE):
    return f"%x = tensor.extract {name}[{indices}] : {T}\nvector.print %x : i32\n"


def store(name):
    return f"memref.store %two, {name}[{MIDDLE}] : {M}\n"


def buffer(flag=""):
    return (
        f"%k = arith.constant dense<3> : {T}\n%b = bufferization.to_buffer %k {flag} : {T} to {M}\n"
    )


def dealloc(retained):
    return f"""%yes = arith.constant true
    %no = arith.constant false
    %r = bufferization.dealloc (%m, %m, %grid : {M}, {M}, {M}) if (%yes, %yes, %no) retain ({retained} : {M})
    vector.print %r : i1"""


RUNNABLE = {
    TENSOR + extract(): "5",
    TENSOR + INSERT + extract("%u") + peek("%m", MIDDLE): "1 5",
    TENSOR + store("%m") + extract(indices=CORNER): "1",
    WRITABLE + extract() + peek("%m", MIDDLE): "5 5",
    WRITABLE
    + INSERT
    + f"bufferization.materialize_in_destination %u in writable %m : ({T}, {M}) -> ()"
    + peek("%m", MIDDLE)
    + peek("%m", "%c2, %c2"): "1 10",
    TENSOR + f"%a = bufferization.alloc_tensor() copy(%t) : {T}\n" + extract("%a"): "5",
    buffer("read_only") + peek("%b", MIDDLE): "3",
    CLONE + FREE + store("%copy") + peek("%copy", CORNER): "1",
    CLONE + store("%copy") + peek("%copy", MIDDLE) + peek("%m", CORNER): "2 1",
}
TABLE = {
    **RUNNABLE,
    TENSOR + store("%m") + extract(): "unsupported: changed or freed afterwards",
    TENSOR + FREE + extract(): "unsupported: changed or freed afterwards",
    WRITABLE + INSERT + peek("%m", MIDDLE): "unsupported: lets tensor ops write",
    CLONE + store("%m") + peek("%copy", MIDDLE): "undefined: clone .* changed afterwards",
    CLONE + store("%copy") + peek("%m", MIDDLE): "undefined: clone .* changed afterwards",
    buffer() + store("%b") + extract("%k"): "or 3",
    buffer("read_only") + store("%b"): "undefined: read_only",
    f"%t = bufferization.alloc_tensor() : {T}\n" + extract(): "undefined: never written",
    f"""%t = bufferization.alloc_tensor(%c2) : tensor<?x4xi32>
    bufferization.materialize_in_destination %t in writable %m : (tensor<?x4xi32>, {M}) -> ()""": "undefined: copies from sizes",
    dealloc("%m") + peek("%m", MIDDLE): "1 5",
    dealloc("%grid"): "0",
    dealloc("%grid") + peek("%m", MIDDLE): "undefined: has freed",
}


def as_in_19(body):
    for new, old in [(f"{M} to {T}", M), (f"{T} to {M}", M), ("to_buffer", "to_memref")]:
        body = body.replace(new, old)
    return body


@pytest.mark.parametrize(("spec", "spelt"), [("debian:22", str), ("debian:19", as_in_19)])
def test_each_op_means_what_its_documentation_says(bench, spec, spelt):
    table = {spelt(body): expected for body, expected in TABLE.items()}
    answers = answers_to(bench(spec), table)
    assert {body: answer for body, answer in answers.items() if not fits(table[body], answer)} == {}


def test_the_jit_prints_the_same(bench):
    assert printed_by_jit(bench(), RUNNABLE) == RUNNABLE
