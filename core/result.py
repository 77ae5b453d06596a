"""What a finished job reports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    outputs: dict[str, Path]  # By the option's name.
    mapped_m2: float  # Valid ground in the area of interest.
    count: int = 0
    area_m2: float = 0.0

    @property
    def output(self) -> Path:
        return self.outputs["output"]

    @property
    def cover_pct(self) -> float:
        return 100 * self.area_m2 / self.mapped_m2 if self.mapped_m2 else 0.0
