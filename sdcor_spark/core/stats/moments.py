"""Count, mean and scatter that merge exactly, so that partitions can be reduced apart."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats


@dataclass(frozen=True)
class Moments:
    count: float
    mean: Floats
    scatter: Floats  # centred: raw sums of squares would lose a small spread beside a large mean

    @classmethod
    def of(cls, rows: Floats) -> "Moments":
        mean = rows.sum(axis=0) / max(1, len(rows))
        centred = rows - mean
        return cls(float(len(rows)), mean, centred.T @ centred)

    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        if not (self.count and other.count):
            return other if other.count else self
        count = self.count + other.count
        shift = other.mean - self.mean
        scatter = self.scatter + other.scatter
        scatter += np.outer(shift, shift * (self.count * other.count / count))
        return Moments(count, self.mean + shift * (other.count / count), scatter)

    def weighted(self, weight: float) -> "Moments":
        """As if each row had been seen `weight` times."""
        return Moments(self.count * weight, self.mean, self.scatter * weight)

    @property
    def covariance(self) -> Floats:
        return self.scatter / max(self.count - 1, 1.0)
