"""What a finished job reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...options import VECTOR_DRIVERS, layer_name

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Result:
    """A job's files and numbers. Each total is an attribute too, such as `result.count`."""

    outputs: dict[str, Path]  # By the option's name.
    totals: Mapping[str, Any] = field(default_factory=dict)  # Numbers, or None where one cannot be determined.
    tables: dict[str, list[list[Any]]] = field(default_factory=dict)  # By title; the first row names the columns.

    @property
    def output(self) -> Path:
        return self.outputs["output"]

    @cached_property
    def layer(self) -> GeoDataFrame:
        """The main output. It is read when it is first asked for."""
        return self.read("output")

    def read(self, option: str) -> GeoDataFrame:
        """The layer that was written for an option, such as `missing` or `crop`."""
        from ..io.vector.reader import read_result

        path = self.outputs.get(option)
        if not path or path.suffix.lower() not in VECTOR_DRIVERS:
            raise InputError(f"This job wrote no layer for {option}; give that a file such as {option}.gpkg.")
        # A GeoPackage may hold other layers too.
        return read_result(str(path), layer_name(path) if path.suffix.lower() == ".gpkg" else None)

    def __getattr__(self, name: str) -> Any:
        totals = vars(self).get("totals", {})  # It is not there yet while a result is being unpickled.
        if name not in totals:
            raise AttributeError(f"This result has no {name}; its totals are {', '.join(totals) or 'none'}.")
        return totals[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.totals]


class MapResult(Result):
    """The result of a job that makes a map."""

    mapped_m2: float  # Valid ground in the area of interest.
    count: int
    area_m2: float
    cover_pct: float

    def __init__(self, outputs: dict[str, Path], mapped_m2: float, count: int = 0, area_m2: float = 0.0) -> None:
        cover = 100 * area_m2 / mapped_m2 if mapped_m2 else 0.0
        super().__init__(outputs, {"mapped_m2": mapped_m2, "count": count, "area_m2": area_m2, "cover_pct": cover})
