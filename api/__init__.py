"""The Python calls: one for each job, which `agriseg` offers under the same names."""

from .learning import assess, export, train
from .mapping import map_trees, map_weeds, segment, vectorize
from .orchard import compare, measure, rows, summarize
from .spraying import cover, spray

__all__ = [
    "assess",
    "compare",
    "cover",
    "export",
    "map_trees",
    "map_weeds",
    "measure",
    "rows",
    "segment",
    "spray",
    "summarize",
    "train",
    "vectorize",
]
