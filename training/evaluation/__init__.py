"""Comparing a map with labels. None of this needs torch."""
