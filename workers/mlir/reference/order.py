"""Runs a body whose iterations have no set order, and notes if the order could show."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from workers.mlir.reference.memory import Buffer, Race, RaceError
from workers.mlir.reference.node import Node
from workers.mlir.reference.values import Value

_Item = TypeVar("_Item")


class _Watch(Race):
    """No rule forbids these iterations to share memory, so doing so only leaves the result open."""

    def __init__(self, op: Node, read: Iterable[Buffer], written: Iterable[Buffer]) -> None:
        super().__init__(op.op, None)
        self._op, self.around = op, op.machine.race
        self._op_reads, self._op_writes = set(read), set(written)

    def note(self, buffer: Buffer, address: Value, is_write: bool) -> None:
        if buffer in self._op_writes or (is_write and buffer in self._op_reads):
            self._op.machine.leave_open(self._op)
        try:
            super().note(buffer, address, is_write)
        except RaceError:
            self._op.machine.leave_open(self._op)
        if self.around:
            self.around.note(buffer, address, is_write)


def in_any_order(
    op: Node,
    iterations: Iterable[_Item],
    read: Iterable[Buffer] = (),
    written: Iterable[Buffer] = (),
) -> Iterator[_Item]:
    """Yields each iteration, and watches what the op's body prints, loads and stores in it.

    `read` and `written` are what the op itself uses, outside its body.
    """
    machine, printers = op.machine, 0
    watch = machine.race = _Watch(op, read, written)
    for iteration in iterations:
        watch.iteration += 1
        printed = machine.printout.size
        yield iteration
        printers += machine.printout.size > printed
    machine.race = watch.around
    if printers > 1:
        machine.leave_open(op)
