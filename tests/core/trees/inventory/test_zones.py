"""Each tree, and each square metre of canopy, is counted once."""

import numpy as np
import pandas
import pytest
import shapely
import shapely.ops

from agriseg.core.trees.inventory.zones import zone_by_blocks, zone_by_plots

NONE_MISSING = np.array([], object)


@pytest.mark.parametrize("end", [(1, 0), (0, 1), (1, 1), (1, -1)])
def test_a_tree_on_the_line_between_two_plots_is_in_one_of_them(end):
    line = shapely.LineString(np.outer([-10, 10], end))
    plots = shapely.get_parts(shapely.ops.split(shapely.box(-5, -5, 5, 5), line))
    zones = zone_by_plots(plots, shapely.box([-1], -1, 1, 1), NONE_MISSING, None)
    assert len(plots) == 2
    assert len(zones.trees) == 1


def test_canopy_that_two_crowns_share_counts_once():
    crowns = shapely.box([0, 1], 0, [2, 3], 2)
    _, zones = zone_by_blocks(pandas.Series([1, 1]), crowns, NONE_MISSING, None, bounded=False)
    assert zones.canopy_m2.tolist() == [6]
