"""Ways to make a program smaller. None need keep its meaning: each result is tried for real."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from workers.mlir.ir import Block, Op, Value
from workers.mlir.types import Type

Words = Mapping[str, Sequence[int]]  # what each value was seen to be, by its name
MAX_ELEMENTS = 4096
_PURE = (
    r"(arith|index|math|complex|tosa|tensor|ub)\.(?!yield).*|affine\.(apply|min|max|load)|llvm\.mlir\.\w+"
    r"|memref\.(alloca?|load|cast|subview|dim|get_global|\w+_shape)|builtin\.unrealized_conversion_cast"
    r"|(vector|linalg|bufferization)\..*"
)
_CONSTANT = r"arith\.constant|tosa\.const(_shape)?|index\.constant|llvm\.mlir\.constant"
_LITERAL = re.compile(r"(?<=value = )-?[\d.]\S*|(?<=dense<)[^>]*")
_PRINTERS = {name: f"printMemref{name.upper()}" for name in ("i32", "i64", "f32", "f64")}


@dataclass(frozen=True)
class Move:
    """An edit of one op, which may be made to many at once."""

    fits: Callable[[Op], bool]
    edit: Callable[[Op, Op, Block, Words], None]  # the module, the op and its block
    needs_values: bool = False

    def places(self, module: Op) -> list[int]:
        """Lists the ops that fit, the last first, since an op's users must go before it can."""
        fitting = (
            at
            for at, (op, block, parent) in enumerate(module.walk())
            if parent is not module and op is not block.ops[-1] and self.fits(op)
        )
        return sorted(fitting, reverse=True)

    def made(self, module: Op, places: Sequence[int], words: Words) -> Op:
        module = module.copy()
        everything = list(module.walk())
        for op, block, _ in (everything[at] for at in places):
            self.edit(module, op, block, words)
        return module


def op_count(module: Op) -> int:
    return len(module.inside())


def tidied(module: Op, entry: str) -> Op:
    """Returns the module without what nothing uses."""
    while True:
        used = {value.name for op in module.inside() for value in op.operands}
        text = "\n".join(op.head + op.tail for op in module.inside())
        used |= {*re.findall(r"%v\d+\b", text), *re.findall(r"@([\w.$]+)", text), entry}
        dead = [
            (op, block)
            for op, block, parent in module.walk()
            if (parent is module and op.symbol and op.symbol not in used)
            or (op.results and _is_pure(op) and not any(value.name in used for value in op.results))
        ]
        if not dead:
            return module
        for op, block in dead:
            block.ops.remove(op)


def showing(module: Op, value: Value) -> Op | None:
    """Returns the program with this value printed, and nothing else."""
    of, module = Type.parse(value.type), module.copy()
    place = next(((op, block) for op, block, _ in module.walk() if value in op.results), None)
    if of is None or place is None or (of.container == "tensor" and of.element not in _PRINTERS):
        return None
    text = f"vector.print {value.name} : {of}"
    if of.container == "tensor":
        printer, unranked = _PRINTERS[of.element], f"tensor<*x{of.element}>"
        text = f"%shown = tensor.cast {value.name} : {of} to {unranked}\nfunc.call @{printer}(%shown) : ({unranked}) -> ()"
        if all(op.symbol != printer for op in module.blocks[0].ops):
            module.blocks[0].ops.insert(0, Op("", head=f"func.func private @{printer}({unranked})"))
    place[1].ops.insert(place[1].ops.index(place[0]) + 1, Op("", head=text))
    for op, block, _ in module.walk():
        if op.name == "vector.print" or op.attribute("callee").startswith("@print"):
            block.ops.remove(op)
    return module


def without_unused_arguments(module: Op) -> Op:
    module = module.copy()
    used = {value for op in module.inside() for value in op.operands}
    for function in (op for op in module.blocks[0].ops if op.name == "func.func" and op.blocks):
        arguments = function.blocks[0].arguments
        kept = [at for at, argument in enumerate(arguments) if argument in used]
        old = function.attribute("function_type")
        taken = f"({', '.join(argument.type for argument in arguments)})"
        arguments[:] = [arguments[at] for at in kept]
        new = f"({', '.join(argument.type for argument in arguments)}){old.removeprefix(taken)}"
        function.head = function.head.replace(old, new)
        for call in (
            op for op in module.inside() if op.attribute("callee") == f"@{function.symbol}"
        ):
            call.operands = [call.operands[at] for at in kept]
    return module


