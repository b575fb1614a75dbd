"""A large value in a skewed column is no surprise, and the noise around it is as large.

So a row far down its cluster's long tails has its distance divided by a stretch. The clusters stay linear:
rules among columns hold, and reasons keep their units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, squared_norms
from sdcor_spark.core.sdcor.tails import tail_ends
from sdcor_spark.core.stats.gaussian import Gaussian

# The squared distance that a row's tails account for, over the sum of its squared deviations along them.
_SLACK = 1.4
# The band of doubt reaches this share above the cut, and less if it holds under this share of the rows.
_BAND = 0.5
_CROWDED = 0.02
_TIE = 1 + 1e-9


@dataclass(frozen=True)
class Tails:
    """One cluster's skewed columns."""

    columns: Ints
    mean: Floats
    deviation: Floats
    low: Floats  # where each tail ends, or the mean on a side that has none
    high: Floats

    @classmethod
    def of(cls, gaussian: Gaussian, rows: Floats) -> Self:
        low, high = tail_ends(rows)
        low, high = np.fmin(low, gaussian.mean), np.fmax(high, gaussian.mean)
        columns = np.flatnonzero(low < high)
        deviation = np.sqrt(np.diag(gaussian.covariance))
        return cls(columns, *(each[columns] for each in (gaussian.mean, deviation, low, high)))

    def accounted(self, rows: Floats, chosen: Ints) -> Floats:
        along = np.stack([rows[:, column].take(chosen) for column in self.columns]).T
        np.clip(along, self.low, self.high, out=along)
        along -= self.mean
        along *= 1 / self.deviation
        along[np.isnan(along)] = 0.0
        return _SLACK * squared_norms(along)


@dataclass(frozen=True)
class Skew:
    tails: tuple[Tails, ...]  # by cluster
    threshold: float = np.inf
    most_stretch: float = 1.0

    @classmethod
    def of(cls, gaussians: Sequence[Gaussian], rows: Floats, cluster: Ints) -> Self | None:
        """None if no cluster has a skewed column."""
        tails = tuple(Tails.of(each, rows[cluster == number]) for number, each in enumerate(gaussians))
        return cls(tails) if any(len(each.columns) for each in tails) else None

    def calibrated(self, rows: Floats, cluster: Ints, distance: Floats, cut: float) -> Self:
        """`cut` is the threshold that the distances would have with no skew.

        Once their tails are accounted for, rows in a band just above it are doubtful. Where there are many,
        they tell how many outliers the table has, but the plain distance is the better guide to which rows
        those are. So the stretch is limited, until as many of the most distant rows are flagged.
        """
        excess = np.sqrt((distance**2 - self._accounted(rows, cluster)).clip(0)) / cut - 1
        band = _BAND * min(1.0, float(np.mean((excess > 0) & (excess <= _BAND))) / _CROWDED)
        doubtful = np.count_nonzero((excess > 0) & (excess <= band))
        ordered = np.sort(np.append(distance[excess <= band], 0.0))
        furthest = max(cut, float(ordered[-1 - doubtful]) * _TIE) if doubtful else np.inf
        threshold = min(furthest, (1 + band) * cut)
        return replace(self, threshold=threshold, most_stretch=furthest / threshold)

    def stretch(self, rows: Floats, cluster: Ints) -> Floats | float:
        if self.most_stretch == 1:
            return 1.0
        return np.sqrt(1 + self._accounted(rows, cluster) / self.threshold**2).clip(max=self.most_stretch)

    def _accounted(self, rows: Floats, cluster: Ints) -> Floats:
        squared = np.zeros(len(rows))
        for number, tails in enumerate(self.tails):
            if len(tails.columns):
                own = np.flatnonzero(cluster == number)
                squared[own] = tails.accounted(rows, own)
        return squared
