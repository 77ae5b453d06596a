"""Turning a call's arguments into a job, and running it."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..errors import InputError, Mention
from ..jobs import Job
from ..options import VECTORS, File, options

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

type Layer = File | GeoDataFrame
type Rasters = File | Sequence[File]
type Progress = Callable[[float], None]  # It gets the share that is done, and may raise to cancel.
LAYER_KINDS = (*VECTORS, "layer", "labels")


@dataclass(frozen=True)
class SavedFrame(os.PathLike[str]):
    """A GeoDataFrame in a temporary file. Messages call it by its argument, not by that file."""

    argument: str
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return f"the GeoDataFrame `{self.argument}`"


def call(kind: type[Job], arguments: dict[str, Any]) -> Any:
    """`arguments` are a call's own, in order. The first is the job's input, whatever the call names it."""
    values = dict(arguments)
    progress = values.pop("progress")
    first = next(iter(values))
    described = options(kind)
    with TemporaryDirectory() as folder:
        for argument, value in values.items():
            option = described["input" if argument == first else argument]
            if option.kind in LAYER_KINDS and not isinstance(value, str | os.PathLike | None):
                values[argument] = _save_frame(value, argument, Path(folder))
        job = kind(input=values.pop(first), **values)
        return import_module(f"...{job.package}.{job.command}", __name__).run(job, progress)


def _save_frame(frame: Any, argument: str, folder: Path) -> SavedFrame:
    """So a GeoDataFrame goes through the same reader, checks and repairs as a file."""
    from geopandas import GeoDataFrame

    from ..core.io.vector.layer import notes_of
    from ..core.io.vector.writer import write_layer

    if not isinstance(frame, GeoDataFrame) or frame.active_geometry_name is None:
        raise InputError(
            t"{Mention(argument)} is a {type(frame).__name__}; give a file, or a GeoDataFrame with shapes."
        )
    path = folder / f"{argument}.gpkg"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # The job says so, if it needs one.
        write_layer(path, frame.rename(columns=str), "Unknown", notes_of(frame))
    return SavedFrame(argument, path)
