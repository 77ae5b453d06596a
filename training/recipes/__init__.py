"""How the bundled models are trained.

`trees`, `trees_fast`, `weeds_nir` and `weeds_rgb` each hold one model's card, its examples and its schedule, and
run as `python -m agriseg.training.recipes.NAME DATA WORK`. The other modules serve them. Every random draw is
seeded, so the order of the draws is part of a recipe.
"""
