"""From a class raster to polygons: traced in blocks, joined across them, and smoothed."""
