"""All the files that a job's inputs read: companions, and the sources of virtual files, too.

No output may replace one of them, and some must not change while the job runs.
"""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from html import unescape
from pathlib import Path

from ...errors import InputError
from ...options import split_layer
from .raster.files import list_pictures, open_raster

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp.xml")
STATISTICS_SUFFIX = ".aux.xml"  # QGIS writes a raster's statistics here at any time, so a change means nothing.


class InputFiles:
    """The files of a job's inputs, as they are when the job starts."""

    def __init__(self, inputs: Collection[str], mosaics: Collection[str], read_late: Collection[str]) -> None:
        """Among the `inputs`, `mosaics` may be folders of tiles, and those `read_late` must not change."""
        self._input_by_file = {file: name for name in inputs for file in _list_files(name, name in mosaics)}
        self._stamps = {
            file: _stamp_file(file)
            for file, name in self._input_by_file.items()
            if name in read_late and _is_watched(file)
        }

    def find_input(self, path: Path) -> str | None:
        """The input that reads this file, under any of the file's names."""
        if not path.exists():
            return None
        return next((name for file, name in self._input_by_file.items() if is_same_file(file, path)), None)

    def find_changed(self) -> list[Path]:
        return [file for file, stamp in self._stamps.items() if _stamp_file(file) != stamp]


def stamp_raster(mosaic: str) -> list[tuple[object, ...]]:
    """The names, sizes and times of a raster's files. One in an archive or on a server always counts as new."""
    files = [file for file in _list_files(mosaic, is_raster=True) if not file.name.endswith(STATISTICS_SUFFIX)]
    if not files:
        return [(mosaic, time.time_ns())]
    return [(str(file), *_stamp_file(file)) for file in files]


def is_same_file(first: Path, second: Path) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())


def _is_watched(file: Path) -> bool:
    """A GeoPackage is not, since it also changes when any of its other layers does."""
    return file.suffix != ".gpkg" and not file.name.endswith(STATISTICS_SUFFIX)


def _stamp_file(file: Path) -> tuple[int, ...]:
    """Its size and its time of change, or nothing if it is gone."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns


def _list_files(input_name: str, is_raster: bool = False) -> list[Path]:
    """The files on this machine that an input reads, by a depth-first search through the names in each.

    An input that cannot be opened is left to its reader to explain.
    """
    if is_raster and os.path.isdir(input_name):
        return [file for tile in list_pictures(Path(input_name)) for file in _list_files(str(tile))]
    root, _ = split_layer(input_name)
    found: list[Path] = []
    waiting = [root]
    while waiting:
        name = waiting.pop()
        file = Path(name).absolute()
        if file in found:
            continue
        if os.path.isfile(file):
            found.append(file)
        with suppress(OSError):
            waiting += [part for part in _list_parts(name, is_root=name == root) if part != name]
    return found


def _list_parts(name: str, is_root: bool) -> Iterator[str]:
    """The files that one file or folder leads to directly. Some of them may not exist."""
    path = Path(name)
    suffix = path.suffix.lower()
    if os.path.isdir(path):
        yield from (str(file) for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    elif suffix == ".shp":
        yield from (str(path.with_suffix(part)) for part in SHAPEFILE_PARTS)
    elif suffix == ".vrt":
        yield from _list_layer_sources(path)
        yield from _list_raster_parts(name)
    elif is_root:  # A virtual mosaic's tiles are not opened, since there may be thousands.
        yield from _list_raster_parts(name)


def _list_layer_sources(vrt: Path) -> list[str]:
    """The sources of a virtual vector layer, which pyogrio does not list."""
    if not os.path.isfile(vrt):
        return []
    sources = re.findall("<SrcDataSource[^>]*>(.+?)</", vrt.read_text("utf-8", errors="replace"))
    return [str(vrt.parent / unescape(source)) for source in sources]


def _list_raster_parts(name: str) -> Iterator[str]:
    """Nothing, if it is not a raster."""
    with suppress(InputError), open_raster(name) as dataset:
        yield from dataset.files
        if not dataset.crs:
            prj_file = Path(name).with_suffix(".prj")
            if os.path.isfile(prj_file):
                yield str(prj_file)
