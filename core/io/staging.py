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
from .inputs import InputFiles, is_same_file

WRITE_ERRORS = (OSError, sqlite3.Error, RasterioError, DataSourceError, DataLayerError)
# After a failure, the predicted blocks are kept for the next run to resume from, if both of these are met.
WORTH_KEEPING_S = 3  # They took at least this long to make.
MIN_FREE_BYTES = 2**28  # The disk has more than this free, so they are not in the way.


class OutputRequest(NamedTuple):
    """An output as the user named it."""

    path: File
    extensions: tuple[str, ...]  # The first is taken for a name with none. A folder has none.


class Staging:
    """Where to write each output of a job, and where it goes then, by its option's name."""

    def __init__(self, outputs: dict[str, Output]) -> None:
        self.outputs = outputs
        self.paths = {name: output.staged for name, output in outputs.items()}
        self.final_paths = {name: output.final for name, output in outputs.items()}

    @property
    def blocks_folder(self) -> Path:
        """The folder for predicted blocks, which outlives a cancel or a kill.

        It is beside the main output, since the system's temporary folder may be small, or held in memory.
        """
        return _blocks_folder(self.outputs["output"])


@contextmanager
def stage_outputs(requests: Mapping[str, OutputRequest], inputs: InputFiles, overwrite: bool) -> Iterator[Staging]:
    """Check a job's outputs before any work. They reach their places only if the body succeeds."""
    staging = Staging(_resolve_outputs(requests))
    outputs = list(staging.outputs.values())
    try:
        with ExitStack() as claims:
            for output in outputs:
                claims.enter_context(_claim(output))
            _check_replaceable(outputs, inputs, overwrite)
            yield staging
            _check_inputs_unchanged(outputs, inputs)
            # Again, since the files of a folder are known only now, and a file may have been opened meanwhile.
            _check_replaceable(outputs, inputs, overwrite=True)
            commit(outputs)
    except WRITE_ERRORS as error:
        names = " or ".join(str(output.final) for output in outputs)
        raise InputError(
            f"Cannot write {names} ({error}); check that the folder can be written to, that the disk has room, "
            "and that no other program holds the file."
        ) from error


def _resolve_outputs(requests: Mapping[str, OutputRequest]) -> dict[str, Output]:
    outputs: dict[str, Output] = {}
    for name, request in requests.items():
        if not request.extensions:
            outputs[name] = Output(Path(request.path).resolve(), is_folder=True)
            continue
        path = _resolve_file(request)
        if any(is_same_file(path, other.final) for other in outputs.values()):
            raise InputError(f"{request.path} is already an input or output of this job; choose another name.")
        outputs[name] = Output(path)
    return outputs


def _resolve_file(request: OutputRequest) -> Path:
    """An absolute path, with one of the allowed extensions."""
    given, extensions = request
    path = Path(given).absolute()
    if os.path.isdir(path):
        raise InputError(f"{given} is a folder; give a file name that ends in {extensions[0]}.")
    if not path.suffix:
        path = path.with_suffix(extensions[0])
    if path.suffix.lower() not in extensions:
        raise InputError(f"Cannot write {given} in that format; end its name in {', '.join(extensions)}.")
    if path.suffix.lower() == ".shp":
        path = path.with_suffix(".shp")  # GDAL writes it only in lower case.
    return path


@contextmanager
def _claim(output: Output) -> Iterator[None]:
    """Lock an output's hidden folder for this run, and remove it after. A killed run's move is undone first."""
    existed = output.final.exists()
    output.hidden_folder.mkdir(parents=True, exist_ok=True)
    lock_file = output.hidden_folder / "lock"
    lock = filelock.FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"Another run is writing {output.final}; wait for it, or choose another name.") from error

    keep_blocks = False
    try:
        output.clean_up()
        output.new_folder.mkdir()
        yield
    except BaseException as error:
        keep_blocks = _is_worth_keeping(_blocks_folder(output), error)
        raise
    finally:
        with suppress(OSError):  # If old files cannot be put back now, they stay here for the next run.
            output.clean_up()
        if not keep_blocks:
            shutil.rmtree(_blocks_folder(output), ignore_errors=True)
        lock.release()
        with suppress(OSError):  # A folder is removed only if it is empty.
            lock_file.unlink(missing_ok=True)
            output.hidden_folder.rmdir()
            if output.is_folder and not existed:
                output.final.rmdir()


def _blocks_folder(output: Output) -> Path:
    return output.hidden_folder / "blocks"


def _is_worth_keeping(blocks_folder: Path, error: BaseException) -> bool:
    times = [block.stat().st_mtime for block in blocks_folder.glob("*/*.tif")]
    if not times or max(times) - min(times) < WORTH_KEEPING_S:
        return False
    is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return not is_disk_full and shutil.disk_usage(blocks_folder).free > MIN_FREE_BYTES


def _check_replaceable(outputs: list[Output], inputs: InputFiles, overwrite: bool) -> None:
    """No output may replace an input, a file that is in use, or without `overwrite` any existing file."""
    for output in outputs:
        for file in output.list_replaced_files():
            input_name = inputs.find_input(file)
            if input_name:
                raise InputError(f"{file} is already an input of this job, in {input_name}; choose another name.")
        if output.final.exists() and not output.is_folder and not overwrite:
            raise InputError(
                t"{output.final} exists; choose another name, or replace it with {Mention('overwrite')}."
            )
        try:
            output.check_unlocked()
        except (PermissionError, sqlite3.OperationalError) as error:
            locked = getattr(error, "filename", None) or output.final
            raise InputError(
                f"Cannot write {locked}, which is read-only or open in another program; "
                "close it there, remove its layer from QGIS, or choose another name."
            ) from error


def _check_inputs_unchanged(outputs: list[Output], inputs: InputFiles) -> None:
    changed = inputs.find_changed()
    if changed:
        for output in outputs:
            shutil.rmtree(_blocks_folder(output), ignore_errors=True)
        raise InputError(f"{changed[0]} changed during the run, so the result would be mixed; run again.")
