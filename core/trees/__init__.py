"""From canopy to trees: the size of the crowns, their heights, splitting and measuring."""
