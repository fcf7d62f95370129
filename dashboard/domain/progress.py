from typing import Protocol


class Progress(Protocol):
    """How long work says where it is. A call may raise, to stop work that was cancelled."""

    def __call__(self, step: str, fraction: float | None = None) -> None: ...


def silent(step: str, fraction: float | None = None) -> None:
    """Ignores progress, for callers that have nobody to tell."""
