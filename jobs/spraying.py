"""Jobs that turn weed polygons into decisions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..options import File, Kind, option
from .base import LayerJob, direction, polygons

TERMINALS = ("none", "john-deere", "trimble", "isoxml", "dji-agras")
MIN_WEED_CM2 = 15.0  # Smaller specks are often false, and each would switch the sprayer on for a whole patch.


def _weeds(kind: Kind, text: str) -> Any:
    return option(kind, "Weeds", text, required=True, metavar="WEEDS")


def _weed_classes() -> Any:
    text = "The classes that are weeds, such as 2,3, where the layer's own names leave that open."
    return option("text", "Weed classes", text, advanced=True, metavar="CLASSES")


def _mapped() -> Any:
    text = "Where the weeds were looked for, if they were drawn or merged. A mapped layer records this itself."
    return option("polygons", "Mapped ground", text, advanced=True)


def _metres(label: str, text: str, default: float, low: float, high: float) -> Any:
    return option("number", f"{label} (m)", text, default, limits=(low, high), metavar="M")


@dataclass(frozen=True)
class CoverJob(LayerJob):
    """Measure the weed cover of each grid cell or plot.

    Areas are exact, and weeds that overlap count once. With a field, cells are cut at its edge. Ground that
    was not mapped has no cover figure.

    Example: give a trial's plots to compare its treatments, or keep the grid to see where the weeds are.
    """

    command = "cover"
    title = "Weed cover"
    totals = {
        "count": "Cells or plots",
        "area_m2": "Weed area (m²)",
        "cover_pct": "Weed cover (%)",
        "unseen_ha": "Not mapped (ha)",
    }

    input: File = _weeds("polygons", "Weed polygons, mapped or drawn.")
    output: File = option(
        "table_out", "Weed cover", "Polygons (.gpkg, .shp, .geojson or .fgb), or .csv.", required=True
    )
    field: File | None = option("polygons", "Field", "The grid covers this; otherwise, the mapped ground.")
    cell: float = _metres("Cell size", "The side of a grid cell.", 5.0, 0.1, 10_000)
    plots: File | None = option("polygons", "Plots", "These polygons, which keep their fields, instead of a grid.")
    direction: float | None = direction("Grid direction", "The default is north.", True)
    weed_classes: str | None = _weed_classes()
    mapped: File | None = _mapped()


@dataclass(frozen=True)
class SprayJob(LayerJob):
    """Make a spot-spray prescription: the full rate around every weed, and zero on the rest of the field.

    A cell is sprayed if a weed, with its buffer, touches it. Weeds below the smallest size are ignored.
    Small sprayed patches are grown, never dropped. Ground that was not mapped is sprayed. Exclusion zones
    are cut out last. The polygons are in EPSG:4326, with no holes, as terminals want them.

    Example: 200 L/ha with the field's boundary, saved as a shapefile; or choose a terminal for its folders.
    """

    command = "spray"
    title = "Spot-spray prescription"
    totals = {
        "field_ha": "Field (ha)",
        "sprayed_ha": "Sprayed (ha)",
        "litres": "Spray mix (L)",
        "saved_l": "Saved (L)",
        "saving_pct": "Saving (%)",
        "left_m2": "Small weeds left unsprayed (m²)",
        "left_pct": "Small weeds left unsprayed (% of weed area)",
        "unseen_ha": "Not mapped, and so sprayed (ha)",
        "count": "Polygons",
    }

    input: File = _weeds("shapes", "Weeds, mapped or drawn; points and lines count too.")
    output: File = polygons("Prescription")
    field: File = option("polygons", "Field", "The field's boundary.", required=True)
    rate: float = option(
        "number",
        "Rate (L/ha)",
        "Litres a hectare, where it sprays.",
        required=True,
        limits=(0, 100_000),
        metavar="R",
    )
    buffer: float = _metres("Safety buffer", "Around each weed, for errors in position.", 0.5, 0, 50)
    cell: float = _metres("Cell size", "The width of a nozzle's or a section's swath.", 0.5, 0.1, 50)
    min_weed: float = option(
        "number",
        "Smallest weed (cm²)",
        "The smallest weed worth spraying. Patches that lie close together count as one; 0 sprays every speck.",
        MIN_WEED_CM2,
        limits=(0, 100_000),
        metavar="CM2",
    )
    direction: float | None = direction("Driving direction", "The default is along the field's longer side.")
    exclude: File | None = option("polygons", "Exclusion zones", "Never spray inside these polygons.")
    min_patch: float = option(
        "number",
        "Minimum patch (m²)",
        "Smaller patches are grown to this size.",
        1.0,
        advanced=True,
        limits=(0, 1000),
        metavar="M2",
    )
    max_polygons: int = option(
        "integer",
        "Most polygons",
        "Patches are joined until a terminal can load them all; 0 for no limit. Grids have none.",
        1000,
        advanced=True,
        limits=(0, 10**9),
        metavar="N",
    )
    terminal: str = option(
        "choice", "Terminal", "Also write the files and folders that it reads.", "none", choices=TERMINALS
    )
    folder: File | None = option(
        "folder_out",
        "Terminal's folder",
        "Such as a USB stick. The default lies beside the prescription, with its name.",
    )
    weed_classes: str | None = _weed_classes()
    mapped: File | None = _mapped()
