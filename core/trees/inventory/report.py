"""An orchard's summary as one page for a grower: totals, a map, histograms and a table.

This works out what the page shows. The template `orchard.html` lays it out.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ...io.pages import embed_png, write_page
from ...io.vector.shapes import centroids
from .report_map import MISSING_COLOUR, SIZE_COLOURS, MapView, draw_map

# The columns of the summary that are shown, each with its heading and format.
COLUMNS = {
    "count": ("Trees", ",d"),
    "missing": ("Missing", ",d"),
    "area_ha": ("Hectares", ",.2f"),
    "unseen_ha": ("Not mapped (ha)", ",.2f"),
    "per_ha": ("Trees a hectare", ",.0f"),
    "cover_pct": ("Canopy cover (%)", ".1f"),
    "median_m2": ("Typical crown (m²)", ".1f"),
    "height_m": ("Height (m)", ".1f"),
    "ndvi": ("NDVI", ".2f"),
}
MOST_ZONES = 14  # The rows of the table that fit on the page. Only these zones are named on the map.

SMALL_CROWN, LARGE_CROWN = 0.6, 1.4  # As multiples of the median area.
SCALE_BARS_ACROSS = 6  # At least this many scale bars would fit across the map.

CAPTIONS = {"diam_m": "Crown diameter (m)", "height_m": "Height (m)", "ndvi": "Vigour (NDVI)"}
CHARTED_PERCENTILES = (0.5, 99.5)  # Values beyond these count in the outermost bars.
FEWEST_BARS = 8
NARROWEST_RANGE = 0.1  # In the measure's own unit. Values that are all alike still need a width for their bar.
ROUNDING_SLACK = 1.0001  # So that a limit that is a round number but for a rounding error counts as that number.


class Histogram(NamedTuple):
    caption: str
    edges: list[float]
    counts: list[int]


def write_report(
    path: Path,
    title: str,
    totals: dict[str, float | None],
    zones: dict[str, Any],
    table: pd.DataFrame,
    crowns: np.ndarray,
    missing: np.ndarray,
    measures: pd.DataFrame,
) -> None:
    """Write the page. All shapes are in metres.

    `zones` has their `kind`, "Block" or "Plot", and their `names` and `shapes`. `table` has a row for each zone,
    and `measures` has one for each crown.
    """
    has_sizes = totals["area_m2"] is not None  # Trees may be mere points.
    if not has_sizes:
        measures = measures.drop(columns="diam_m")
    shown = _format_table(table.head(MOST_ZONES), zones["kind"], zones["names"][:MOST_ZONES])
    write_page(
        path,
        "orchard.html",
        title=title,
        totals=totals,
        map=_describe_map(zones, crowns, missing) if len(crowns) else None,
        has_sizes=has_sizes,
        size_colours=SIZE_COLOURS,
        missing_colour=MISSING_COLOUR,
        histograms=_make_histograms(measures),
        table=shown,
        rows_left_out=len(table) - len(shown),
    )


def _format_table(table: pd.DataFrame, kind: str, names: list[str]) -> pd.DataFrame:
    """The table as text under its headings. The first column names the zones."""
    text = pd.DataFrame({kind: names})
    for name, (heading, style) in COLUMNS.items():
        if name in table:
            text[heading] = ["not determined" if pd.isna(value) else format(value, style) for value in table[name]]
    return text


def _describe_map(zones: dict[str, Any], crowns: np.ndarray, missing: np.ndarray) -> dict[str, Any]:
    """The picture, and what the template writes on it and under it."""
    area_m2 = shapely.area(crowns)
    typical_m2 = float(np.median(area_m2))
    small_m2, large_m2 = SMALL_CROWN * typical_m2, LARGE_CROWN * typical_m2
    size_classes = np.digitize(area_m2, (small_m2, large_m2))

    view = MapView.fit(np.r_[crowns, zones["shapes"]])
    image = draw_map(view, crowns, size_classes, zones["shapes"], missing)
    label_places = view.to_pixels(centroids(zones["shapes"][:MOST_ZONES])).tolist()
    bar_m = _round_down(view.width / SCALE_BARS_ACROSS / view.pixels_per_m)
    return {
        "png": embed_png(image),
        "width": view.width,
        "height": view.height,
        "labels": list(zip(zones["names"][:MOST_ZONES], label_places, strict=True)),
        "bar_m": bar_m,
        "bar_px": bar_m * view.pixels_per_m,
        "small_m2": small_m2,
        "large_m2": large_m2,
    }


def _make_histograms(measures: pd.DataFrame) -> list[Histogram]:
    """One for each charted measure that has any values. The bars have round edges."""
    histograms = []
    for name, column in measures.filter(CAPTIONS).items():
        values = column[np.isfinite(column)].to_numpy()
        if not len(values):
            continue
        low, high = np.percentile(values, CHARTED_PERCENTILES)
        bar_width = _round_down(max(high - low, NARROWEST_RANGE) / FEWEST_BARS)
        first_bar, last_bar = np.floor(low / bar_width), np.floor(high / bar_width)
        edges = np.arange(first_bar, last_bar + 2) * bar_width
        # Rounding may leave `low` or `high` just outside the edges.
        counts, _ = np.histogram(values.clip(low, high).clip(edges[0], edges[-1]), edges)
        histograms.append(Histogram(CAPTIONS[name], edges.round(6).tolist(), counts.tolist()))
    return histograms


def _round_down(limit: float) -> float:
    """The largest number up to the limit that is 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(limit))
    return float(max(digit * power for digit in (1, 2, 5) if digit * power <= limit * ROUNDING_SLACK))
