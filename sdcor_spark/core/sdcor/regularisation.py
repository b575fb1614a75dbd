"""The variance that a cluster is allowed beyond what its own rows show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.scaling import TIED, Column
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_ROWS = 10_000
_LEAST = 1e-8
_LEAST_SPREAD = 1e-12
_TWO_VALUED = 4.0
_TIED_VARIANCE = 0.5
# Departures from a tied column's value score no higher for being rarer than this.
_SELDOM = 0.05
_STEP = 0.25
_WIDEST = 100
_BLUR = 0.01


@dataclass(frozen=True)
class Regulariser:
    floor: Floats  # added to each column's variance
    discrete: Floats  # added too, for a column that moves in jumps
    standardized: bool

    @classmethod
    def of(cls, sample: Floats, standardized: bool) -> Self:
        columns = [Column.of(values) for values in sample[:_ROWS].T]
        if not standardized:
            spreads = np.array([column.spread or 1.0 for column in columns]).clip(_LEAST_SPREAD)
            return cls(_LEAST * spreads**2, np.zeros(len(columns)), False)
        discrete = np.array([_discrete_variance(column, len(columns)) for column in columns])
        return cls(np.full(len(columns), _LEAST), discrete, True)

    def gaussian(self, moments: Moments, variance_ratio: float = 1.0) -> Gaussian:
        covariance = moments.covariance
        variances = covariance.diagonal()
        faded = float(shrinkage(len(variances), moments.count))
        if self.standardized:
            # A column that was constant when scaled can later have any variance, and would drown the rest.
            sphere = np.minimum(variances.sum() / len(variances), _WIDEST * np.maximum(variances, 1))
            extra = faded * sphere + _BLUR * variances + self.discrete
        else:
            extra = faded * variances
        if faded == 1 and variance_ratio == 1:  # diagonal, so wide tables are spared a factorisation
            extra += self.floor
            return Gaussian(
                moments.mean, np.diag(extra), np.diag(extra**-0.5), float(extra.max()), self.floor
            )
        return Gaussian.of(moments.mean, (1 - faded) * covariance, self.floor + extra, variance_ratio)


def shrinkage(width: int, rows: Floats | float) -> Floats:
    """Few rows for their columns show correlations that are not there, so those fade toward a sphere."""
    return np.minimum(1.0, (width / np.maximum(rows, 1.0)) ** 2)


def _discrete_variance(column: Column, width: int) -> float:
    """Without this, a cluster whose dense rows share one value could never take a row with another."""
    if len(column.levels) <= 2:
        return _TWO_VALUED if len(column.levels) == 2 else 0.0
    rounding = _STEP * float(np.diff(column.levels).min()) ** 2
    if column.off_centre >= TIED:
        return rounding
    # A minicluster's radius grows as the root of the width, so the same jump fits inside it at any width.
    return max(rounding, _TIED_VARIANCE * max(1.0, _SELDOM / column.off_centre) / width)
