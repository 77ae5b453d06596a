"""Outputs are made in hidden folders beside their places, and moved there when all are complete."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import RasterioError

from ...errors import InputError, Mention
from ...options import File
from .commit import Output, commit
from .inputs import InputFiles, same_file

WRITE_ERRORS = (OSError, sqlite3.Error, RasterioError, DataSourceError, DataLayerError)
WORTH_KEEPING_S = 3  # Blocks that took less than this are not kept after a cancel.
ROOMY_BYTES = 2**28  # With less than this free, saved blocks would be in the way.


class Request(NamedTuple):
    """An output as the user named it."""

    path: File
    extensions: tuple[str, ...]  # The first is taken for a name with none. A folder has none.


class Staging:
    """Where to write each output of a job, and where it goes then, by its option's name."""

    def __init__(self, outputs: dict[str, Output]) -> None:
        self.outputs = outputs
        self.paths = {name: output.staged for name, output in outputs.items()}
        self.finals = {name: output.final for name, output in outputs.items()}

    @property
    def blocks(self) -> Path:
        """It outlives a cancel or a kill. The system's temporary folder may be small, or held in memory."""
        return self.outputs["output"].hidden / "blocks"


@contextmanager
def stage_outputs(requests: Mapping[str, Request], inputs: InputFiles, overwrite: bool) -> Iterator[Staging]:
    """Check a job's outputs before any work. They reach their places only if the body succeeds."""
    staging = Staging(_outputs(requests))
    outputs = list(staging.outputs.values())
    try:
        with ExitStack() as folders:
            for output in outputs:
                folders.enter_context(_claim(output))
            _check_room(outputs, inputs, overwrite)
            yield staging
            if changed := inputs.changed():
                shutil.rmtree(outputs[0].hidden / "blocks", ignore_errors=True)
                raise InputError(f"{changed[0]} changed during the run, so the result would be mixed; run again.")
            _check_room(outputs, inputs, overwrite=True)
            commit(outputs)
    except WRITE_ERRORS as error:
        raise InputError(
            f"Cannot write {' or '.join(map(str, staging.finals.values()))} ({error}); check that the folder "
            "can be written to, that the disk has room, and that no other program holds the file."
        ) from error


@contextmanager
def _claim(output: Output) -> Iterator[None]:
    """An output's hidden folder, for this run alone. What a killed run left half done there is undone."""
    folder, existed = output.hidden, output.final.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock, keep_blocks = filelock.FileLock(folder / "lock", timeout=0), False
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"Another run is writing {output.final}; wait for it, or choose another name.") from error
    try:
        output.clear()
        (folder / "new").mkdir()
        yield
    except BaseException as error:
        keep_blocks = _worth_keeping(folder / "blocks", error)
        raise
    finally:
        with suppress(OSError):  # If old files cannot be put back now, they stay here for the next run.
            output.clear()
        if not keep_blocks:
            shutil.rmtree(folder / "blocks", ignore_errors=True)
        lock.release()
        with suppress(OSError):
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()
            if output.is_folder and not existed:
                output.final.rmdir()  # Only if it is still empty.


def _worth_keeping(blocks: Path, error: BaseException) -> bool:
    times = [file.stat().st_mtime for file in blocks.glob("*/*.tif")]
    if not times or max(times) - min(times) < WORTH_KEEPING_S:
        return False
    disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return not disk_full and shutil.disk_usage(blocks).free > ROOMY_BYTES


def _outputs(requests: Mapping[str, Request]) -> dict[str, Output]:
    outputs: dict[str, Output] = {}
    for name, (given, extensions) in requests.items():
        path = Path(given).absolute()
        if not extensions:
            outputs[name] = Output(path.resolve(), is_folder=True)
            continue
        if os.path.isdir(path):
            raise InputError(f"{given} is a folder; give a file name that ends in {extensions[0]}.")
        path = path if path.suffix else path.with_suffix(extensions[0])
        if path.suffix.lower() not in extensions:
            raise InputError(f"Cannot write {given} in that format; end its name in {', '.join(extensions)}.")
        if path.suffix.lower() == ".shp":
            path = path.with_suffix(".shp")  # GDAL writes no other spelling.
        if any(same_file(path, other.final) for other in outputs.values()):
            raise InputError(f"{given} is already an input or output of this job; choose another name.")
        outputs[name] = Output(path)
    return outputs


def _check_room(outputs: list[Output], inputs: InputFiles, overwrite: bool) -> None:
    for output in outputs:
        for file in output.replaced_files():
            if reader := inputs.reader_of(file):
                raise InputError(f"{file} is already an input of this job, in {reader}; choose another name.")
        if not (output.is_folder or overwrite) and output.final.exists():
            raise InputError(
                t"{output.final} exists; choose another name, or replace it with {Mention('overwrite')}."
            )
        try:
            output.check_free()
        except (PermissionError, sqlite3.OperationalError) as error:
            raise InputError(
                f"Cannot write {getattr(error, 'filename', None) or output.final}, which is read-only or open in "
                "another program; close it there, remove its layer from QGIS, or choose another name."
            ) from error
