"""Random programs that are defined by construction, and print every bit that they compute."""

import struct
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from random import Random

INTEGERS = {f"i{n}": n for n in (1, 3, 7, 8, 13, 16, 31, 32, 33, 64, 65, 128)}
FLOATS = {"f16": 16, "f32": 32, "f64": 64}
WIDTHS = INTEGERS | FLOATS
LANES = 4
# Constants that pass through these are computed by the JIT's code, and not by a folder.
OUTSIDE = "".join(
    f"func.func @hide_{of}(%x: {of}) -> {of} {{ return %x : {of} }}\n" for of in WIDTHS
)
_PLAIN = "addi subi muli andi ori xori maxsi minsi maxui minui"
_DIVISIONS = "divsi divui remsi remui ceildivui"  # not ceildivsi, whose expansion is wrong in 19
_INTEGER_TESTS = "eq ne slt sle sgt sge ult ule ugt uge"
_FLOAT_TESTS = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"


def program(seed):
    """Gives a function's body. It needs `OUTSIDE`."""
    writer = _Writer(Random(seed))
    writer.statements(14)
    return "\n".join(writer.lines)


def _shaped(of, lanes):
    return f"vector<{lanes}x{of}>" if lanes else of


class _Writer:
    def __init__(self, random):
        self.random, self.lines, self.depth = random, [], 0
        self.names, self.values = (f"%v{n}" for n in count()), defaultdict(list)
        self.kinds = [*random.sample(list(INTEGERS), 2), random.choice(list(FLOATS))]

    def pick(self, words):
        return self.random.choice(words.split())

    def let(self, text):
        self.lines.append(f"{(name := next(self.names))} = {text}")
        return name

    def constant(self, number, of, lanes=0):
        literal = f"dense<{number}>" if lanes else number
        return self.let(f"arith.constant {literal} : {_shaped(of, lanes)}")

    def literal(self, of):
        width, random = WIDTHS[of], self.random
        if of in INTEGERS:
            edge = random.choice([0, 1 << width - 1]) + random.randint(-2, 2)
            return random.choice([edge, random.getrandbits(width)]) % (1 << width)
        edge = float(self.pick("0 -0 1 -1 0.5 -2.5 inf -inf nan 6e-8 65504"))
        number = random.choice([edge, random.uniform(-9, 9), random.uniform(-999, 999)])
        return "0x" + struct.pack({16: ">e", 32: ">f", 64: ">d"}[width], number).hex()

    def value(self, of, lanes=0):
        """Gives an earlier value of a type, or a new one."""
        if self.values[of, lanes] and self.random.random() < 0.7:
            return self.random.choice(self.values[of, lanes][-4:])
        if not lanes:
            return self.let(
                f"func.call @hide_{of}({self.constant(self.literal(of), of)}) : ({of}) -> {of}"
            )
        made = self.let(f"vector.broadcast {self.value(of)} : {of} to {_shaped(of, lanes)}")
        for lane in range(1, lanes):
            made = self.let(
                f"vector.insert {self.value(of)}, {made}[{lane}] : {of} into {_shaped(of, lanes)}"
            )
        return made

    def keep(self, name, of, lanes=0):
        self.values[of, lanes].append(name)
        for lane in range(lanes):
            self.show(
                self.let(f"vector.extract {name}[{lane}] : {of} from {_shaped(of, lanes)}"), of
            )
        if not lanes:
            self.show(name, of)

    def show(self, name, of):
        if of in FLOATS:  # as bits, but for a NaN's, which are open
            is_nan = self.let(f"arith.cmpf uno, {name}, {name} : {of}")
            name = self.let(f"arith.select {is_nan}, {self.constant(7.0, of)}, {name} : {of}")
            name, of = self.let(f"arith.bitcast {name} : {of} to i{WIDTHS[of]}"), f"i{WIDTHS[of]}"
        if WIDTHS[of] > 64:
            for part in (name, self.let(f"arith.shrui {name}, {self.constant(64, of)} : {of}")):
                self.show(self.let(f"arith.trunci {part} : {of} to i64"), "i64")
        else:
            self.lines.append(f"vector.print {name} : {of}")

    def statements(self, number):
        for _ in range(number):
            of, lanes = self.random.choice(self.kinds), self.random.choice([0, 0, 0, LANES])
            if of in FLOATS:
                forms = [self.float_op] * 4 + [self.float_cast]
            else:
                forms = [self.integer_op] * 2 + [self.division, self.shift, self.integer_cast]
            forms += [self.selection, self.shuffle if lanes else self.memory]
            if self.depth < 2:
                forms += [self.random.choice([self.for_loop, self.while_loop, self.branch])]
            self.keep(self.random.choice(forms)(of, lanes), of, lanes)

    def op(self, name, of, lanes, *operands):
        return self.let(f"{name} {', '.join(operands)} : {_shaped(of, lanes)}")

    def on_any(self, name, of, lanes, arity):
        return self.op(name, of, lanes, *(self.value(of, lanes) for _ in range(arity)))

    def choose(self, condition, a, b, of, lanes):
        types = f"{_shaped('i1', lanes)}, {_shaped(of, lanes)}"
        return self.let(f"arith.select {condition}, {a}, {b} : {types}")

    def cast(self, name, value, source, of, lanes):
        return self.let(f"arith.{name} {value} : {_shaped(source, lanes)} to {_shaped(of, lanes)}")

    def integer_op(self, of, lanes):
        if self.random.random() < 0.2:
            return self.on_any(f"math.{self.pick('absi ctlz cttz ctpop')}", of, lanes, 1)
        if self.random.random() < 0.2:
            a, b, name = self.value(of, lanes), self.value(of, lanes), next(self.names)
            op = f"arith.{self.pick('mulsi mului')}_extended"
            self.lines.append(f"{name}:2 = {op} {a}, {b} : {_shaped(of, lanes)}")
            return f"{name}#1"
        return self.on_any(f"arith.{self.pick(_PLAIN)}", of, lanes, 2)

    def division(self, of, lanes):
        if of == "i1":
            return self.integer_op(of, lanes)
        a, b, one = self.value(of, lanes), self.value(of, lanes), self.constant(1, of, lanes)
        is_safe = self.op(
            "arith.cmpi ugt,", of, lanes, self.op("arith.addi", of, lanes, b, one), one
        )
        b = self.choose(is_safe, b, one, of, lanes)  # neither 0 nor -1
        names = _DIVISIONS + " floordivsi" * (WIDTHS[of] <= 64)  # its expansion's -1 has 64 bits
        return self.op(f"arith.{self.pick(names)}", of, lanes, a, b)

    def shift(self, of, lanes):
        width = self.constant(WIDTHS[of], of, lanes)
        by = self.op("arith.remui", of, lanes, self.value(of, lanes), width)
        return self.op(
            f"arith.{self.pick('shli shrsi shrui')}", of, lanes, self.value(of, lanes), by
        )

    def integer_cast(self, of, lanes):
        source = self.random.choice([kind for kind in self.kinds if kind != of])
        value = self.value(source, lanes)
        if source in INTEGERS:
            name = "trunci" if WIDTHS[source] > WIDTHS[of] else self.pick("extsi extui")
            return self.cast(name, value, source, of, lanes)
        name, size = self.pick("fptosi fptoui"), self.op("math.absf", source, lanes, value)
        limit = self.constant(f"{2.0 ** min(WIDTHS[of] - 1, 15):.1f}", source, lanes)
        fits = self.op("arith.cmpf olt,", source, lanes, size, limit)
        value = value if name == "fptosi" else size
        value = self.choose(fits, value, self.constant(0.5, source, lanes), source, lanes)
        return self.cast(name, value, source, of, lanes)

    def float_op(self, of, lanes):
        names, arity = self.random.choice(
            [
                ("arith.addf arith.subf arith.mulf arith.divf", 2),
                ("arith.addf arith.mulf arith.remf arith.maximumf arith.minimumf", 2),
                (
                    "arith.negf math.absf math.sqrt math.floor math.ceil math.round math.roundeven",
                    1,
                ),
                ("math.fma", 3) if of != "f16" else ("arith.subf", 2),  # x86 rounds that twice
            ]
        )
        return self.on_any(self.pick(names), of, lanes, arity)

    def float_cast(self, of, lanes):
        source = self.random.choice([kind for kind in [*self.kinds, *FLOATS] if kind != of])
        if source in INTEGERS:
            name = self.pick("sitofp uitofp")
        else:
            name = "truncf" if WIDTHS[source] > WIDTHS[of] else "extf"
        return self.cast(name, self.value(source, lanes), source, of, lanes)

    def condition(self, lanes=0):
        of = self.random.choice(self.kinds)
        test = (
            f"cmpf {self.pick(_FLOAT_TESTS)}"
            if of in FLOATS
            else f"cmpi {self.pick(_INTEGER_TESTS)}"
        )
        return self.on_any(f"arith.{test},", of, lanes, 2)

    def selection(self, of, lanes):
        return self.choose(
            self.condition(lanes), self.value(of, lanes), self.value(of, lanes), of, lanes
        )

    def shuffle(self, of, lanes):
        a, b, shaped = self.value(of, lanes), self.value(of, lanes), _shaped(of, lanes)
        mask = self.random.choices(range(2 * lanes), k=lanes)
        return self.let(f"vector.shuffle {a}, {b} {mask} : {shaped}, {shaped}")

    def index(self, size):
        """Gives a computed index below a size."""
        number = self.cast("index_castui", self.value(self.kinds[0]), self.kinds[0], "index", 0)
        return self.let(f"index.remu {number}, {self.constant(size, 'index')}")

    def memory(self, of, _):
        """Fills a buffer, changes it through a strided view, and reads it."""
        whole, view = f"memref<6x{of}>", f"memref<3x{of}, strided<[2], offset: 1>>"
        # 22 asks the heap for 12 bytes for each i65, and then steps by 16.
        how = "alloca" if of == "i65" else self.pick("alloc alloca")
        buffer = self.let(f"memref.{how}() : {whole}")
        for at in range(6):
            place = self.constant(at, "index")
            self.lines.append(f"memref.store {self.value(of)}, {buffer}[{place}] : {whole}")
        part = self.let(f"memref.subview {buffer}[1] [3] [2] : {whole} to {view}")
        self.lines.append(f"memref.store {self.value(of)}, {part}[{self.index(3)}] : {view}")
        return self.let(f"memref.load {buffer}[{self.index(6)}] : {whole}")

    @contextmanager
    def scope(self):
        outer = self.values
        self.values = defaultdict(list, {kind: list(names) for kind, names in outer.items()})
        self.depth += 1
        yield
        self.values, self.depth = outer, self.depth - 1

    def block(self, of, lanes, *carried, counter=""):
        with self.scope():
            self.values[of, lanes] += carried
            self.statements(2)
            result = (self.float_op if of in FLOATS else self.integer_op)(of, lanes)
        yielded = f"{result}, {counter} : {_shaped(of, lanes)}, index"
        self.lines.append(
            f"scf.yield {yielded if counter else f'{result} : {_shaped(of, lanes)}'} }}"
        )

    def for_loop(self, of, lanes):
        lower, step = (self.constant(self.random.randint(*n), "index") for n in ((-2, 1), (1, 3)))
        at, carried = next(self.names), next(self.names)
        name = self.let(
            f"scf.for {at} = {lower} to {self.index(5)} step {step}"
            f" iter_args({carried} = {self.value(of, lanes)}) -> {_shaped(of, lanes)} {{"
        )
        self.lines.append(f"vector.print {at} : index")
        self.block(of, lanes, carried)
        return name

    def while_loop(self, of, lanes):
        name, before, left, after, count_ = (next(self.names) for _ in range(5))
        zero, one = self.constant(0, "index"), self.constant(1, "index")
        types = f"{_shaped(of, lanes)}, index"
        starts = f"{before} = {self.value(of, lanes)}, {left} = {self.index(4)}"
        self.lines.append(f"{name}:2 = scf.while ({starts}) : ({types}) -> ({types}) {{")
        goes_on = self.let(f"index.cmp sgt({left}, {zero})")
        self.lines.append(f"scf.condition({goes_on}) {before}, {left} : {types} }} do {{")
        self.lines.append(f"^bb0({after}: {_shaped(of, lanes)}, {count_}: index):")
        self.block(of, lanes, after, counter=self.let(f"index.sub {count_}, {one}"))
        return f"{name}#0"

    def branch(self, of, lanes):
        name = self.let(f"scf.if {self.condition()} -> {_shaped(of, lanes)} {{")
        self.block(of, lanes)
        self.lines.append("else {")
        self.block(of, lanes)
        return name
