"""Tiled prediction: from a mosaic to stitched classes."""
