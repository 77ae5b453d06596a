"""An orchard's totals, by block or by plot."""

import numpy as np
import pandas as pd
import shapely

from ...io.vector.layer import is_number, to_floats
from ...io.vector.shapes import M2_PER_HA, equivalent_diameter
from ...polygonize.overlay import covered_area
from .zones import Zones

AVERAGED_FIELDS = ("ndvi", "ndre", "height_m")
CROWN_COLUMNS = ("canopy_m2", "cover_pct", "mean_m2", "median_m2", "min_m2", "max_m2", "diam_m")


def list_measures(fields: pd.DataFrame, crowns: np.ndarray) -> pd.DataFrame:
    """What is averaged or charted of each crown: its size in metres, and some of its `fields` if it has them."""
    area = shapely.area(crowns)
    measures = pd.DataFrame({"area_m2": area, "diam_m": equivalent_diameter(area)})
    for name in AVERAGED_FIELDS:
        if name in fields and is_number(fields[name]):
            measures[name] = to_floats(fields[name])
    return measures


def total_zones(zones: Zones, measures: pd.DataFrame, checked: np.ndarray) -> pd.DataFrame:
    """A row for each zone, in which what is not determined is empty.

    `checked` marks the crowns among which missing trees could be told.
    """
    every_zone = pd.RangeIndex(len(zones.shapes))
    by_zone = measures.assign(checked=checked).loc[zones.trees.index].groupby(zones.trees.to_numpy())
    means = by_zone.mean().reindex(every_zone)
    sizes = by_zone["area_m2"].agg(["median", "min", "max"]).reindex(every_zone)
    count = zones.trees.value_counts().reindex(every_zone, fill_value=0)
    missing = zones.missing.value_counts().reindex(every_zone, fill_value=0)

    unseen = zones.ground_m2 == 0
    ground_m2 = np.where(unseen, np.nan, zones.ground_m2)
    all_checked = checked.any() and checked.all()
    missing_known = (means["checked"] > 0) | (missing > 0) | (all_checked & ~unseen)
    table = pd.DataFrame(
        {
            "count": count.astype("Int64").mask(unseen & (count == 0)),
            "missing": missing.astype("Int64").where(missing_known),
            "area_ha": (zones.ground_m2 / M2_PER_HA).round(4),
            "per_ha": (M2_PER_HA * count / ground_m2).round(1),
            "canopy_m2": np.where(unseen, np.nan, zones.canopy_m2).round(2),
            "cover_pct": (100 * zones.canopy_m2 / ground_m2).round(2),
            "mean_m2": means["area_m2"].round(2),
            "median_m2": sizes["median"].round(2),
            "min_m2": sizes["min"].round(2),
            "max_m2": sizes["max"].round(2),
            "diam_m": means["diam_m"].round(2),
        }
    )
    return table.join(means.filter(AVERAGED_FIELDS).round(3))


def total_orchard(zones: Zones, table: pd.DataFrame, crowns: np.ndarray | None) -> dict[str, float | None]:
    """Over all zones. Plots may overlap, so for them the canopy is measured again from the `crowns`."""
    canopy_m2 = zones.canopy_m2
    if crowns is not None:
        canopy_m2 = covered_area(np.array([shapely.union_all(zones.shapes)]), crowns)
    seen = zones.ground_m2 > 0
    cover_pct = 100 * zones.canopy_m2[seen].sum() / zones.ground_m2[seen].sum() if seen.any() else None
    return {
        "count": zones.trees.index.nunique(),
        "gaps": zones.missing.index.nunique() if table["missing"].notna().any() else None,
        "area_m2": float(canopy_m2.sum()),
        "cover_pct": None if cover_pct is None else float(cover_pct),
    }
