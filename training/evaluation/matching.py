"""Matching mapped trees with labelled ones, one to one, as object detection is scored.

Every mapped and labelled tree that fit each other are a candidate pair. Of these, maximum bipartite matching
(Hopcroft-Karp) keeps as many as it can without using a tree twice.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from .metrics import TreeCounts

OUTLINE_IOU = 0.5  # The least intersection over union of a crown with a labelled outline.
BOX_IOU = 0.4  # The same with a labelled box, by DeepForest's convention.
UNMATCHED = -1


@dataclass(frozen=True)
class TreeMatches:
    mapped: np.ndarray  # Polygons.
    labelled: np.ndarray
    partners: np.ndarray  # For each mapped tree, the index of its labelled one, or UNMATCHED.

    @property
    def is_matched(self) -> np.ndarray:
        """For each mapped tree."""
        return self.partners != UNMATCHED

    @property
    def true_positives(self) -> np.ndarray:
        return self.mapped[self.is_matched]

    @property
    def false_positives(self) -> np.ndarray:
        return self.mapped[~self.is_matched]

    @property
    def found(self) -> np.ndarray:
        """The labelled trees that have a partner, in the order of `true_positives`."""
        return self.labelled[self.partners[self.is_matched]]

    @property
    def missed(self) -> np.ndarray:
        return np.delete(self.labelled, self.partners[self.is_matched])

    @property
    def counts(self) -> TreeCounts:
        return TreeCounts(int(self.is_matched.sum()), len(self.mapped), len(self.labelled))


def match_by_overlap(mapped: np.ndarray, labelled: np.ndarray, is_box: np.ndarray | None = None) -> TreeMatches:
    """Trees fit if they overlap enough. A label that `is_box` is compared with the crown's bounding box."""
    mapped_index, labelled_index = shapely.STRtree(labelled).query(mapped)
    crowns, labels = mapped[mapped_index], labelled[labelled_index]
    against_box = False if is_box is None else is_box[labelled_index]
    crowns = np.where(against_box, shapely.envelope(crowns), crowns)

    intersection = shapely.area(shapely.intersection(crowns, labels))
    union = shapely.area(crowns) + shapely.area(labels) - intersection
    fits = intersection / union >= np.where(against_box, BOX_IOU, OUTLINE_IOU)
    return _choose_pairs(mapped, labelled, mapped_index[fits], labelled_index[fits])


def match_by_points(mapped: np.ndarray, labelled: np.ndarray, labels_are_points: bool) -> TreeMatches:
    """One side is discs around points. A point fits a crown that it lies in."""
    mapped_shapes = mapped if labels_are_points else shapely.centroid(mapped)
    labelled_shapes = shapely.centroid(labelled) if labels_are_points else labelled
    mapped_index, labelled_index = shapely.STRtree(labelled_shapes).query(mapped_shapes, "intersects")
    return _choose_pairs(mapped, labelled, mapped_index, labelled_index)


def _choose_pairs(
    mapped: np.ndarray, labelled: np.ndarray, mapped_index: np.ndarray, labelled_index: np.ndarray
) -> TreeMatches:
    edges = np.ones(len(mapped_index))
    candidates = csr_array((edges, (mapped_index, labelled_index)), shape=(len(mapped), len(labelled)))
    return TreeMatches(mapped, labelled, maximum_bipartite_matching(candidates, perm_type="column"))
