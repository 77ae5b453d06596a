"""What is known of an orchard beyond a tile's pixels: the size of its crowns, and their heights."""
