"""Sliding-window prediction: from a mosaic to stitched classes.

A tile is what the network sees at once. A block is a rectangle of tiles, and is one worker's unit of work.

    plan -> tiling -> predict, on the workers -> stitch -> store -> save

`run` drives these steps.
"""
