"""Writing results, so that each appears complete or not at all."""
