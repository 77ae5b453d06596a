"""Reading and writing vector layers as GeoDataFrames, and measuring them in metres."""
