"""One module per bundled model; each runs as `python -m agriseg.training.recipes.NAME`."""
