"""What a finished job reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Outcome:
    outputs: dict[str, Path]  # By the option's name.
    totals: Mapping[str, Any] = field(default_factory=dict)  # Numbers, or None where one cannot be determined.
    tables: dict[str, list[list[Any]]] = field(default_factory=dict)  # By title; the first row names the columns.

    @property
    def output(self) -> Path:
        return self.outputs["output"]


class Result(Outcome):
    """A map's totals, which are attributes too."""

    mapped_m2: float  # Valid ground in the area of interest.
    count: int
    area_m2: float
    cover_pct: float

    def __init__(self, outputs: dict[str, Path], mapped_m2: float, count: int = 0, area_m2: float = 0.0) -> None:
        cover = 100 * area_m2 / mapped_m2 if mapped_m2 else 0.0
        super().__init__(outputs, {"mapped_m2": mapped_m2, "count": count, "area_m2": area_m2, "cover_pct": cover})
        vars(self).update(self.totals)
