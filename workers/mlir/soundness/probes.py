"""Makes a program print any of its values, bit for bit.

The program gets only calls to functions that it declares, which no pass can look into. Their
bodies are lowered apart, and linked in just before the run.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import prod

from workers.mlir.ir import Block, Op, Value
from workers.mlir.types import Type

PREFIX = "wrongcode_"
I64, INDEX = Type("i64"), Type("index")
MAX_LANES = 4096
# Stand-ins that are replaced in the linked IR, so that one lowering serves every run.
_PATTERN, _ONLY_SITE = "7777000000001", "7777000000002"
_RECORD = re.compile(rb"\x02\x17((?:[a-p]{16})+)\n")
_HEX = bytes.maketrans(b"abcdefghijklmnop", b"0123456789abcdef")

_RUNTIME = f"""
func.func private @putchar_unlocked(i32) -> i32
func.func @{PREFIX}byte(%byte: i64) {{
  %narrow = arith.trunci %byte : i64 to i32
  %ignored = func.call @putchar_unlocked(%narrow) : (i32) -> i32
  return
}}
func.func @{PREFIX}word(%word: i64) {{
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %bits = arith.constant 64 : index
  %top = arith.constant 60 : i64
  %a = arith.constant 97 : i64
  scf.for %done = %zero to %bits step %four {{
    %by = arith.index_cast %done : index to i64
    %rest = arith.shli %word, %by : i64
    %nibble = arith.shrui %rest, %top : i64
    %letter = arith.addi %nibble, %a : i64
    func.call @{PREFIX}byte(%letter) : (i64) -> ()
  }}
  return
}}
func.func @{PREFIX}filling(%site: i64) -> i64 {{
  %zero = arith.constant 0 : i64
  %pattern = arith.constant {_PATTERN} : i64
  %only = arith.constant {_ONLY_SITE} : i64
  %chosen = arith.cmpi eq, %only, %site : i64
  %either = arith.xori %only, %site : i64
  %all = arith.cmpi slt, %either, %zero : i64
  %wanted = arith.ori %chosen, %all : i1
  %filling = arith.select %wanted, %pattern, %zero : i64
  return %filling : i64
}}
"""


@dataclass(frozen=True)
class Record:
    site: int
    words: tuple[int, ...]  # signed


def read_records(output: bytes) -> tuple[list[Record], bytes]:
    """Returns what the probes printed, and what the program itself did."""
    records = []
    for letters in _RECORD.findall(output):
        site, *words = memoryview(bytes.fromhex(letters.translate(_HEX).decode())[::-1]).cast("q")[
            ::-1
        ]
        records.append(Record(site, tuple(words)))
    return records, _RECORD.sub(b"", output)


def with_filling(linked: bytes, pattern: int, only_site: int = -1) -> bytes:
    return linked.replace(_PATTERN.encode(), b"%d" % pattern).replace(
        _ONLY_SITE.encode(), b"%d" % only_site
    )


def link(program: Op, helpers: Op) -> str:
    """Joins a program and its probes' bodies, which are both in the LLVM dialect by now."""
    ours = {op.symbol for op in helpers.blocks[0].ops}
    body = program.blocks[0]
    body.ops = [op for op in body.ops if op.symbol not in ours] + helpers.blocks[0].ops
    return str(program)


def printable(text: str) -> Type | None:
    """Returns the type, if a probe can print values of it."""
    found = Type.parse(text)
    if found is None or found.width > 64 or not re.fullmatch(r"(strided<[^>]*>)?", found.layout):
        return None
    is_vector = found.container == "vector"
    return None if is_vector and not (found.sizes and _lanes(found) <= MAX_LANES) else found


