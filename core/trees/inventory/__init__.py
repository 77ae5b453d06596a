"""From tree polygons to an inventory.

    rows and missing trees   planting, which runs: steps -> blocks -> lattice -> tree_rows -> tracks, gaps, hedges
    two flights              matching -> changes
    totals and the report    zones -> summary -> report, report_map

Start with `places`, which explains the complex numbers that the first two lines work with.
"""
