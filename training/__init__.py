"""Generated scenes, augmentation, fitting, and the recipes of the bundled models."""

from .. import core  # noqa: F401  (turns usage reports off before torch or timm is imported)
