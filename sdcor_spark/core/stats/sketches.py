"""Small summaries of many values. Each has a fixed size, and two of a kind merge with `+`."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints

_POINTS = 256
_TRIMMED = 0.05
# Of the eight bits of each value of a byte.
_SIGNS = 2 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1


@dataclass(frozen=True)
class Quantiles:
    """Evenly spaced quantiles, or the values themselves while they are few."""

    points: Floats
    count: int
    # These three are exact.
    total: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Floats) -> "Quantiles":
        ranks = (np.arange(_POINTS) + 0.5) * len(values) / _POINTS
        ordered = np.sort(values)
        points = ordered if len(values) <= _POINTS else ordered[ranks.astype(int)]
        ends = ordered[[0, -1]].tolist() if len(values) else [np.inf, -np.inf]
        return cls(points, len(values), float(ordered.sum()), *ends)

    def __add__(self, other: "Quantiles") -> "Quantiles":
        points, count = np.concatenate([self.points, other.points]), self.count + other.count
        order = np.argsort(points, kind="stable")
        exact = self.total + other.total, min(self.lowest, other.lowest), max(self.highest, other.highest)
        if count <= _POINTS:
            return Quantiles(points[order], count, *exact)
        weights = np.concatenate([each._weights for each in (self, other)])[order]
        wanted = (np.arange(_POINTS) + 0.5) * count / _POINTS
        return Quantiles(np.interp(wanted, weights.cumsum() - weights / 2, points[order]), count, *exact)

    @property
    def _weights(self) -> Floats:
        return np.full(len(self.points), self.count / max(1, len(self.points)))

    @property
    def middle(self) -> Floats:
        """The points without the extremes."""
        cut = int(_TRIMMED * len(self.points))
        return self.points[cut : len(self.points) - cut]

    def level_and_spread(self) -> tuple[float, float]:
        """The mean, and the mean distance from it, without the extremes: single rows are the model's job."""
        middle = self.middle
        if middle[0] == middle[-1]:
            return float(middle[0]), 0.0
        return float(middle.mean()), float(np.abs(middle - middle.mean()).mean())


@dataclass(frozen=True)
class Distinct:
    """The lowest hashes, with their counts: a sample of the distinct values that all periods agree on."""

    hashes: Ints
    counts: Ints
    size: int

    @classmethod
    def of(cls, hashes: Ints, size: int) -> "Distinct":
        found, counts = np.unique(hashes, return_counts=True)
        return cls(found[:size].copy(), counts[:size].copy(), size)

    def __add__(self, other: "Distinct") -> "Distinct":
        found, place = np.unique(np.concatenate([self.hashes, other.hashes]), return_inverse=True)
        counts = np.bincount(place, np.concatenate([self.counts, other.counts])).astype(np.int64)
        return Distinct(found[: self.size], counts[: self.size], self.size)

    def cut_to(self, size: int) -> "Distinct":
        return Distinct(self.hashes[:size], self.counts[:size], min(size, self.size))

    @property
    def is_complete(self) -> bool:
        return len(self.hashes) < self.size

    def repeated(self) -> tuple[float, int]:
        """The share of the distinct values that come more than once, and how many that is read from."""
        return float((self.counts > 1).mean()), len(self.hashes)

    def shared_with(self, earlier: "Distinct") -> tuple[float, int]:
        """The share of the distinct values that `earlier` holds just as often, and how many were compared."""
        ends = [each.hashes[-1] for each in (self, earlier) if not each.is_complete]
        compared = int((self.hashes <= min(ends)).sum()) if ends else len(self.hashes)
        _, here, there = np.intersect1d(self.hashes, earlier.hashes, assume_unique=True, return_indices=True)
        return float((self.counts[here] == earlier.counts[there]).sum()) / max(1, compared), compared


@dataclass(frozen=True)
class Checksum:
    """Knows a set of rows again in any order, and tells about how many of them another set does not share.

    Each bit of a row's hash adds 1 or -1 to its own sum. Shared rows cancel in the difference of two sets'
    sums, and the square of what is left averages the number of the others (Alon, Matias and Szegedy).
    """

    sums: Ints

    @classmethod
    def of(cls, hashes: Ints) -> "Checksum":
        bytes_by_place = np.ascontiguousarray(hashes).view(np.uint8).reshape(-1, 8).T
        return cls(np.concatenate([np.bincount(each, minlength=256) @ _SIGNS for each in bytes_by_place]))

    def __add__(self, other: "Checksum") -> "Checksum":
        return Checksum(self.sums + other.sums)

    def rows_apart(self, other: "Checksum") -> float:
        """Those in only one of the sets, with a standard error of 18%. A changed row counts twice."""
        return float(np.mean((self.sums - other.sums).astype(float) ** 2))
