"""From a user's mosaics and labels to a dataset in memory, and from that to tiles and validation scores.

`labelled_mosaic` opens the files, `design` chooses the model's card, `reader` reads the labelled pixels as
patches, and `holdout` splits those into training and validation data. `dataset` runs these steps, and none of them
needs torch. During training, `sampling` draws tiles from the one part, and `validation` scores on the other.
"""
