"""What each op demands of its operands. To add a rule, write a function and list its ops."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from workers.mlir.ir import Op, Value, split
from workers.mlir.soundness.probes import INDEX, Code, printable
from workers.mlir.types import Type

DYNAMIC = -(2**63)
BIT = Type("i1")


@dataclass(frozen=True)
class Breach:
    bad: str  # true in each element that breaks the rule
    values: Sequence[str]
    of: Type
    message: str  # with a {} for each value
    is_poison: bool = False  # the op gives poison, which harms only if it is used


class NotCoveredError(Exception):
    """Raised for a rule that does not apply. The rule cannot be checked on these types."""


Rule = Callable[[Op, Code], Iterator[Breach]]


def _shift(op: Op, code: Code) -> Iterator[Breach]:
    amount, of = op.operands[1].name, _elementwise(op.operands[1])
    if of.width > 1:
        bad = code.apply("cmpi uge,", of, amount, code.constant(of.width, of))
        yield Breach(bad, [amount], of, f"shifts an {of.element} by {{}}", is_poison=True)


def _division(op: Op, code: Code) -> Iterator[Breach]:
    divisor, of = op.operands[1].name, _elementwise(op.operands[1])
    bad = code.apply("cmpi eq,", of, divisor, code.constant(0, of))
    yield Breach(bad, [divisor], of, "divides by {}", op.name.startswith("tosa."))


def _signed_division(op: Op, code: Code) -> Iterator[Breach]:
    (dividend, divisor), of = op.operands, _elementwise(op.operands[1])
    if dividend.type != divisor.type:
        raise NotCoveredError
    is_least = code.apply("cmpi eq,", of, dividend.name, code.constant(-(2 ** (of.width - 1)), of))
    negates = code.apply("cmpi eq,", of, divisor.name, code.constant(-1, of))
    bad = code.apply("andi", of.of("i1"), is_least, negates)
    message = "divides {} by {}, which overflows"
    yield Breach(bad, [dividend.name, divisor.name], of, message, op.name.startswith("tosa."))


def _no_wrap(op: Op, code: Code) -> Iterator[Breach]:
    for flag in re.findall("nsw|nuw", op.attribute("overflowFlags")):
        of, result = _elementwise(op.operands[0]), _elementwise(op.results[0])
        if of.element == "index":
            raise NotCoveredError
        wide, widen = of.of(f"i{2 * of.width}"), "extsi" if flag == "nsw" else "extui"
        operands = [code.cast(widen, value.name, of, wide) for value in op.operands]
        exact = (
            code.apply(op.name.removeprefix("arith."), wide, *operands)
            if operands[1:]
            else operands[0]
        )
        kept = code.cast(widen, code.cast("trunci", exact, wide, result), result, wide)
        message = f"is marked {flag}, and overflows on {' and '.join('{}' for _ in operands)}"
        bad = code.apply("cmpi ne,", wide, exact, kept)
        yield Breach(bad, [value.name for value in op.operands], of, message, is_poison=True)


def _fits(op: Op, code: Code) -> Iterator[Breach]:
    of, target = _elementwise(op.operands[0]), _elementwise(op.results[0])
    wide = of.of("f64")
    value = code.cast("extf", op.operands[0].name, of, wide)
    end = 2 ** (target.width - (op.name == "arith.fptosi"))
    # The nearest float below the range, which for an i64 is 2048 away.
    below = -end - max(1, end >> 52) if op.name == "arith.fptosi" else -1
    low = code.apply("cmpf ule,", wide, value, code.constant(f"{below}.0", wide))
    high = code.apply("cmpf uge,", wide, value, code.constant(f"{end}.0", wide))
    bad = code.apply("ori", of.of("i1"), low, high)
    yield Breach(bad, [value], wide, f"converts {{}}, which an {target.element} cannot hold", True)


def _fast_math(op: Op, code: Code) -> Iterator[Breach]:
    flags = op.attribute("fastmath").removeprefix("#arith.fastmath")
    for flag, exponent in (("nnan", None), ("ninf", "0x7FF0000000000000")):
        for value in op.operands if flag in flags or "fast" in flags else ():
            of = _elementwise(value)
            wide = of.of("f64")
            number = code.cast("extf", value.name, of, wide)
            size = code.let(f"math.absf {number} : {wide}")
            limit = code.constant(exponent, wide) if exponent else size
            bad = code.apply("cmpf oeq," if exponent else "cmpf uno,", wide, size, limit)
            yield Breach(
                bad, [number], wide, f"is marked {flag}, and is given {{}}", is_poison=True
            )


def _access(op: Op, code: Code) -> Iterator[Breach]:
    """Checks the bounds of an access to one element, or a vector of them, of a tensor or a memref."""
    at = next(i for i, v in enumerate(op.operands) if v.type.startswith(("tensor<", "memref<")))
    container, indices = op.operands[at], [value.name for value in op.operands[at + 1 :]]
    if op.name.startswith("affine."):
        indices = _applied(op.attribute("map"), indices, code)
    lanes: Sequence[int | None] = ()
    if "vector" in op.name and "vector<" not in container.type:
        lanes = _typed((op.results or op.operands)[0]).sizes
    extents = [*[1] * len(indices), *lanes][len(lanes) :]
    for dimension, (index, extent) in enumerate(zip(indices, extents, strict=True)):
        last = code.apply("addi", INDEX, index, code.constant((extent or 1) - 1, INDEX))
        yield _within(code, container, dimension, index, last)


def _transfer(op: Op, code: Code) -> Iterator[Breach]:
    """Checks a transfer's bounds.

    A dimension may run over only where the op does not promise otherwise.
    """
    is_write = op.name.endswith("write")
    container, vector = op.operands[is_write], _typed((op.operands if is_write else op.results)[0])
    indices = op.operands[is_write + 1 :][: len(_typed(container).sizes)]
    if op.operands[-1].type.endswith("xi1>") and op.operands[-1] is not container:
        raise NotCoveredError  # a mask
    along = split(op.attribute("permutation_map").rpartition("-> (")[2][:-2], ", ")
    promises = re.findall("true|false", op.attribute("in_bounds")) or ["false"] * len(along)
    spans = dict(zip(along, zip(vector.sizes, promises, strict=True), strict=True))
    for dimension, index in enumerate(indices):
        lanes, promise = spans.get(f"d{dimension}", (1, "true"))
        if promise == "true":
            last = code.apply("addi", INDEX, index.name, code.constant((lanes or 1) - 1, INDEX))
            yield _within(code, container, dimension, index.name, last)


def _slice(op: Op, code: Code) -> Iterator[Breach]:
    at = "insert" in op.name
    container, dynamic = op.operands[at], iter(op.operands[at + 1 :])
    offsets, sizes, strides = [
        [
            next(dynamic).name if n == DYNAMIC else code.constant(n, INDEX)
            for n in _numbers(op, f"static_{name}")
        ]
        for name in ("offsets", "sizes", "strides")
    ]
    for dimension, (offset, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
        steps = code.apply("subi", INDEX, size, code.constant(1, INDEX))
        last = code.apply("addi", INDEX, offset, code.apply("muli", INDEX, steps, stride))
        breach = _within(code, container, dimension, offset, last)
        has_any = code.apply("cmpi ne,", INDEX, size, code.constant(0, INDEX))
        yield Breach(
            code.apply("andi", BIT, breach.bad, has_any), breach.values, INDEX, breach.message
        )


def _lane(op: Op, code: Code) -> Iterator[Breach]:
    at = "insert" in op.name
    dynamic = iter(op.operands[at + 1 :])
    places = (
        _numbers(op, "static_position")
        if "element" not in op.name
        else [DYNAMIC] * len(op.operands[at + 1 :])
    )
    for dimension, place in enumerate(places):
        if place == DYNAMIC:
            position = next(dynamic)
            index = code.cast("index_cast", position.name, _typed(position), INDEX)
            breach = _within(code, op.operands[at], dimension, index, index)
            yield Breach(breach.bad, breach.values, INDEX, breach.message, is_poison=True)


def _gather(op: Op, code: Code) -> Iterator[Breach]:
    indices, of, rows = (
        op.operands[1].name,
        _elementwise(op.operands[1]),
        _typed(op.operands[0]).sizes[1],
    )
    if rows is None:
        raise NotCoveredError
    bad = code.apply("cmpi uge,", of, indices, code.constant(rows, of))
    yield Breach(bad, [indices], of, f"uses index {{}} of {rows}", is_poison=True)


def _cast_size(op: Op, code: Code) -> Iterator[Breach]:
    if "*" in op.results[0].type:
        return
    for dimension, size in enumerate(_typed(op.results[0]).sizes):
        if size is not None and _typed(op.operands[0]).sizes[dimension] is None:
            actual = _size(code, op.operands[0], dimension)
            bad = code.apply("cmpi ne,", INDEX, actual, code.constant(size, INDEX))
            yield Breach(bad, [actual], INDEX, f"casts a size of {{}} to {size}")


def _step(op: Op, code: Code) -> Iterator[Breach]:
    step, of = op.operands[2].name, _elementwise(op.operands[2])
    bad = code.apply(
        "cmpi eq," if op.attribute("unsignedCmp") else "cmpi sle,", of, step, code.constant(0, of)
    )
    yield Breach(bad, [step], of, "has a step of {}")


_SIGNED_DIVISIONS = r"arith\.(ceil|floor)?divsi|index\.(ceil|floor)?divs|tosa\.(int_?)?div"
RULES: tuple[tuple[str, Rule], ...] = (
    (r"arith\.sh(li|r[su]i)|index\.sh(l|r[su])|tosa\.\w+_shift", _shift),
    (
        rf"{_SIGNED_DIVISIONS}|arith\.((ceil)?divui|rem[su]i)|index\.((ceil)?divu|rem[su])",
        _division,
    ),
    (_SIGNED_DIVISIONS, _signed_division),
    (r"arith\.(addi|subi|muli|shli|trunci)", _no_wrap),
    (r"arith\.fpto[su]i", _fits),
    (r"arith\.(add|sub|mul|div|rem|neg|cmp|m(ax|in)\w*)f", _fast_math),
    (
        r"memref\.load|(memref|vector)\.store|memref\.\w*atomic_rmw|tensor\.(extract|insert)",
        _access,
    ),
    (r"affine\.(vector_)?(load|store)", _access),
    (r"vector\.transfer_(read|write)", _transfer),
    (r"memref\.subview|tensor\.(extract|insert)_slice", _slice),
    (r"vector\.(extract|insert)(element)?", _lane),
    (r"tosa\.(gather|scatter)", _gather),
    (r"(tensor|memref)\.cast", _cast_size),
    (r"scf\.for", _step),
)
# Their results, or the memory that they give up, hold nothing that a program may read.
UNWRITTEN = r"tensor\.empty|bufferization\.alloc_tensor|memref\.(alloca?|dealloc)|ub\.poison|llvm\.mlir\.(undef|poison)"
# All other ops of these dialects are defined for any operands, or are checked above.
_KNOWN = r"(arith|index|math|complex|func|cf|scf|affine|tosa|linalg|tensor|memref|vector|builtin)\..*|llvm\.mlir\.constant"
_UNCHECKED = (
    r"vector\.(load|masked\w+|gather|scatter|expandload|compressstore|mask|type_cast|scalable.*)"
    r"|memref\.(reinterpret_cast|view|reshape|realloc|assume_alignment|dma_\w+|extract_aligned\w+)"
    r"|tensor\.(gather|scatter|reshape|parallel_insert_slice)|tosa\.(rescale|apply_scale|table|custom)"
    r"|scf\.(parallel|forall)|affine\.(parallel|dma_\w+|\w*linearize_index)|func\.call_indirect"
)


def rules_for(op: Op) -> list[Rule]:
    return [rule for pattern, rule in RULES if re.fullmatch(pattern, op.name)]


def is_covered(op: Op) -> bool:
    return bool(re.fullmatch(f"{_KNOWN}|{UNWRITTEN}", op.name)) and not re.fullmatch(
        _UNCHECKED, op.name
    )


def _typed(value: Value) -> Type:
    if found := Type.parse(value.type):
        return found
    raise NotCoveredError


def _elementwise(value: Value) -> Type:
    found = printable(value.type)
    if found is None or None in found.sizes:
        raise NotCoveredError
    return found


def _numbers(op: Op, attribute: str) -> list[int]:
    return [int(number) for number in re.findall(r"(?<!i)(?<!i6)-?\d+", op.attribute(attribute))]


def _applied(affine_map: str, operands: list[str], code: Code) -> list[str]:
    """Returns one index for each of the map's results."""
    inputs, _, results = affine_map.removeprefix("affine_map<").partition(" -> (")
    dimensions = len(re.findall(r"d\d+", inputs))
    given = f"({', '.join(operands[:dimensions])})[{', '.join(operands[dimensions:])}]"
    return [
        code.let(f"affine.apply affine_map<{inputs} -> ({r})>{given}")
        for r in split(results[:-2], ", ")
    ]


def _size(code: Code, container: Value, dimension: int) -> str:
    if container.type.startswith("vector<"):
        return code.constant(_typed(container).sizes[dimension] or 0, INDEX)
    dialect, at = container.type.partition("<")[0], code.constant(dimension, INDEX)
    return code.let(f"{dialect}.dim {container.name}, {at} : {container.type}")


def _within(code: Code, container: Value, dimension: int, first: str, last: str) -> Breach:
    size = _size(code, container, dimension)
    index = code.apply("maxui", INDEX, first, last)
    message = f"uses index {{}} in dimension {dimension}, whose size is {{}}"
    return Breach(code.apply("cmpi uge,", INDEX, index, size), [index, size], INDEX, message)
