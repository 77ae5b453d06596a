"""Moving finished outputs into place: all of them, or none, even if the process is killed on the way.

This is a transaction with a rollback journal. Each output has a hidden folder:

    new/         the files that the job writes, until they are moved into place
    old/         the files that those replace, until the move is complete
    moving.json  the journal, which lists the new files, so that this run or the next can undo half a move

A GeoPackage that exists is not moved, since it may hold other layers and be open in QGIS. SQLite updates it.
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
SHAPEFILE_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj", ".shp.xml")
RASTER_COMPANIONS = (".aux.xml", ".ovr", ".msk")
SQLITE_SIGNATURE = b"SQLite"  # The first bytes of a database.


@dataclass(frozen=True)
class Output:
    """A file with its companions, or a folder that gains files and loses none."""

    final: Path
    is_folder: bool = False

    @property
    def hidden_folder(self) -> Path:
        if self.is_folder:  # It may be the root of a drive, which has nothing beside it.
            return self.final / ".agriseg"
        return self.final.with_name(f".agriseg-{self.final.name}")

    @property
    def new_folder(self) -> Path:
        return self.hidden_folder / "new"

    @property
    def staged(self) -> Path:
        """Where the job writes it."""
        return self.new_folder if self.is_folder else self.new_folder / self.final.name

    @property
    def _old_folder(self) -> Path:
        return self.hidden_folder / "old"

    @property
    def _final_folder(self) -> Path:
        """The folder that `new` and `old` mirror."""
        return self.final if self.is_folder else self.final.parent

    @property
    def _journal(self) -> Path:
        return self.hidden_folder / "moving.json"

    def list_replaced_files(self) -> list[Path]:
        """All that it would replace or remove, the main file first. A folder's are known once they are staged."""
        targets = [self._final_folder / name for name in _list_names(self.new_folder)]
        main_files = targets if self.is_folder else [self.final]
        with_companions = [file for main in main_files for file in (main, *_list_companions(main))]
        return list(dict.fromkeys(with_companions + targets))  # Each once, in order.

    def check_unlocked(self) -> None:
        """Raise now what the move would raise after all the work."""
        if _is_geopackage(self.final):
            with closing(sqlite3.connect(self.final)) as database:
                database.execute("BEGIN IMMEDIATE")
            return
        for file in self.list_replaced_files():
            if file.is_file():
                os.rename(file, file)  # Windows refuses even this while another program has the file open.

    def move_in(self) -> None:
        """The main file leaves first and comes last, so that no reader meets old shapes with new attributes."""
        leaving = [file for file in self.list_replaced_files() if file.exists()]
        arriving = self._list_main_last(self.new_folder)
        for file in leaving:
            if file.is_dir():
                raise IsADirectoryError(f"{file.name} is a folder")

        unfinished_journal = self._journal.with_suffix(".part")
        unfinished_journal.write_text(json.dumps(arriving))
        unfinished_journal.replace(self._journal)
        for file in leaving:
            _move(file, self._old_folder / file.relative_to(self._final_folder))
        for name in arriving:
            _move(self.new_folder / name, self._final_folder / name)

    def roll_back(self) -> None:
        """Undo `move_in`, however far it came. If this is interrupted too, it can be run again."""
        if not self._journal.exists():
            return
        arriving = json.loads(self._journal.read_text())
        for name in reversed(arriving):
            has_arrived = not (self.new_folder / name).exists() and (self._final_folder / name).exists()
            if has_arrived:
                _move(self._final_folder / name, self.new_folder / name)
        for name in self._list_main_last(self._old_folder):
            _move(self._old_folder / name, self._final_folder / name)
        self._journal.unlink()

    def clean_up(self) -> None:
        """Remove `new`, `old` and the journal. A move that was left half done is rolled back first."""
        # A file's move is complete when the main file is there, since that comes last.
        is_complete = not _list_names(self.new_folder) if self.is_folder else self.final.exists()
        if not is_complete:
            self.roll_back()
        self._journal.unlink(missing_ok=True)
        shutil.rmtree(self.new_folder, ignore_errors=True)
        shutil.rmtree(self._old_folder, ignore_errors=True)

    def _list_main_last(self, folder: Path) -> list[str]:
        return sorted(_list_names(folder), key=lambda name: name == self.final.name)


def commit(outputs: Collection[Output]) -> None:
    """Put every staged output in its place. GeoPackages go last, since an update cannot be rolled back."""
    updated = [output for output in outputs if _is_geopackage(output.final)]
    moved = [output for output in outputs if output not in updated]
    for output in updated:
        _add_other_layers(output)
    with ExitStack() as on_failure:
        for output in moved:
            on_failure.callback(output.roll_back)
            output.move_in()
        for output in updated:
            _copy_database(output.staged, output.final)
        on_failure.pop_all()


def _add_other_layers(output: Output) -> None:
    """Make the staged GeoPackage a copy of the existing one, with the new layer in it.

    This is done only at the end, so that edits made to the other layers during a long run stay too.
    """
    new_layer = output.staged.rename(output.staged.with_suffix(".new.gpkg"))
    _copy_database(output.final, output.staged)
    layers_before = _list_layers(output.staged)
    copy_layer(new_layer, output.staged)
    if not layers_before <= _list_layers(output.staged):  # pyogrio replaces a file that it cannot open.
        raise OSError("its other layers could not be kept")


def _list_companions(file: Path) -> list[Path]:
    if file.suffix == ".shp":
        return [file.with_suffix(suffix) for suffix in SHAPEFILE_COMPANIONS]
    return [file.with_name(file.name + suffix) for suffix in RASTER_COMPANIONS]


def _list_names(folder: Path) -> list[str]:
    """The files at any depth in a folder, relative to it."""
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)


def _is_geopackage(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE


def _list_layers(geopackage: Path) -> set[str]:
    """In lower case, since SQLite ignores case in the names of tables."""
    with closing(sqlite3.connect(geopackage)) as database:
        return {name.lower() for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}


def _copy_database(source: Path, target: Path) -> None:
    """SQLite's online backup: one transaction, which unlike a file copy is safe while QGIS has either open."""

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("it is locked")

    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing, progress=give_up_if_locked)
