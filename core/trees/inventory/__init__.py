"""From tree polygons to an inventory: rows, gaps, matches between flights, totals and the report."""
