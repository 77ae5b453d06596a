"""Outputs are made in hidden folders beside their places, and moved there when all are complete."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import RasterioError

from ...errors import InputError
from ...jobs import Job
from ...options import INPUTS, OUTPUTS, options, split_layer
from .commit import commit

WRITE_ERRORS = (OSError, sqlite3.Error, RasterioError, DataSourceError, DataLayerError)
WORTH_KEEPING_S = 3  # Blocks that took less than this are not kept after a cancel.


class Staging:
    """Where to write each output of a job, by its option's name."""

    def __init__(self, finals: dict[str, Path]) -> None:
        self.finals = finals
        # A folder may be the root of a drive, which has nothing beside it.
        self.hidden = {
            name: final / ".agriseg" if os.path.isdir(final) else final.with_name(f".agriseg-{final.name}")
            for name, final in finals.items()
        }
        self.paths = {name: self.hidden[name] / "new" / (final.name or "root") for name, final in finals.items()}

    @property
    def blocks(self) -> Path:
        """It outlives a cancel or a kill. The system's temporary folder may be small, or held in memory."""
        return self.hidden["output"] / "blocks"


@contextmanager
def staged(job: Job) -> Iterator[Staging]:
    """Check a job's outputs before any work. They reach their places only if the body succeeds."""
    staging = Staging(_checked_outputs(job))
    try:
        with ExitStack() as folders:
            for name, final in staging.finals.items():
                folders.enter_context(_claimed(staging.hidden[name], final))
            yield staging
            commit({final: staging.paths[name] for name, final in staging.finals.items()})
    except WRITE_ERRORS as error:
        raise InputError(
            f"Cannot write {' or '.join(map(str, staging.finals.values()))} ({error}); check that the folder "
            "can be written to, that the disk has room, and that no other program holds the file."
        ) from error


@contextmanager
def _claimed(folder: Path, final: Path) -> Iterator[None]:
    """An output's hidden folder, for this run alone. What a killed run half wrote there goes."""
    folder.mkdir(parents=True, exist_ok=True)
    lock, keep = filelock.FileLock(folder / "lock", timeout=0), False
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"Another run is writing {final}; wait for it, or choose another name.") from error
    try:
        for name in ("new", "old"):
            shutil.rmtree(folder / name, ignore_errors=True)
        (folder / "new").mkdir()
        yield
    except BaseException as error:
        times = [file.stat().st_mtime for file in folder.glob("blocks/*/*.tif")]
        # After a failed write, the disk may be full.
        keep = bool(times) and max(times) - min(times) >= WORTH_KEEPING_S and not isinstance(error, WRITE_ERRORS)
        raise
    finally:
        for name in ("new", "old", *["blocks"] * (not keep)):
            shutil.rmtree(folder / name, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()


def _checked_outputs(job: Job) -> dict[str, Path]:
    finals: dict[str, Path] = {}
    inputs = [split_layer(path)[0] for path in job.files(*INPUTS)]
    for name, option in options(job).items():
        if option.kind not in OUTPUTS or not (given := getattr(job, name)):
            continue
        path, extensions = Path(given).absolute(), OUTPUTS[option.kind]
        if not extensions:  # A folder, which gains files and loses none.
            finals[name] = path.resolve()
            continue
        if os.path.isdir(path):
            raise InputError(f"{given} is a folder; give a file name that ends in {extensions[0]}.")
        path = path if path.suffix else path.with_suffix(extensions[0])
        if path.suffix.lower() not in extensions:
            raise InputError(f"Cannot write {given} in that format; end its name in {', '.join(extensions)}.")
        if path.suffix.lower() == ".shp":
            path = path.with_suffix(".shp")  # GDAL writes no other spelling.
        if any(_same_file(path, other) for other in [*inputs, *map(str, finals.values())]):
            raise InputError(f"{given} is already an input or output of this job; choose another name.")
        if os.path.exists(path) and not job.overwrite:
            raise InputError(f"{path} exists; choose another name, or replace it with --overwrite.")
        finals[name] = path
    return finals


def _same_file(path: Path, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return path.samefile(other)
    return path.resolve() == Path(other).resolve()
