"""Opening a vector file: which of its layers is meant, and the metadata that goes with it."""

import os
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

import pyogrio
import pyogrio.util

from ....errors import InputError
from ....options import VECTOR_DRIVERS, layer_name
from .notes import sidecars

_parse_uri = pyogrio.util._parse_uri


def _parse_uri_or_path(path: str) -> tuple[str, str, str]:
    """pyogrio takes the `!` and `;` in a plain path for parts of a URL."""
    return _parse_uri(path) if "://" in path or ".zip!" in path else (path, "", "")


pyogrio.util._parse_uri = _parse_uri_or_path


def gdal_name(path: str) -> str:
    """The name under which GDAL reads a file."""
    if os.path.exists(f"{path}-journal"):
        # A writer was killed. SQLite undoes its work for the next who may write, but GDAL only reads.
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA schema_version")
    return f"/vsizip/{{{os.path.abspath(path)}}}/{member}" if (member := _zipped_layer(path)) else path


def choose_layer(path: str, source: str, points: bool) -> str | None:
    """The layer that has the file's name, or else the only one that could be meant."""
    kinds = {name: kind for name, kind in pyogrio.list_layers(source) if kind}
    if layer_name(path) in kinds or len(kinds) < 2:
        return layer_name(path) if layer_name(path) in kinds else next(iter(kinds), None)
    # A GPX file always has five layers, and repeats a track's points in one.
    filled = [
        name for name in kinds if pyogrio.read_info(source, layer=name, force_feature_count=True)["features"]
    ]
    fitting = [name for name in filled if points or "Point" not in kinds[name]] or filled or list(kinds)
    if len(fitting) > 1:
        raise InputError(
            f"{path} has several layers ({', '.join(fitting)}); name one, as in {path}|layername={fitting[0]}."
        )
    return fitting[0]


def read_sidecars(path: str) -> str:
    """The text of a layer's sidecar files."""
    if member := _zipped_layer(path):
        with zipfile.ZipFile(path) as archive:
            names = [file.as_posix() for file in sidecars(Path(member))]
            texts = [archive.read(name) for name in names if name in archive.namelist()]
    else:
        texts = [file.read_bytes() for file in sidecars(Path(path)) if os.path.isfile(file)]
    return b" ".join(texts).decode(errors="replace")


def _zipped_layer(path: str) -> str | None:
    """The one layer's file in a zip, in whatever folder it lies there."""
    if not (path.lower().endswith(".zip") and zipfile.is_zipfile(path)):
        return None
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    # macOS adds a hidden twin of every file.
    layers = [str(m) for m in members if m.suffix.lower() in (*VECTOR_DRIVERS, ".kml") and m.name[0] != "."]
    if len(layers) > 1 and any("/" in layer for layer in layers):
        raise InputError(f"{path} holds several layers ({', '.join(layers)}); unzip it, and give one.")
    return layers[0] if len(layers) == 1 else None
