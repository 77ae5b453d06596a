"""Procedurally generated imagery with exact labels, for training, the demo and the tests.

The modules `orchard` and `field` each make one scene from a seed. Scenes vary more than real ones do, so that real
imagery looks like one more variant to a network: domain randomization (Tobin et al. 2017).

Unless a name or a comment says otherwise, lengths and heights are in pixels, angles in radians, and colours are
float32 from 0 to 1 with the bands last. The order of the random draws is part of what a seed means: change it, and
the recipes no longer make the bundled models.
"""
