"""Moving finished outputs into place: all of them, or none."""

import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from .layers import copy_layer

# Indexes, statistics and overviews of an old output would misdescribe the new one.
SHAPEFILE_EXTRAS = (".qix", ".sbn", ".sbx", ".prj", ".qpj", ".cpg")
RASTER_EXTRAS = (".aux.xml", ".ovr", ".msk")


def commit(staged: Mapping[Path, Path]) -> None:
    """`staged` gives the new file or folder for each final one."""
    shared = {final: new for final, new in staged.items() if _is_geopackage(final)}
    for final, new in shared.items():
        # Only now, so that edits made to its other layers during a long run stay too.
        layer = new.rename(new.with_suffix(".new.gpkg"))
        _copy_database(final, new)
        tables = _tables(new)
        copy_layer(layer, new)
        # pyogrio replaces a file that it cannot open.
        if {name.lower() for name in tables} - {name.lower() for name in _tables(new)}:
            raise OSError("its other layers could not be kept")
    with ExitStack() as undo:
        for final, new in staged.items():
            if final not in shared:
                _replace(final, new, undo)
        for final, new in shared.items():
            _copy_database(new, final)
        undo.pop_all()


def _replace(final: Path, new: Path, undo: ExitStack) -> None:
    """The main file leaves first and comes last, so that no reader meets old shapes with new attributes."""
    if new.is_dir():
        moves = {final / file.relative_to(new): file for file in new.rglob("*") if file.is_file()}
        stale = list(moves)
    else:
        moves = {final.with_name(file.name): file for file in sorted(new.parent.iterdir(), key=new.__eq__)}
        stale = [final.with_name(final.name + extra) for extra in RASTER_EXTRAS]
        stale = [
            *reversed(moves),
            *(map(final.with_suffix, SHAPEFILE_EXTRAS) if final.suffix == ".shp" else stale),
        ]
    (old := new.parent.with_name("old")).mkdir()
    for number, file in enumerate(stale):
        if file.is_dir():
            raise IsADirectoryError(f"{file.name} is a folder")
        if file.exists():
            undo.callback(file.rename(old / f"{number}-{file.name}").replace, file)
    for target, file in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        undo.callback(file.rename(target).unlink)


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
