"""Telling weeds from the crop with more than a tile in view: by the rows, and by the user's choices."""
