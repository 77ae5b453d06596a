"""The largest inputs that are taken. They lie well above real flights, and bound what a bad file costs."""

# Rasters.
SIDE = 250_000  # Pixels in the width, or in the height.
PIXELS = 20_000_000_000
BANDS = 256
STORED_BLOCK_BYTES = 2**28  # Of one tile or strip in a file, all bands together.
UPSAMPLING = 3.5  # How many times as large as the working grid's pixels a mosaic's may be.
DOWNSAMPLING = 200  # And how many times as small.

# Models.
TILE = 4096  # Pixels a side.
MODEL_BYTES = 2**30
TENSOR_VALUES = 2**28  # Of any one step in a network.

# Vector layers.
LAYER_BYTES = 2**31
FEATURES = 5_000_000
VERTICES = 50_000_000  # In the whole layer.
POLYGON_VERTICES = 5_000_000  # In any one polygon.

# Prescriptions.
CELLS = 200_000_000  # Of the grid over the field.
