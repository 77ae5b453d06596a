"""Outputs are made in hidden folders beside their places, and moved there when all are complete."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import RasterioError

from ...errors import InputError
from ...jobs import Job
from ...options import INPUTS, OUTPUTS, options
from .layers import copy_layer

# Indexes, statistics and overviews of an old output would misdescribe the new one.
SHAPEFILE_EXTRAS = (".qix", ".sbn", ".sbx", ".prj", ".qpj", ".cpg")
RASTER_EXTRAS = (".aux.xml", ".ovr", ".msk")
WRITE_ERRORS = (OSError, sqlite3.Error, RasterioError, DataSourceError, DataLayerError)


class Staging:
    """Where to write each output of a job, by its option's name."""

    def __init__(self, finals: dict[str, Path], folders: ExitStack) -> None:
        self.finals, self.folders = finals, folders
        self.paths = {name: self._beside(final) / final.name for name, final in finals.items()}

    @cached_property
    def scratch(self) -> Path:
        """Not in the system's temporary folder, which may be small, or held in memory."""
        return self._beside(self.finals["output"]) / "scratch.tif"

    def _beside(self, final: Path) -> Path:
        final.parent.mkdir(parents=True, exist_ok=True)
        folder = TemporaryDirectory(prefix=".agriseg-", dir=final.parent, ignore_cleanup_errors=True)
        return Path(self.folders.enter_context(folder))

    def commit(self) -> None:
        for name, final in self.finals.items():
            # Only now, so that edits made to its other layers during a long run stay too.
            if _is_geopackage(final):
                new = self.paths[name].rename(self.paths[name].with_suffix(".new.gpkg"))
                _copy_database(final, self.paths[name])
                copy_layer(new, self.paths[name])
        for name, final in self.finals.items():
            staged = self.paths[name]
            if _is_geopackage(final):
                _copy_database(staged, final)
                continue
            stale = [final.with_name(final.name + extra) for extra in RASTER_EXTRAS]
            if final.suffix.lower() == ".shp":
                # Readers must not meet the old shapes with the new attributes.
                stale = [final, *map(final.with_suffix, SHAPEFILE_EXTRAS)]
            for file in stale:
                file.unlink(missing_ok=True)
            for file in sorted(staged.parent.iterdir(), key=lambda file: file == staged):
                file.replace(final.with_name(file.name))


@contextmanager
def staged(job: Job) -> Iterator[Staging]:
    """Check a job's outputs before any work. They reach their places only if the body succeeds."""
    finals = _checked_outputs(job)
    try:
        with ExitStack() as folders:
            staging = Staging(finals, folders)
            yield staging
            staging.commit()
    except WRITE_ERRORS as error:
        raise InputError(
            f"Cannot write {' or '.join(map(str, finals.values()))} ({error}); check that the folder can be "
            "written to, that the disk has room, and that no other program holds the file."
        ) from error


def _checked_outputs(job: Job) -> dict[str, Path]:
    finals: dict[str, Path] = {}
    for name, option in options(job).items():
        if option.kind not in OUTPUTS or not (given := getattr(job, name)):
            continue
        path, extensions = Path(given).absolute(), OUTPUTS[option.kind]
        if path.is_dir():
            raise InputError(f"{given} is a folder; give a file name that ends in {extensions[0]}.")
        path = path if path.suffix else path.with_suffix(extensions[0])
        if path.suffix.lower() not in extensions:
            raise InputError(f"Cannot write {given} in that format; end its name in {', '.join(extensions)}.")
        if any(_same_file(path, other) for other in [*job.files(*INPUTS), *map(str, finals.values())]):
            raise InputError(f"{given} is already an input or output of this job; choose another name.")
        if path.exists() and not job.overwrite:
            raise InputError(f"{path} exists; choose another name, or replace it with --overwrite.")
        finals[name] = path
    return finals


def _same_file(path: Path, other: str) -> bool:
    if path.exists() and os.path.exists(other):
        return path.samefile(other)
    return path.resolve() == Path(other).resolve()


def _is_geopackage(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _copy_database(source: Path, target: Path) -> None:
    """One transaction, and unlike a file copy it is safe while QGIS has either file open."""

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("it is locked")

    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing, progress=give_up_if_locked)
