"""An orchard's summary as one page for a grower: totals, a map, histograms and a table."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely

from ...io.pages import embed_png, write_page
from ...io.vector.shapes import centroids

MAP_PIXELS, BITS = (1400, 800), 4
SIZES = ("#d9c15a", "#7fb356", "#26734d")  # Small, usual and large crowns.
SMALL, LARGE = 0.6, 1.4  # Of the median area.
MISSING, LINE = "#d1352b", "#555555"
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
CHARTS = {"diam_m": "Crown diameter (m)", "height_m": "Height (m)", "ndvi": "Vigour (NDVI)"}
MOST_ROWS = 14  # What fits on the page.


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
    """`zones` has their `names` and `shapes`, which like the others are in metres."""
    columns, area = [name for name in COLUMNS if name in table], shapely.area(crowns)
    rows = [
        [name, *(_cell(table[c][row], COLUMNS[c][1]) for c in columns)]
        for row, name in enumerate(zones["names"][:MOST_ROWS])
    ]
    sized = totals["area_m2"] is not None  # Trees may be mere points.
    measured = measures if sized else measures.drop(columns="diam_m")
    charts = {label: _histogram(measured[name].to_numpy()) for name, label in CHARTS.items() if name in measured}
    typical = float(np.median(area)) if len(area) else 0.0
    write_page(
        path,
        "orchard.html",
        title=title,
        totals=totals,
        heads=[zones["kind"], *(COLUMNS[name][0] for name in columns)],
        rows=rows,
        more=len(zones["names"]) - len(rows),
        map=_map(zones, crowns, np.digitize(area, (SMALL * typical, LARGE * typical)), missing)
        if len(area)
        else None,
        sized=sized,
        colours=SIZES,
        limits=(SMALL * typical, LARGE * typical),
        missing=MISSING,
        charts={label: chart for label, chart in charts.items() if chart},
    )


def _cell(value: Any, style: str) -> str:
    return "not determined" if pd.isna(value) else format(value, style)


def _histogram(values: np.ndarray) -> dict[str, Any] | None:
    if not (values := values[np.isfinite(values)]).size:
        return None
    low, high = np.percentile(values, (0.5, 99.5))
    step = _round_length(max(high - low, 0.1) / 8)
    edges = np.arange(np.floor(low / step), np.floor(high / step) + 2) * step
    return {"edges": edges.round(6).tolist(), "counts": np.histogram(values.clip(low, high), edges)[0].tolist()}


def _round_length(most: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(most))
    return float(max(n * power for n in (1, 2, 5) if n * power <= most * 1.0001))


def _map(zones: dict[str, Any], crowns: np.ndarray, sizes: np.ndarray, missing: np.ndarray) -> dict[str, Any]:
    west, south, east, north = shapely.total_bounds(np.r_[crowns, zones["shapes"]])
    scale = 0.94 * min(MAP_PIXELS[0] / (east - west), MAP_PIXELS[1] / (north - south))
    width, height = MAP_PIXELS[0], round(scale * (north - south) / 0.94) + 30
    image = np.full((height, width, 3), 255, np.uint8)

    def pixels(points: np.ndarray) -> np.ndarray:
        return (points - ((west + east) / 2, (south + north) / 2)) * (scale, -scale) + (width / 2, height / 2 - 15)

    def rings(shapes: np.ndarray) -> list[np.ndarray]:
        points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shapes)), return_index=True)
        return (
            np.split((pixels(points) * 2**BITS).astype(np.int32), np.flatnonzero(np.diff(ring)) + 1)
            if len(ring)
            else []
        )

    def colour(text: str) -> list[int]:
        return list(bytes.fromhex(text[1:]))[::-1]

    for size, text in enumerate(SIZES):
        for ring in rings(crowns[sizes == size]):  # One by one, since overlaps would cancel.
            cv2.fillPoly(image, [ring], colour(text), cv2.LINE_AA, BITS)
    radius = np.sqrt(np.median(shapely.area(crowns)) / np.pi) * scale
    if radius > 4:
        cv2.polylines(image, rings(crowns), True, (255, 255, 255), 1, cv2.LINE_AA, BITS)
    cv2.polylines(image, rings(zones["shapes"]), True, colour(LINE), 1, cv2.LINE_AA, BITS)
    for x, y in pixels(centroids(missing)).astype(int).tolist():
        size = int(np.clip(1.3 * radius, 3, 20))
        cv2.drawMarker(image, (x, y), colour(MISSING), cv2.MARKER_TILTED_CROSS, size, 1 + (size > 6), cv2.LINE_AA)
    labels = zip(zones["names"][:MOST_ROWS], pixels(centroids(zones["shapes"])).tolist(), strict=False)
    bar = _round_length(width / 6 / scale)
    return {"png": embed_png(image), "size": (width, height), "labels": list(labels), "bar": (bar, bar * scale)}
