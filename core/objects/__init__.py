"""From a class raster to objects: split, traced, joined across blocks, smoothed and measured."""
