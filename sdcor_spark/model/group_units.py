"""Each group's level and spread in each measure, which bring the rows of all groups to common units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.checks.ranges import fillers_of
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.detector import HUGE
from sdcor_spark.core.source import MIN_ROWS

# At each end of a column, this share of a group's values is pulled in, so that faults move nothing.
_TAMED_SHARE = 0.05
_MIXED_ROWS = 20_000
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class GroupUnits:
    """The arrays have a line for each measure, and a place in it for each group."""

    centre: Floats  # NaN where a group has too few values to show it
    spread: Floats
    fillers: dict[int, tuple[float, ...]]  # by measure. They become gaps.

    @classmethod
    def of(cls, samples: Sequence[Floats]) -> Self:
        """From each group's shuffled measures. The two halves of a sample show how much is chance."""
        columns = some_of_each(samples).T
        fillers = {column: found for column, values in enumerate(columns) if (found := fillers_of(values))}
        ties = ties_of(_without(fillers, columns.T))
        halves = [[_figures(_without(fillers, each[half::2]), ties) for half in (0, 1)] for each in samples]
        levels, spreads, counts = np.transpose(halves, (2, 1, 3, 0))
        is_shown, seen = counts >= MIN_ROWS, counts.sum(axis=0).clip(1)
        spread = np.exp(_less_chance(np.log(np.where(is_shown & (spreads > 0), spreads, np.nan)), 1 / seen))
        centre = _less_chance(np.where(is_shown, levels, np.nan), spread**2 / seen)
        centre[~is_shown.all(axis=0)] = np.nan
        return cls(np.where(np.isnan(ties[:, None]), centre, ties[:, None]), spread, fillers)

    def aligned(self, samples: Sequence[Floats], means: Sequence[Floats]) -> "GroupUnits":
        """So that each group's rows lie on their clusters' `means`, which are in common units.

        Where clusters lie far apart, chance in their shares moves a level by more than one cluster is wide.
        """
        shifts, gains = np.zeros(self.centre.shape), np.ones(self.centre.shape)
        for group, (own, mean) in enumerate(zip(samples, means, strict=True)):
            common = self.common(own, np.full(len(own), group))
            (level, errors), middle = tamed(common - mean), mean.mean(axis=0)
            apart = (mean - middle) * np.isfinite(common)
            slope = (errors * apart).sum(axis=0) / (apart**2 + errors**2).sum(axis=0).clip(_TINY)
            shifts[:, group], gains[:, group] = np.nan_to_num(level) - slope * middle, 1 + slope
        is_tied = ~np.isnan(ties_of(_without(self.fillers, some_of_each(samples))))
        shifts[is_tied], gains[is_tied] = 0.0, 1.0
        return GroupUnits(self.centre + shifts * self.spread, self.spread * gains, self.fillers)

    def common(self, measures: Floats, group: Ints) -> Floats:
        common, measures = np.empty(measures.shape, order="F"), _without(self.fillers, measures)
        with np.errstate(over="ignore"):
            for column, values in enumerate(common.T):
                np.subtract(measures[:, column], self.centre[column].take(group, mode="clip"), out=values)
                values /= self.spread[column].take(group, mode="clip")
        return common

    def own(self, common: Floats, group: Ints, column: int | slice = slice(None)) -> Floats:
        return common * self.spread[column, group].T + self.centre[column, group].T

    def only(self, groups: Bools) -> "GroupUnits":
        return GroupUnits(self.centre[:, groups], self.spread[:, groups], self.fillers)


def tamed(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's level, and the rows less that. A gap lies at the level."""
    rows = np.where(np.abs(rows) < HUGE, rows, np.nan)
    ordered, columns, is_seen = np.sort(rows, axis=0), np.arange(rows.shape[1]), ~np.isnan(rows)
    seen = is_seen.sum(axis=0)
    pulled = (_TAMED_SHARE * seen).astype(int)
    least = ordered[pulled, columns]
    above = np.where(is_seen, rows.clip(least, ordered[seen - 1 - pulled, columns]) - least, 0.0)
    mean = above.sum(axis=0) / seen.clip(1)
    return least + mean, (above - mean) * is_seen


def parted(rows: Floats, group: Ints) -> list[Floats]:
    """Each group's rows, which lie together."""
    return np.split(rows, np.bincount(group).cumsum()[:-1])


def some_of_each(samples: Sequence[Floats]) -> Floats:
    return np.concatenate([each[: _MIXED_ROWS // len(samples)] for each in samples])


def ties_of(rows: Floats) -> Floats:
    """Each column's commonest value, where more rows have it than are tamed. NaN for the other columns.

    Such a value, as 0 often is, means the same in every group. It takes the place of their levels.
    """
    ties = np.full(rows.shape[1], np.nan)
    for column, values in enumerate(rows.T):
        distinct, counts = np.unique(values[np.abs(values) < HUGE], return_counts=True)
        if counts.max(initial=0) > max(1, _TAMED_SHARE * counts.sum()):
            ties[column] = distinct[counts.argmax()]
    return ties


def _without(fillers: dict[int, tuple[float, ...]], measures: Floats) -> Floats:
    measures = measures.copy(order="F") if fillers else measures
    for column, values in fillers.items():
        measures[np.isin(measures[:, column], values), column] = np.nan
    return measures


def _figures(rows: Floats, ties: Floats) -> tuple[Floats, Floats, Ints]:
    """Of the values that are no tie: their level, their spread about it or about the tie, and their count."""
    rows = np.where(rows == ties, np.nan, rows)
    (level, residuals), count = tamed(rows), np.isfinite(rows).sum(axis=0)
    deviation = np.sqrt((residuals**2).sum(axis=0) / count.clip(1))
    return level, np.hypot(deviation, np.nan_to_num(level - ties)), count


def _less_chance(halves: Floats, relative_noise: Floats) -> Floats:
    """Each group's figure, drawn toward the typical one as far as chance explains how the groups differ.

    That is James and Stein's estimate. `relative_noise` says how the groups' errors compare, as variances.
    """
    first, second = np.ma.masked_invalid(halves)
    figures = (first + second) / 2
    typical = np.ma.median(figures, axis=1, keepdims=True)
    noise = relative_noise * ((first - second) ** 2 / 4 / relative_noise).mean(axis=1, keepdims=True)
    between = ((figures - typical) ** 2 - noise).mean(axis=1, keepdims=True).clip(0)
    return typical.filled(0.0) + ((figures - typical) * between / (between + noise)).filled(0.0)
