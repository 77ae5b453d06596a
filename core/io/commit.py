"""Moving finished outputs into place: all of them, or none, even if the process is killed on the way.

Each output has a hidden folder. The new files wait in its `new`, and those that they replace go to its `old`.
While files are moving, a journal there lists the new ones, so that this run or the next can undo half a move.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from .vector.writer import copy_layer

# Indexes, metadata, statistics and overviews of an old output would misdescribe the new one.
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj", ".shp.xml")
RASTER_EXTRAS = (".aux.xml", ".ovr", ".msk")


@dataclass(frozen=True)
class Output:
    """A file with its companions, or a folder that gains files and loses none."""

    final: Path
    is_folder: bool = False

    @property
    def hidden(self) -> Path:
        if self.is_folder:  # It may be the root of a drive, which has nothing beside it.
            return self.final / ".agriseg"
        return self.final.with_name(f".agriseg-{self.final.name}")

    @property
    def staged(self) -> Path:
        """Where the job writes it."""
        return self.hidden / "new" if self.is_folder else self.hidden / "new" / self.final.name

    def replaced_files(self) -> list[Path]:
        """All that it would replace or remove, the main file first. A folder's are known once they are staged."""
        targets = [self._home / name for name in _files_in(self.hidden / "new")]
        mains = targets if self.is_folder else [self.final]
        return list(dict.fromkeys([*(file for main in mains for file in _with_companions(main)), *targets]))

    def check_free(self) -> None:
        """Raise now what the move would raise after all the work."""
        if _is_geopackage(self.final):
            with closing(sqlite3.connect(self.final)) as database:
                database.execute("BEGIN IMMEDIATE")
            return
        for file in filter(Path.is_file, self.replaced_files()):
            os.rename(file, file)  # Windows refuses even this while another program has the file open.

    def move_in(self) -> None:
        """The main file leaves first and comes last, so that no reader meets old shapes with new attributes."""
        leaving = [file for file in self.replaced_files() if file.exists()]
        arriving = sorted(_files_in(self.hidden / "new"), key=lambda name: name == self.final.name)
        if folders := [file for file in leaving if file.is_dir()]:
            raise IsADirectoryError(f"{folders[0].name} is a folder")
        self._journal.with_suffix(".part").write_text(json.dumps(arriving))
        self._journal.with_suffix(".part").replace(self._journal)
        for file in leaving:
            _move(file, self.hidden / "old" / file.relative_to(self._home))
        for name in arriving:
            _move(self.hidden / "new" / name, self._home / name)

    def move_back(self) -> None:
        """Undo `move_in`, however far it came. If this is interrupted too, it can be run again."""
        if not self._journal.exists():
            return
        for name in reversed(json.loads(self._journal.read_text())):
            if not (self.hidden / "new" / name).exists() and (self._home / name).exists():
                _move(self._home / name, self.hidden / "new" / name)
        for name in sorted(_files_in(self.hidden / "old"), key=lambda name: name == self.final.name):
            _move(self.hidden / "old" / name, self._home / name)
        self._journal.unlink()

    def clear(self) -> None:
        """Empty the hidden folder. Old files are put back first if their successors never all arrived."""
        if _files_in(self.hidden / "new") if self.is_folder else not self.final.exists():
            self.move_back()
        self._journal.unlink(missing_ok=True)
        for name in ("new", "old"):
            shutil.rmtree(self.hidden / name, ignore_errors=True)

    @property
    def _home(self) -> Path:
        """The folder that `new` and `old` mirror."""
        return self.final if self.is_folder else self.final.parent

    @property
    def _journal(self) -> Path:
        return self.hidden / "moving.json"


def commit(outputs: Collection[Output]) -> None:
    databases = [output for output in outputs if _is_geopackage(output.final)]
    for output in databases:
        _add_other_layers(output.final, output.staged)
    with ExitStack() as undo:
        for output in outputs:
            if output not in databases:
                undo.callback(output.move_back)
                output.move_in()
        for output in databases:
            _copy_database(output.staged, output.final)
        undo.pop_all()


def _add_other_layers(final: Path, new: Path) -> None:
    """Only at the end, so that edits made to a GeoPackage's other layers during a long run stay too."""
    layer = new.rename(new.with_suffix(".new.gpkg"))
    _copy_database(final, new)
    tables = _tables(new)
    copy_layer(layer, new)
    # pyogrio replaces a file that it cannot open.
    if {name.lower() for name in tables} - {name.lower() for name in _tables(new)}:
        raise OSError("its other layers could not be kept")


def _with_companions(file: Path) -> list[Path]:
    if file.suffix == ".shp":
        return [file, *map(file.with_suffix, SHAPEFILE_PARTS)]
    return [file, *(file.with_name(file.name + extra) for extra in RASTER_EXTRAS)]


def _files_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)


def _is_geopackage(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _tables(path: Path) -> list[str]:
    with closing(sqlite3.connect(path)) as database:
        return [name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")]


def _copy_database(source: Path, target: Path) -> None:
    """One transaction, and unlike a file copy it is safe while QGIS has either file open."""

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("it is locked")

    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing, progress=give_up_if_locked)
