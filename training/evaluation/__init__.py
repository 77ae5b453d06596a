"""Comparing a map with reference labels. None of this needs torch.

`alignment` puts both on one grid with one legend, and `comparison` counts where they agree: pixel by pixel with
`metrics`, and tree by tree with `matching`. `spraying` compares the prescriptions that the two would give.
`report` and `mistakes` show the result.
"""
