"""All the files that a job's inputs read: companions, and the sources of virtual files, too."""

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
NOTES = ".aux.xml"  # QGIS writes a raster's statistics here at any time.


class InputFiles:
    """As they are when the job starts."""

    def __init__(self, inputs: Collection[str], mosaics: Collection[str], read_late: Collection[str]) -> None:
        """Among the `inputs`, `mosaics` may be folders of tiles, and those `read_late` must not change."""
        self.readers = {file: given for given in inputs for file in files_read(given, given in mosaics)}
        watched = [file for file, given in self.readers.items() if given in read_late and file.suffix != ".gpkg"]
        self.stamps = {file: stamp(file) for file in watched if not file.name.endswith(NOTES)}

    def reader_of(self, path: Path) -> str | None:
        """The input that reads this file, under any of its names."""
        if not path.exists():
            return None
        return next((given for file, given in self.readers.items() if same_file(file, path)), None)

    def changed(self) -> list[Path]:
        return [file for file, before in self.stamps.items() if stamp(file) != before]


def stamps(mosaic: str) -> list[tuple[object, ...]]:
    """The names, sizes and times of a raster's files. One in an archive or on a server always counts as new."""
    files = [file for file in files_read(mosaic, is_raster=True) if not file.name.endswith(NOTES)]
    return [(str(file), *stamp(file)) for file in files] or [(mosaic, time.time_ns())]


def files_read(given: str, is_raster: bool = False) -> list[Path]:
    """Those that exist on this machine. An input that cannot be opened is left to its reader to explain."""
    if is_raster and os.path.isdir(given):
        return [file for tile in list_pictures(Path(given)) for file in files_read(str(tile))]
    found: list[Path] = []
    waiting = [split_layer(given)[0]]
    while waiting:
        name = waiting.pop()
        if (file := Path(name).absolute()) in found:
            continue
        if os.path.isfile(file):
            found.append(file)
        with suppress(OSError):
            waiting += [other for other in _named_by(name, first=name == split_layer(given)[0]) if other != name]
    return found


def _named_by(name: str, first: bool) -> Iterator[str]:
    path = Path(name)
    if os.path.isdir(path):
        yield from (str(file) for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        return
    if path.suffix.lower() == ".shp":
        yield from (str(path.with_suffix(part)) for part in SHAPEFILE_PARTS)
        return
    if not (first or path.suffix.lower() == ".vrt"):  # A mosaic may have thousands of tiles.
        return
    if path.suffix.lower() == ".vrt" and os.path.isfile(path):
        # pyogrio does not list the sources of a virtual layer.
        sources = re.findall("<SrcDataSource[^>]*>(.+?)</", path.read_text("utf-8", "replace"))
        yield from (str(path.parent / unescape(source)) for source in sources)
    with suppress(InputError), open_raster(name) as dataset:
        yield from dataset.files
        if not dataset.crs and os.path.isfile(path.with_suffix(".prj")):
            yield str(path.with_suffix(".prj"))


def stamp(file: Path) -> tuple[int, ...]:
    """What changes when a file does."""
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns


def same_file(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())
