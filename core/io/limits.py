"""The largest inputs that are taken. They lie well above real flights, and bound what a bad file costs."""

SIDE = 250_000  # Pixels.
PIXELS = 20_000_000_000
BANDS = 256
STORED_BLOCK_BYTES = 2**28  # Of one tile or strip in a file, all bands together.
UPSAMPLING, DOWNSAMPLING = 3.5, 200
TILE = 4096  # Pixels a side, of a model.
MODEL_BYTES = 2**30
TENSOR_VALUES = 2**28  # Of any one step in a network.
LAYER_BYTES = 2**31
FEATURES = 5_000_000
VERTICES, POLYGON_VERTICES = 50_000_000, 5_000_000
CELLS = 200_000_000  # Of a prescription's grid.
