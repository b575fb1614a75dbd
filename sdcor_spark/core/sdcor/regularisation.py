"""The variance that a cluster is allowed beyond what its own rows show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.scaling import TIED, Column
from sdcor_spark.core.sdcor.linear_rules import exact_rules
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
_OFF_GRID = 0.01
# A tied count's jumps are allowed for up to this many steps, and only in part if they are rarer than this.
_SMALL_COUNT, _OCCASIONAL = 20, 0.02
_WIDEST = 100
_BLUR = 0.01
# With more shrinkage than this a cluster has too few rows to show that it keeps a rule.
_TRUSTED_SHRINKAGE = 0.05


@dataclass(frozen=True)
class Regulariser:
    floor: Floats  # added to each column's variance
    discrete: Floats  # added too, for a column that moves in jumps
    rules: Floats  # directions that get only the floor
    standardized: bool

    @classmethod
    def of(cls, sample: Floats, standardized: bool) -> Self:
        columns = [Column.of(values) for values in sample[:_ROWS].T]
        if not standardized:
            spreads = np.array([column.spread or 1.0 for column in columns]).clip(_LEAST_SPREAD)
            return cls(_LEAST * spreads**2, np.zeros(len(columns)), np.empty((len(columns), 0)), False)
        discrete = np.array([_discrete_variance(column, len(columns)) for column in columns])
        # One-hot columns obey a rule too, but a rare category is no breach of it.
        rules = exact_rules(sample, np.array([len(column.levels) > 2 for column in columns]))
        return cls(np.full(len(columns), _LEAST), discrete, rules, True)

    def gaussian(self, moments: Moments, variance_ratio: float = 1.0) -> Gaussian:
        covariance = moments.covariance
        variances = np.diag(covariance)
        # Few rows for their columns show correlations that are not there, so those fade toward a sphere.
        shrinkage = min(1.0, (len(variances) / max(moments.count, 1.0)) ** 2)
        if self.standardized:
            # A column that was constant when scaled can later have any variance, and would drown the rest.
            sphere = np.minimum(variances.mean(), _WIDEST * np.maximum(variances, 1))
            extra = shrinkage * sphere + _BLUR * variances + self.discrete
        else:
            extra = shrinkage * variances
        if shrinkage == 1 and variance_ratio == 1:  # diagonal, so wide tables are spared a factorisation
            extra += self.floor
            return Gaussian(
                moments.mean, np.diag(extra), np.diag(extra**-0.5), float(extra.max()), self.floor
            )
        covariance = (1 - shrinkage) * covariance
        if shrinkage < _TRUSTED_SHRINKAGE and self.rules.size:
            ruled = self.rules.any(axis=1)
            root = self._along_rules * np.sqrt(extra * ruled)
            covariance, extra = covariance + root @ root.T, extra * ~ruled
        return Gaussian.of(moments.mean, covariance, self.floor + extra, variance_ratio)

    @cached_property
    def _along_rules(self) -> Floats:
        """Projects onto the directions in which a row can move and keep every rule."""
        return np.eye(len(self.rules)) - self.rules @ self.rules.T


def _discrete_variance(column: Column, width: int) -> float:
    """Without this, a cluster whose dense rows share one value could never take a row with another."""
    if len(column.levels) <= 2:
        return _TWO_VALUED if len(column.levels) == 2 else 0.0
    step = _grid_step(column.levels)
    if column.off_centre >= TIED:
        return _STEP * step**2
    jump = _TIED_VARIANCE * max(1.0, _SELDOM / column.off_centre)
    # A small count has too few values to show a tail, so its cluster must take them in. Once scaled, its mean
    # squared jump is one over the share of rows that jump. A barely tied column needs none of that.
    count_jump = min(1 / max(column.off_centre, _OCCASIONAL) - 1 / TIED, (_SMALL_COUNT * step) ** 2)
    # A minicluster's radius grows as the root of the width, so the same jump fits inside it at any width.
    return max(_STEP * step**2, max(jump, count_jump) / width)


def _grid_step(levels: Floats) -> float:
    """The least step if most are multiples of it, as in a count that skips some values. Otherwise 0."""
    steps = np.diff(levels)
    least = float(steps.min())
    over = steps % least
    return least if np.median(np.minimum(over, least - over)) < _OFF_GRID * least else 0.0
