"""Makes a driven function smaller. Each candidate has an input, since its arguments change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from dashboard.domain.errors import InputError
from workers.engine import stopping
from workers.engine.explaining.lab import CaseLab
from workers.engine.reducing.search import Judge, Search
from workers.mlir import shrinking, signatures
from workers.mlir.drivers.calls import function_in
from workers.mlir.ir import Op, split
from workers.mlir.reference.stops import StopError
from workers.mlir.watching_calls import Watched, watched


class Witnesses:
    """The call on which each candidate goes wrong, or is likeliest to.

    There is none where the pass itself crashes.
    """

    def __init__(self, lab: CaseLab, call: str) -> None:
        self.lab, self.first, self.function = lab, call, call and function_in(call)
        self._calls: dict[str, str] = {}
        self._watched: tuple[Op, Watched] | None = None

    def of(self, program: str) -> str:
        return self._calls.get(program, self.first)

    def note(self, program: str, call: str) -> None:
        self._calls[program] = call

    def hand_down(self, parent: str, programs: Sequence[str]) -> None:
        for program in programs:
            self._calls.setdefault(program, self.of(parent))

    def words(self, module: Op) -> shrinking.Words:
        return self._values(module).words

    def follow(self, parent: Op, module: Op, program: str) -> None:
        """Gives each argument of an edited function the value that it had before the edit."""
        old, new = (signatures.function_of(each, self.function) for each in (parent, module))
        if not (old and new) or old.blocks[0].arguments == new.blocks[0].arguments:
            return
        given = split(self.of(str(parent)).partition("(")[2][:-1], ", ")
        texts = dict(zip((value.name for value in old.blocks[0].arguments), given, strict=False))
        inputs = [
            texts.get(value.name) or self._values(parent).spelled(value)
            for value in new.blocks[0].arguments
        ]
        self._calls.setdefault(program, f"@{self.function}({', '.join(inputs)})")

    def _values(self, module: Op) -> Watched:
        if self._watched is None or self._watched[0] is not module:
            found = Watched(module, {})
            with suppress(InputError, StopError):
                flat = self.lab.driver.flattened(module)
                found = watched(flat, self.of(str(module)), stopping.check)
            self._watched = module, found
        return self._watched[1]


class DrivenSearch(Search):
    def __init__(
        self,
        lab: CaseLab,
        judge: Judge,
        start: Op,
        witnesses: Witnesses,
        report: Callable[[int], None],
    ) -> None:
        super().__init__(lab, judge, start, witnesses.function, report)
        self.witnesses = witnesses
        drop, *others = shrinking.MOVES
        self.moves = (drop, signatures.as_argument(self.entry), *others)

    def run(self, after_round: Callable[[], object] = lambda: None) -> None:
        if not self.entry:  # nothing is called, so any one function may be enough for the crash
            names = [op.symbol for op in self.best.blocks[0].ops if op.symbol and op.blocks]
            alone = {str(shrinking.tidied(self.best.copy(), name)): name for name in names}
            if self._try(alone) or len(names) == 1:
                self.entry = next(op.symbol for op in self.best.blocks[0].ops if op.symbol in names)
        super().run(after_round)

    def _showing_one_value(self) -> Iterator[str]:
        return map(self._tidied, signatures.returning_one_value(self.best, self.entry))

    def _tidied(self, module: Op) -> str:
        text = super()._tidied(module)
        self.witnesses.follow(self.best, module, text)
        return text

    def _ask(self, batch: Sequence[str]) -> None:
        self.witnesses.hand_down(str(self.best), batch)
        super()._ask(batch)
