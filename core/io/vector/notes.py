"""What a result records besides its features. Above all, the ground that was mapped: no weeds or trees
there means that there are none, and elsewhere it means nothing.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import pyproj
import shapely

from .... import notes as words
from ....errors import InputError


@dataclass(frozen=True)
class Notes:
    mapped: shapely.Geometry | None = None  # In the layer's CRS. None if it is not known.
    bounded: bool = False  # Whether the user gave an area of interest.
    last_id: int = 0  # The highest tree_id that was ever given out.
    holds: str = ""  # The class of all its polygons, if they could be taken for another.

    def pack(self, crs: str | None) -> str:
        mapped = None if self.mapped is None else self.mapped.wkb_hex
        return words.pack(vars(self) | {"mapped": mapped, "crs": crs and pyproj.CRS(crs).to_wkt()})


def find_notes(metadata: str, path: str) -> tuple[Notes, str | None]:
    """The notes in a layer's metadata, and the CRS that they were written in."""
    if not (word := words.find(metadata)):
        return Notes(), None
    try:
        found = words.unpack(word)
        mapped = found["mapped"] and shapely.make_valid(shapely.from_wkb(found["mapped"]))
        return Notes(mapped, bool(found["bounded"]), int(found["last_id"]), str(found["holds"])), found["crs"]
    except (ValueError, KeyError, TypeError, zlib.error, shapely.errors.GEOSException) as error:
        raise InputError(
            f"The record of the mapped ground in the metadata of {path} is damaged; map the mosaic again."
        ) from error


def sidecars(path: Path) -> list[Path]:
    """The files beside a layer's own that may hold its metadata: Esri's, and the one that QGIS exports."""
    return [path.with_name(path.name + ".xml"), path.with_suffix(".qmd")]
