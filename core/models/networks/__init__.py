"""The segmentation networks, in torch. Start at `segmenter`, which builds the one that a card names.

Feature maps are (batch, channels, rows, columns) throughout. Model files store each weight under the names of the
attributes that lead to it, so no attribute that holds a layer may be renamed.
"""
