"""Measures of agreement, from counts that can be added up over blocks and over mosaics."""

from dataclasses import dataclass

import numpy as np

SCORE_LEVELS = 2**15  # The non-negative float16 values. Read as integers, their bits sort as they do.
HIGHEST_SCORE = int(np.finfo(np.float16).max)


@dataclass(frozen=True)
class ConfusionMatrix:
    """Pixel counts, with a row for each labelled class and a column for each mapped one.

    One more column, the last, counts the pixels where the map has no data.
    """

    counts: np.ndarray

    @classmethod
    def count(cls, labelled: np.ndarray, mapped: np.ndarray, class_count: int) -> ConfusionMatrix:
        """From two arrays of class numbers. Any mapped number beyond the classes is no data."""
        width = class_count + 1
        rows = labelled.astype(np.uint16)
        columns = np.minimum(mapped, class_count)
        counts = np.bincount((rows * width + columns).ravel(), minlength=class_count * width)
        return cls(counts.reshape(class_count, width))

    def __add__(self, other: ConfusionMatrix) -> ConfusionMatrix:
        return ConfusionMatrix(self.counts + other.counts)

    @property
    def labelled(self) -> np.ndarray:
        """The labelled pixels of each class."""
        return self.counts.sum(axis=1)

    @property
    def mapped(self) -> np.ndarray:
        """The mapped pixels of each class."""
        return self.counts[:, :-1].sum(axis=0)

    @property
    def unmapped(self) -> np.ndarray:
        """The labelled pixels of each class where the map has no data."""
        return self.counts[:, -1]

    def score_classes(self) -> dict[str, np.ndarray]:
        """Intersection over union (IoU), precision, recall and F1, for each class. Nothing out of nothing is 0."""
        hits = self.counts.diagonal()
        either = self.labelled + self.mapped - hits
        return {
            "iou": hits / np.maximum(either, 1),
            "precision": hits / np.maximum(self.mapped, 1),
            "recall": hits / np.maximum(self.labelled, 1),
            "f1": 2 * hits / np.maximum(self.labelled + self.mapped, 1),
        }

    def score(self) -> dict[str, float]:
        """Macro averages over the classes that the labels hold, and the overall accuracy."""
        present = self.labelled > 0
        means = {name: float(values[present].mean()) for name, values in self.score_classes().items()}
        return {
            "miou": means["iou"],
            "precision": means["precision"],
            "recall": means["recall"],
            "f1": means["f1"],
            "mpa": means["recall"],  # Mean pixel accuracy is another name for it.
            "accuracy": float(self.counts.trace() / self.counts.sum()),
        }


@dataclass(frozen=True)
class RocHistogram:
    """How many negatives and positives got each score, which is all that a ROC curve needs.

    The bins are the float16 values, so they suit scores of any scale: fractions, percentages or bytes.
    """

    counts: np.ndarray  # (2, SCORE_LEVELS): the negatives, then the positives.

    @classmethod
    def count(cls, scores: np.ndarray, is_positive: np.ndarray) -> RocHistogram:
        rounded = scores.clip(0, HIGHEST_SCORE).astype(np.float16)
        levels = np.abs(rounded).view(np.uint16)  # Without `abs`, -0.0 would keep its sign bit.
        bins = levels + SCORE_LEVELS * is_positive.astype(np.intp)
        return cls(np.bincount(bins, minlength=2 * SCORE_LEVELS).reshape(2, SCORE_LEVELS))

    def __add__(self, other: RocHistogram) -> RocHistogram:
        return RocHistogram(self.counts + other.counts)

    @property
    def has_curve(self) -> bool:
        """A curve needs both negatives and positives."""
        return bool(self.counts.any(axis=1).all())

    @property
    def curve(self) -> np.ndarray:
        """(2, points): the false and the true positive rates, as the threshold falls."""
        used = self.counts[:, self.counts.any(axis=0)]
        above_threshold = used[:, ::-1].cumsum(axis=1)
        rates = above_threshold / above_threshold[:, -1:]
        return np.column_stack([(0, 0), rates])

    @property
    def auc(self) -> float:
        """The area under the curve: the chance that a positive scores higher than a negative."""
        false_rates, true_rates = self.curve
        return float(np.trapezoid(true_rates, false_rates))


@dataclass(frozen=True)
class TreeCounts:
    """The outcome of matching mapped trees with labelled ones."""

    matched: int = 0
    mapped: int = 0
    labelled: int = 0

    def __add__(self, other: TreeCounts) -> TreeCounts:
        return TreeCounts(self.matched + other.matched, self.mapped + other.mapped, self.labelled + other.labelled)

    def score(self) -> dict[str, float]:
        return {
            "f1": 2 * self.matched / max(self.mapped + self.labelled, 1),
            "precision": self.matched / max(self.mapped, 1),
            "recall": self.matched / max(self.labelled, 1),
            "count_error": abs(self.mapped - self.labelled) / max(self.labelled, 1),
        }
