"""A program with a check before each op that has a rule, and a filling in all that is unwritten."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from workers.mlir.ir import Block, Op, Value
from workers.mlir.soundness import rules
from workers.mlir.soundness.probes import Code, Probes, Record, overwrite, printable
from workers.mlir.soundness.rounding import shown
from workers.mlir.types import Type

_OBSERVES = r"vector\.print|cf\.(cond_br|assert|switch)"
_CARRIES = r"(arith|index|math|tosa)\.(?!select)\w+|tensor\.cast"


class Fate(Enum):
    """What becomes of an op's result, as far as the program's text shows."""

    UNUSED = auto()
    OBSERVED = auto()
    UNSURE = auto()


@dataclass(frozen=True)
class Site:
    op: Op
    breach: rules.Breach | None = None  # None for memory that is unwritten
    is_filled: bool = False
    fate: Fate = Fate.UNSURE

    def describe(self, record: Record) -> str:
        assert self.breach
        values = (shown(word, Type(self.breach.of.element)) for word in record.words)
        return f"{self.op.place} {self.breach.message.format(*values)}."


@dataclass
class Checked:
    probes: Probes
    sites: list[Site] = field(default_factory=list)
    not_covered: set[str] = field(default_factory=set)


def with_checks(module: Op) -> Checked:
    checked = Checked(Probes(module))
    fates = _fates(checked.probes.module)
    for op, block, parent in list(checked.probes.module.walk()):
        if not rules.is_covered(op):
            checked.not_covered.add(op.name)
        elif re.fullmatch(rules.UNWRITTEN, op.name):
            _fill(checked, op, block)
        elif parent.name != "vector.mask" and rules.rules_for(op):  # a mask holds one op alone
            _check(checked, op, block, fates.get(op, Fate.UNUSED))
    return checked


def _check(checked: Checked, op: Op, block: Block, fate: Fate) -> None:
    for rule in rules.rules_for(op):
        code = Code()
        try:
            breaches = list(rule(op, code))
        except rules.NotCoveredError:
            checked.not_covered.add(op.name)
            continue
        for breach in breaches:
            site = len(checked.sites)
            checked.probes.report(code, site, breach.bad, breach.values, breach.of)
            is_filled = breach.is_poison and _fill_poison(checked.probes, site, op, block, breach)
            checked.sites.append(Site(op, breach, is_filled, fate))
        code.insert(block, block.ops.index(op))


def _fill_poison(probes: Probes, site: int, op: Op, block: Block, breach: rules.Breach) -> bool:
    """Makes the op give what each run chooses where it gave poison, to learn whether that is used."""
    result, code = op.results[0], Code()
    of = printable(result.type)
    if (
        of is None
        or (breach.of.container and breach.of.sizes != of.sizes)
        or op.name.startswith("tosa.")
    ):
        return False
    filling = probes.filling(code, site, of.element)
    if of.container:
        spread = (
            f"tensor.splat {filling} :"
            if of.container == "tensor"
            else f"vector.broadcast {filling} : {of.element} to"
        )
        filling = code.let(f"{spread} {of}")
    op.results[0] = replace(result, name=code.name())
    types = f"{breach.of.of('i1')}, {of}" if breach.of.container else of
    code.lines.append(
        f"{result.name} = arith.select {breach.bad}, {filling}, {op.results[0].name} : {types}"
    )
    code.insert(block, block.ops.index(op) + 1)
    return True


def _fill(checked: Checked, op: Op, block: Block) -> None:
    value: Value = (op.results or op.operands)[0]
    of = printable(value.type)
    if of is None:
        checked.not_covered.add(op.name)
    elif not any(operand.type.startswith("tensor<") for operand in op.operands):  # or it copies one
        code = Code()
        filling = checked.probes.filling(code, len(checked.sites), of.element)
        overwrite(code, op, value, lambda *_: filling)
        code.insert(block, block.ops.index(op) + 1)
        checked.sites.append(Site(op, is_filled=True))
        if op.name == "memref.dealloc":  # so that a later read finds the filling
            block.ops.remove(op)


def _fates(module: Op) -> dict[Op, Fate]:
    """Finds the fate of each op's results, backwards from the ops that observe or hide values."""
    ops = module.inside()
    makers = {value.name: op for op in ops for value in op.results}
    blocks = {op: block for op, block, _ in module.walk()}
    fates: dict[Op, Fate] = {}
    for fate, ends in (
        (Fate.OBSERVED, _observes),
        (Fate.UNSURE, lambda op: op in fates or not _carries(op)),
    ):
        waiting = list(filter(ends, ops))
        while waiting:
            user = waiting.pop()
            for maker in (makers.get(value.name) for value in user.operands):
                # A user in another block may never run.
                is_sure = maker and (fate is Fate.UNSURE or blocks[maker] is blocks[user])
                if maker and is_sure and maker not in fates:
                    fates[maker] = fate
                    waiting += [maker] * _carries(maker)
    return fates


def _observes(op: Op) -> bool:
    return bool(re.fullmatch(_OBSERVES, op.name)) or op.attribute("callee").startswith("@print")


def _carries(op: Op) -> bool:
    return bool(re.fullmatch(_CARRIES, op.name) and op.results and not op.regions)
