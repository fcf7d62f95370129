"""A program and pipelines that show a bug, reduced or not, with what they print."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from dashboard.domain.output import readable
from dashboard.domain.pipeline import Pipeline
from dashboard.domain.result import Result

VARIES = "The output varies between runs."


@dataclass(frozen=True)
class Shown:
    pipeline: Pipeline
    is_right: bool
    output: str
    remark: str = ""  # that it crashes, or that it varies


@dataclass(frozen=True)
class Reproducer:
    program: str
    sides: tuple[Shown, ...]
    right_output: str | None  # None where nothing says what is right
    ir_before: str = ""  # the first diverging pass
    ir_after: str = ""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        sides = tuple(
            Shown(**{**s, "pipeline": Pipeline.from_json(s["pipeline"])}) for s in data["sides"]
        )
        return cls(**{**data, "sides": sides})


def shown(pipeline: Pipeline, result: Result, is_right: bool) -> Shown:
    remark = result.failure.reason if result.failure else VARIES * (len(result.outputs) > 1)
    return Shown(
        pipeline, is_right, readable(result.outputs[-1].data) if result.outputs else "", remark
    )
