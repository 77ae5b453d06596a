"""Reading rasters: what their bands are, which pixels are valid, and where they lie on the ground."""
