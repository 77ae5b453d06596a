"""Pairing mapped trees with labelled ones."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

OUTLINE_IOU = 0.5
BOX_IOU = 0.4  # DeepForest's convention.


@dataclass(frozen=True)
class Detection:
    mapped: np.ndarray
    labelled: np.ndarray
    partners: np.ndarray  # For each mapped tree, the index of its labelled one, or -1.

    @classmethod
    def of(cls, mapped: np.ndarray, labelled: np.ndarray, boxes: np.ndarray) -> Detection:
        """As many one-to-one pairs as there can be. A box is compared with a crown's bounds."""
        i, j = shapely.STRtree(labelled).query(mapped)
        ours, theirs = np.where(boxes[j], shapely.envelope(mapped[i]), mapped[i]), labelled[j]
        both = shapely.area(shapely.intersection(ours, theirs))
        close = both / (shapely.area(ours) + shapely.area(theirs) - both) >= np.where(
            boxes[j], BOX_IOU, OUTLINE_IOU
        )
        return cls._paired(mapped, labelled, i[close], j[close])

    @classmethod
    def by_centres(cls, mapped: np.ndarray, labelled: np.ndarray, labels_are_points: bool) -> Detection:
        """Where one side is points, each pairs with a crown that it lies in."""
        if labels_are_points:
            i, j = shapely.STRtree(shapely.centroid(labelled)).query(mapped, "intersects")
        else:
            i, j = shapely.STRtree(labelled).query(shapely.centroid(mapped), "intersects")
        return cls._paired(mapped, labelled, i, j)

    @classmethod
    def _paired(cls, mapped: np.ndarray, labelled: np.ndarray, i: np.ndarray, j: np.ndarray) -> Detection:
        links = csr_array((np.ones(len(i)), (i, j)), shape=(len(mapped), len(labelled)))
        return cls(mapped, labelled, maximum_bipartite_matching(links, "column"))

    @property
    def true(self) -> np.ndarray:
        return self.partners >= 0

    @property
    def missed(self) -> np.ndarray:
        return np.delete(self.labelled, self.partners[self.true])

    @property
    def counts(self) -> np.ndarray:
        """Paired, mapped and labelled trees."""
        return np.array([self.true.sum(), len(self.mapped), len(self.labelled)])


def detection_totals(counts: np.ndarray) -> dict[str, float]:
    paired, mapped, labelled = counts.tolist()
    return {
        "f1": 2 * paired / max(mapped + labelled, 1),
        "precision": paired / max(mapped, 1),
        "recall": paired / max(labelled, 1),
        "count_error": abs(mapped - labelled) / max(labelled, 1),
    }
