"""From weed polygons to a prescription, and the files that terminals read."""