def smaller_shapes(text: str) -> Iterator[str]:
    """Yields the program with one size made smaller wherever it occurs, in shapes and in loops'
    bounds alike.
    """
    as_size = r"(?<=[<x]){0}(?=x)|(?<=value = ){0}(?= : index)|(?<=-> \(){0}(?=\)>)"
    splats = re.sub(r"dense<\[+([^,\[\]]+)[^>]*>(?! : tensor<\d+xindex)", r"dense<\1>", text)
    for size in sorted(
        {int(found) for found in re.findall(as_size.format(r"\d+"), text)}, reverse=True
    ):
        for smaller in sorted(n for n in {1, 2, size // 2} if 0 < n < size):
            yield from dict.fromkeys(
                re.sub(as_size.format(size), str(smaller), t) for t in (text, splats)
            )


def _is_pure(op: Op) -> bool:
    if op.name.startswith(("scf.", "affine.for", "affine.if")):
        return all(
            inner.name.endswith(("yield", "condition")) or (inner.results and _is_pure(inner))
            for inner in op.inside()
        )
    return bool(re.fullmatch(_PURE, op.name))


def _is_computed(op: Op) -> bool:
    return (
        bool(op.results)
        and not re.fullmatch(_CONSTANT, op.name)
        and all(map(_constant_type, op.results))
    )


def _replace_uses(module: Op, new: Mapping[Value, Value]) -> None:
    for op in module.inside():
        op.operands = [new.get(value, value) for value in op.operands]


def _drop(module: Op, op: Op, block: Block, words: Words) -> None:
    block.ops.remove(op)


def _alike(op: Op, result: Value) -> list[Value]:
    return [operand for operand in op.operands if operand.type == result.type]


def _bypass(which: int) -> Move:
    """Makes the move that gives an op's users one of its operands in its place."""

    def edit(module: Op, op: Op, block: Block, words: Words) -> None:
        _replace_uses(module, {result: _alike(op, result)[which] for result in op.results})
        block.ops.remove(op)

    return Move(
        lambda op: bool(op.results) and all(len(_alike(op, r)) > abs(which) for r in op.results),
        edit,
    )


def _constant_type(value: Value) -> Type | None:
    of = Type.parse(value.type)
    return of if of and of.container != "memref" and all(of.sizes) and not of.layout else None


def _constant(value: Value, words: Sequence[int]) -> Op:
    of = _constant_type(value)
    assert of

    def literal(word: int) -> str:
        return f"0x{word % 2**of.width:X}" if of.is_float else str(word)

    def nested(part: Sequence[int], sizes: Sequence[int | None]) -> str:
        if not sizes:
            return literal(part[0])
        step = len(part) // (sizes[0] or 1)
        return f"[{', '.join(nested(part[at : at + step], sizes[1:]) for at in range(0, len(part), step))}]"

    size = prod(size or 0 for size in of.sizes)
    words = words[:size] or [0]
    is_listed = len(set(words)) > 1 and len(words) == size <= MAX_ELEMENTS
    text = nested(words, of.sizes) if is_listed else literal(words[0])
    text = f"dense<{text}>" if of.container else text
    return Op("arith.constant", [value], head=f" {{value = {text} : {of}}}")


def _freeze(module: Op, op: Op, block: Block, words: Words) -> None:
    """Replaces an op by a constant, with the value that it had when the program ran."""
    at = block.ops.index(op)
    block.ops[at : at + 1] = [_constant(value, words.get(value.name, ())) for value in op.results]


def _unwrap(module: Op, op: Op, block: Block, words: Words) -> None:
    """Replaces a loop or a branch by its body, run once."""
    body = op.blocks[0]
    carried = op.operands[len(op.operands) - len(op.results) :] if body.arguments else []
    counter = [
        _constant(argument, ()) for argument in body.arguments[:1] if op.name == "affine.for"
    ]
    start = body.arguments[:1] if counter else op.operands[: bool(body.arguments)]
    at = block.ops.index(op)
    block.ops[at : at + 1] = [*counter, *body.ops[:-1]]
    arguments = dict(zip(body.arguments, [*start, *carried], strict=True))
    yielded = [arguments.get(value, value) for value in body.ops[-1].operands]
    _replace_uses(module, arguments | dict(zip(op.results, yielded, strict=True)))


def _is_intricate(op: Op) -> bool:
    found = _LITERAL.search(op.head) if op.name in ("arith.constant", "tosa.const") else None
    return bool(found and not re.fullmatch(r"[01](\.0+e\+00)?|true|false", found[0]))


def _simplify(module: Op, op: Op, block: Block, words: Words) -> None:
    of = Type.parse(op.results[0].type)
    op.head = _LITERAL.sub("1.0" if of and of.is_float else "1", op.head, count=1)


MOVES = (
    Move(lambda op: not op.results, _drop),
    Move(_is_computed, _freeze, needs_values=True),
    _bypass(0),
    _bypass(-1),
    Move(lambda op: op.name in ("scf.for", "affine.for", "scf.if", "affine.if"), _unwrap),
)
SIMPLER_CONSTANTS = Move(_is_intricate, _simplify)
