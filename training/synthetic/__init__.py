"""Generated imagery with exact labels, for training, the demo and the tests."""
