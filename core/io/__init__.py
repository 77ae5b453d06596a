"""Reading inputs, and writing results so that each appears complete or not at all."""
