"""Measures of agreement, from counts that can be added up over blocks and over mosaics."""

from dataclasses import dataclass

import numpy as np

LEVELS = 2**15  # Non-negative float16 values, whose bits sort as they do.


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)


@dataclass(frozen=True)
class Confusion:
    table: np.ndarray  # Rows are labelled classes. A last column counts pixels that the map leaves out.

    @classmethod
    def of(cls, labelled: np.ndarray, mapped: np.ndarray, count: int) -> Confusion:
        cells = labelled.astype(np.uint16) * (count + 1) + np.minimum(mapped, count)
        return cls(np.bincount(cells.ravel(), minlength=count * (count + 1)).reshape(count, -1))

    def __add__(self, other: Confusion) -> Confusion:
        return Confusion(self.table + other.table)

    def by_class(self) -> dict[str, np.ndarray]:
        hits, labelled, mapped = self.table.diagonal(), self.table.sum(1), self.table.sum(0)[:-1]
        return {
            "iou": ratio(hits, labelled + mapped - hits),
            "precision": ratio(hits, mapped),
            "recall": ratio(hits, labelled),
            "f1": ratio(2 * hits, labelled + mapped),
        }

    def totals(self) -> dict[str, float]:
        """Means are over the classes that the labels hold."""
        means = {name: float(values[self.table.any(1)].mean()) for name, values in self.by_class().items()}
        accuracy = float(self.table.trace() / self.table.sum())
        return {"miou": means.pop("iou"), **means, "mpa": means["recall"], "accuracy": accuracy}


@dataclass(frozen=True)
class Roc:
    counts: np.ndarray  # Negatives and positives at each score.

    @classmethod
    def of(cls, scores: np.ndarray, positive: np.ndarray) -> Roc:
        levels = np.abs(scores.clip(0, 65504).astype(np.float16)).view(np.uint16)
        return cls(np.bincount(levels + LEVELS * positive.astype(np.intp), minlength=2 * LEVELS).reshape(2, -1))

    def __add__(self, other: Roc) -> Roc:
        return Roc(self.counts + other.counts)

    def __bool__(self) -> bool:
        return bool(self.counts.any(1).all())

    def curve(self) -> np.ndarray:
        """False and true positive rates, as the threshold falls."""
        passed = self.counts[:, self.counts.any(0)][:, ::-1].cumsum(1)
        return np.c_[[0, 0], passed / passed[:, -1:]]

    def auc(self) -> float:
        false, true = self.curve()
        return float(np.trapezoid(true, false))
