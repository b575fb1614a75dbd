"""Scores counted in bounded, mergeable bins, and the accuracy measures that follow from the counts."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints

MAX_BINS = 50_000
INLIER, OUTLIER, UNLABELLED = range(3)
_MAGNITUDE_BITS = np.int64(2**63 - 1)


@dataclass(frozen=True)
class ScoreHistogram:
    """A bin is a score's leading bits. It is exact until there are too many scores, then drops last bits."""

    keys: Ints  # ascending
    counts: np.ndarray  # one line each for INLIER, OUTLIER and UNLABELLED
    dropped_bits: int = 0

    @classmethod
    def empty(cls) -> "ScoreHistogram":
        return cls(np.empty(0, np.int64), np.empty((3, 0)))

    def counting(self, scores: Floats, label: int) -> "ScoreHistogram":
        if not self.dropped_bits and len(scores) > 2 * MAX_BINS:
            # The first scores coarsen the bins, and the rest are then far cheaper to count.
            return self._counting(scores[: 2 * MAX_BINS], label)._counting(scores[2 * MAX_BINS :], label)
        return self._counting(scores, label)

    def _counting(self, scores: Floats, label: int) -> "ScoreHistogram":
        keys = _ordered_bits(scores.view(np.int64)) >> self.dropped_bits
        lowest, highest = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
        if highest - lowest < 4 * len(keys):  # Counting is several times faster than sorting.
            found = np.bincount(np.subtract(keys, lowest, out=keys))
            keys, found = lowest + np.flatnonzero(found), found[found > 0]
        else:
            keys, found = np.unique(keys, return_counts=True)
        counts = np.zeros((3, len(keys)))
        counts[label] = found
        return self + ScoreHistogram(keys, counts, self.dropped_bits)

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        dropped = max(self.dropped_bits, other.dropped_bits)
        keys = np.concatenate([each.keys >> (dropped - each.dropped_bits) for each in (self, other)])
        if not len(keys):
            return self
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        if len(keys) > MAX_BINS:
            # Neighbours stay apart as long as the highest bit in which they differ is kept.
            differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
            surplus = int(np.partition(differences, -MAX_BINS)[-MAX_BINS]).bit_length()
            keys, dropped = keys >> surplus, dropped + surplus
        new = np.diff(keys, prepend=keys[0] - 1)
        bins = np.empty(len(keys), np.intp)
        bins[order] = np.cumsum(new != 0) - 1
        counts = np.stack([np.bincount(bins, line) for line in np.hstack([self.counts, other.counts])])
        return ScoreHistogram(keys[new != 0], counts, dropped)

    @property
    def scores(self) -> Floats:
        """The lower edge of each bin."""
        return _ordered_bits(self.keys << self.dropped_bits).view(np.float64)

    @property
    def has_both_labels(self) -> bool:
        return bool(self.counts[INLIER].any() and self.counts[OUTLIER].any())

    def curves(self) -> tuple[Floats, Floats, Floats]:
        """False positive rate, recall and precision as the cut comes down from the top score."""
        labelled = self.counts[:UNLABELLED, self.counts[:UNLABELLED].any(axis=0)]
        false, true = labelled[:, ::-1].cumsum(axis=1)
        return false / false[-1], true / true[-1], true / (true + false)

    def auroc(self) -> float:
        false_rate, recall, _ = self.curves()
        return float(np.diff(false_rate, prepend=0) @ (recall - np.diff(recall, prepend=0) / 2))

    def average_precision(self) -> float:
        _, recall, precision = self.curves()
        return float(np.diff(recall, prepend=0) @ precision)


def _ordered_bits(bits: Ints) -> Ints:
    """Between a double's bits and an integer in the same order, either way."""
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS) if bits.min(initial=0) < 0 else bits
