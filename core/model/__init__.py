"""Model files: their cards, the inputs they take, and the runtimes that run them."""