class Code:
    """Lines of MLIR, with a fresh name for each value."""

    _numbers = count()

    def __init__(self) -> None:
        self.lines: list[str] = []

    def name(self) -> str:
        return f"%w{next(self._numbers)}"

    def let(self, text: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def constant(self, number: float | str, of: Type) -> str:
        return self.let(f"arith.constant {f'dense<{number}>' if of.container else number} : {of}")

    def apply(self, op: str, of: Type, *operands: str) -> str:
        """Writes an op. `op` is arith's, with its predicate if it has one: "cmpi uge,"."""
        return self.let(f"arith.{op} {', '.join(operands)} : {of}")

    def cast(self, op: str, value: str, source: Type, target: Type) -> str:
        return value if source == target else self.let(f"arith.{op} {value} : {source} to {target}")

    def bits(self, value: str, of: Type) -> str:
        if of.element == "index":
            return self.cast("index_cast", value, of, of.of("i64"))
        integer = of.of(f"i{of.width}")
        widen = "extui" if of.width == 1 else "extsi"
        return self.cast(widen, self.cast("bitcast", value, of, integer), integer, of.of("i64"))

    def from_bits(self, word: str, element: str) -> str:
        target = Type(element)
        if element == "index":
            return self.cast("index_cast", word, I64, target)
        integer = Type(f"i{target.width}")
        return self.cast("bitcast", self.cast("trunci", word, I64, integer), integer, target)

    def each_element(
        self, values: Sequence[tuple[str, Type]], body: Callable[[list[str]], None]
    ) -> None:
        """Calls `body` to write a loop's body, given the bits of one element of each value."""
        first = values[0][1]
        if not first.container:
            body([self.bits(*pair) for pair in values])
            return
        zero, one = self.constant(0, INDEX), self.constant(1, INDEX)
        buffers = [
            self._spilled(*pair, zero) if first.container == "vector" else pair for pair in values
        ]
        buffer, shape = buffers[0]
        indices = [self.name() for _ in shape.sizes]
        for dimension, index in enumerate(indices):
            size = self.let(f"memref.dim {buffer}, {self.constant(dimension, INDEX)} : {shape}")
            self.lines.append(f"scf.for {index} = {zero} to {size} step {one} {{")
        loads = [(self.let(f"memref.load {b}[{', '.join(indices)}] : {t}"), t) for b, t in buffers]
        body([self.bits(name, Type(of.element)) for name, of in loads])
        self.lines += ["}"] * len(indices)

    def _spilled(self, vector: str, of: Type, zero: str) -> tuple[str, Type]:
        flat = Type("i64", "vector", (_lanes(of),))
        buffer = replace(flat, container="memref")
        words = self.let(f"vector.shape_cast {self.bits(vector, of)} : {of.of('i64')} to {flat}")
        name = self.let(f"memref.alloca() : {buffer}")
        self.lines.append(f"vector.store {words}, {name}[{zero}] : {buffer}, {flat}")
        return name, buffer

    def insert(self, block: Block, at: int) -> None:
        if self.lines:
            block.ops.insert(at, Op("", head="\n".join(self.lines)))


class Probes:
    """A copy of a module to put probes in, and the functions that those call."""

    def __init__(self, module: Op) -> None:
        self.module = module.copy()
        self._bodies: dict[object, tuple[str, str]] = {}  # a function's name and text
        self._declarations: dict[str, str] = {}
        self._sites = 1

    @property
    def program(self) -> str:
        module = self.module.copy()
        module.blocks[0].ops += [Op("", head=text) for text in self._declarations.values()]
        return str(module)

    @property
    def helpers(self) -> str:
        seen = f'memref.global "private" @{PREFIX}seen : {self._seen} = dense<0>'
        bodies = (text.replace("@SEEN", str(self._seen)) for _, text in self._bodies.values())
        return "\n".join([seen, _RUNTIME, *bodies])

    def trace(self, code: Code, site: int, value: Value, of: Type) -> None:
        """Prints all of the value, each time."""

        def write(body: Code, values: list[tuple[str, Type]]) -> None:
            _open(body)
            body.each_element(values, lambda words: _print(body, "word", *words))
            _close(body)

        self._call(code, site, "trace", [(value.name, of)], write)

    def report(self, code: Code, site: int, bad: str, values: Sequence[str], of: Type) -> None:
        """Prints one element of each value: the first for which `bad` ever holds."""

        def write(body: Code, arguments: list[tuple[str, Type]]) -> None:
            seen = body.let(f"memref.get_global @{PREFIX}seen : @SEEN")
            at = body.cast("index_cast", "%site", I64, INDEX)

            def check(words: list[str]) -> None:
                before = body.let(f"memref.load {seen}[{at}] : @SEEN")
                body.lines.append(f"scf.if {body.apply('cmpi ugt,', I64, words[0], before)} {{")
                body.lines.append(f"memref.store {words[0]}, {seen}[{at}] : @SEEN")
                _open(body)
                _print(body, "word", *words[1:])
                _close(body)
                body.lines.append("}")

            body.each_element(arguments, check)

        self._sites = max(self._sites, site + 1)
        self._call(code, site, "report", [(bad, of.of("i1")), *((v, of) for v in values)], write)

    def filling(self, code: Code, site: int, element: str) -> str:
        """Returns a value that each run chooses.

        Floats get small whole numbers, and so never a NaN.
        """
        name = f"{PREFIX}filling"
        self._declarations[name] = f"func.func private @{name}(i64) -> i64"
        word = code.let(f"func.call @{name}({code.constant(site, I64)}) : (i64) -> i64")
        if not Type(element).is_float:
            return code.from_bits(word, element)
        return code.cast("sitofp", code.from_bits(word, "i12"), Type("i12"), Type(element))

    def source_of(self, words: Sequence[int]) -> Callable[[Code, str], str]:
        """Gives these words in turn, as elements."""
        name, table = f"{PREFIX}{len(self._bodies)}", Type("i64", "memref", (len(words),))
        self._declarations[name] = f"func.func private @{name}() -> i64"
        self._bodies[name] = (
            name,
            (
                f'memref.global "private" @{name}_words : {table} = dense<{list(words)}>\n'
                f'memref.global "private" @{name}_next : memref<index> = dense<0>\n'
                f"func.func @{name}() -> i64 {{\n"
                f"%words = memref.get_global @{name}_words : {table}\n"
                f"%next = memref.get_global @{name}_next : memref<index>\n"
                "%at = memref.load %next[] : memref<index>\n"
                f"%one = arith.constant 1 : index\n%size = arith.constant {len(words)} : index\n"
                "%after = arith.addi %at, %one : index\n%wrapped = arith.remui %after, %size : index\n"
                "memref.store %wrapped, %next[] : memref<index>\n"
                f"%word = memref.load %words[%at] : {table}\nreturn %word : i64\n}}"
            ),
        )
        return lambda code, element: code.from_bits(
            code.let(f"func.call @{name}() : () -> i64"), element
        )

    @property
    def _seen(self) -> Type:
        return Type("i64", "memref", (self._sites,))

    def _call(
        self,
        code: Code,
        site: int,
        kind: str,
        values: Sequence[tuple[str, Type]],
        write: Callable[[Code, list[tuple[str, Type]]], None],
    ) -> None:
        types = tuple(of for _, of in values)
        signature = ", ".join(map(str, [I64, *types]))
        if (kind, types) not in self._bodies:
            name, body = f"{PREFIX}{len(self._bodies)}", Code()
            parameters = [(f"%p{at}", _as_received(of)) for at, of in enumerate(types)]
            write(body, parameters)
            listed = ", ".join(f"{parameter}: {of}" for parameter, of in parameters)
            text = "\n".join(
                [f"func.func @{name}(%site: i64, {listed}) {{", *body.lines, "return\n}"]
            )
            self._bodies[kind, types] = name, text
            self._declarations[name] = f"func.func private @{name}({signature})"
        arguments = ", ".join([code.constant(site, I64), *(name for name, _ in values)])
        code.lines.append(
            f"func.call @{self._bodies[kind, types][0]}({arguments}) : ({signature}) -> ()"
        )


def overwrite(code: Code, op: Op, value: Value, element: Callable[[Code, str], str]) -> None:
    """Writes code for after `op`, which gives its result, or a memref, new elements in row-major
    order.
    """
    of = printable(value.type)
    assert of
    old = value.name
    if of.container != "memref":
        old = code.name()
        op.results[op.results.index(value)] = replace(value, name=old)
    if not of.container:
        new = element(code, of.element)
        code.lines.append(
            f"{value.name} = arith.select {code.let('arith.constant true')}, {new}, {old} : {of}"
        )
    elif of.container == "vector":
        flat = Type(of.element, "vector", (_lanes(of),))
        lanes = ", ".join(element(code, of.element) for _ in range(_lanes(of)))
        new = code.let(f"vector.from_elements {lanes} : {flat}")
        code.lines.append(f"{value.name} = vector.shape_cast {new} : {flat} to {of}")
    else:
        indices = ", ".join(f"d{at}" for at in range(len(of.sizes)))
        loops = ", ".join('"parallel"' for _ in of.sizes)
        is_tensor = of.container == "tensor"
        code.lines.append(
            f"{f'{value.name} = ' * is_tensor}linalg.generic {{indexing_maps = [affine_map<({indices}) -> ({indices})>],"
            f" iterator_types = [{loops}]}} outs({old} : {of}) {{\n^bb0({code.name()}: {of.element}):"
        )
        code.lines.append(
            f"linalg.yield {element(code, of.element)} : {of.element}\n}}{f' -> {of}' * is_tensor}"
        )


def _lanes(vector: Type) -> int:
    return prod(size or 0 for size in vector.sizes)


def _as_received(of: Type) -> Type:
    """Returns the type in which a probe receives a value.

    Once lowered, every tensor and memref of one rank is passed alike, whatever its layout.
    """
    if of.container not in ("tensor", "memref"):
        return of
    layout = f"strided<[{', '.join('?' * len(of.sizes))}], offset: ?>"
    return Type(of.element, "memref", (None,) * len(of.sizes), layout)


def _print(code: Code, what: str, *words: str) -> None:
    code.lines += [f"func.call @{PREFIX}{what}({word}) : (i64) -> ()" for word in words]


def _open(code: Code) -> None:
    _print(code, "byte", code.constant(0x02, I64), code.constant(0x17, I64))
    _print(code, "word", "%site")


def _close(code: Code) -> None:
    _print(code, "byte", code.constant(ord("\n"), I64))
