"""Lets long work be stopped from outside, in the middle of a step and in all its threads."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_CHECKS: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("checks", default=())


class OutOfTimeError(Exception):
    pass


def check() -> None:
    """Raises if the work is no longer wanted. The sandbox calls it while a tool runs."""
    for one in _CHECKS.get():
        one()


@contextmanager
def when(raises: Callable[[], None]) -> Iterator[None]:
    """Stops the work inside as soon as this function raises."""
    token = _CHECKS.set((*_CHECKS.get(), raises))
    try:
        yield
    finally:
        _CHECKS.reset(token)


def at(deadline: float) -> AbstractContextManager[None]:
    """Stops the work inside with `OutOfTimeError`, at this time of the monotonic clock."""

    def raises() -> None:
        if time.monotonic() > deadline:
            raise OutOfTimeError

    return when(raises)
