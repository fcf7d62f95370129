"""Types, read from the text in which `mlir-opt` prints them."""

import re
from dataclasses import dataclass, replace

_TYPE = re.compile(
    r"(?:(tensor|memref|vector)<((?:[\d?]+x)*+))?(index|i[1-9]\d*|f16|bf16|f32|f64)(?(1)(?:, (.*))?>)"
)


@dataclass(frozen=True)
class Type:
    """An integer, an index or a float, or a ranked container of them."""

    element: str
    container: str = ""
    sizes: tuple[int | None, ...] = ()
    layout: str = ""

    @classmethod
    def parse(cls, text: str) -> "Type | None":
        if not (parts := _TYPE.fullmatch(text)):
            return None
        sizes = tuple(
            None if size == "?" else int(size) for size in (parts[2] or "").split("x")[:-1]
        )
        return cls(parts[3], parts[1] or "", sizes, parts[4] or "")

    @property
    def is_float(self) -> bool:
        return "f" in self.element

    @property
    def width(self) -> int:
        return 64 if self.element == "index" else int(self.element.lstrip("ibf"))

    def of(self, element: str) -> "Type":
        return replace(self, element=element)

    def __str__(self) -> str:
        sizes = "".join(f"{'?' if size is None else size}x" for size in self.sizes)
        layout = self.layout and f", {self.layout}"
        return (
            f"{self.container}<{sizes}{self.element}{layout}>" if self.container else self.element
        )
