"""What a run has printed, with the range of each float whose last bits are open."""

from workers.mlir.reference.floats import Inexact, span
from workers.mlir.reference.stops import TooLongError

MAX_BYTES = 1024 * 1024


class Printout:
    def __init__(self) -> None:
        self._pieces: list[tuple[str, str, str]] = []  # as printed, at its least and at its most
        self.size = 0

    def text(self, text: str) -> None:
        """Adds text, of which each character is one byte."""
        self._add(text, text, text)

    def number(self, value: float, form: str = "g") -> None:
        low, high = span(value)
        if isinstance(value, Inexact):
            self._add(format(value, form), format(low, form), format(high, form))
        else:
            self.text(format(value, form))

    def unfinished_line(self) -> "Printout":
        """Takes off what follows the last newline, which the C library has not yet written."""
        rest = Printout()
        while self._pieces and "\n" not in self._pieces[-1][0]:
            rest._pieces.insert(0, self._pieces.pop())
        if self._pieces and not self._pieces[-1][0].endswith("\n"):
            done, newline, left = self._pieces.pop()[0].rpartition("\n")
            self._pieces.append((done + newline,) * 3)
            rest._pieces.insert(0, (left,) * 3)
        return rest

    def extend(self, other: "Printout") -> None:
        self._pieces += other._pieces

    def outputs(self) -> tuple[bytes, bytes, bytes]:
        """Returns all that was printed, then the same at its least and at its most."""
        printed, low, high = ("".join(p[at] for p in self._pieces) for at in range(3))
        return printed.encode("latin-1"), low.encode("latin-1"), high.encode("latin-1")

    def _add(self, printed: str, low: str, high: str) -> None:
        self._pieces.append((printed, low, high))
        self.size += len(printed) or 1
        if self.size > MAX_BYTES:
            raise TooLongError("prints more than 1 MiB, which is the limit")
