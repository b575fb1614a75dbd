"""Each group's level and spread in each measure, which bring the rows of all groups to common units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.detector import HUGE

# At each end of a column, this share of a group's values is pulled in, so that faults move nothing.
_TAMED_SHARE = 0.05
_STRETCHES = 10
_ROWS_FOR_EDGES = 20_000


@dataclass(frozen=True)
class GroupUnits:
    """A line for each measure, and a place in it for each group."""

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, samples: Sequence[Floats]) -> Self:
        """From each group's shuffled measures. The two halves of a sample show how much is chance."""
        centres, spreads = np.transpose(
            [[_level_and_spread(each[half::2]) for half in (0, 1)] for each in samples], (2, 1, 3, 0)
        )
        rows = np.array([len(each) for each in samples])
        logs = np.log(np.where(spreads > 0, spreads, np.nan))
        spread = np.exp(_less_chance(logs, 1 / rows))
        centre = _less_chance(centres, spread**2 / rows)
        # A value that many rows share, such as 0, means the same in every group.
        has_ties = [len(each) < 2 * _STRETCHES - 1 for each in edges_of(samples, 2 * _STRETCHES)]
        centre[has_ties], spread[has_ties] = 0.0, 1.0
        return cls(centre, spread)

    def common(self, measures: Floats, group: Ints) -> Floats:
        common = np.empty(measures.shape, order="F")
        with np.errstate(over="ignore"):
            for column, values in enumerate(common.T):
                np.subtract(measures[:, column], self.centre[column].take(group, mode="clip"), out=values)
                values /= self.spread[column].take(group, mode="clip")
        return common

    def own(self, common: Floats, group: Ints, column: int | slice = slice(None)) -> Floats:
        return common * self.spread[column, group].T + self.centre[column, group].T

    def only(self, groups: Bools) -> "GroupUnits":
        return GroupUnits(self.centre[:, groups], self.spread[:, groups])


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


def edges_of(samples: Sequence[Floats], stretches: int = _STRETCHES) -> list[Floats]:
    """For each column, the distinct values that part all groups' rows into about equal stretches."""
    some = np.concatenate([each[: _ROWS_FOR_EDGES // len(samples)] for each in samples])
    given = (np.sort(values[np.isfinite(values)]) for values in some.T)
    places = np.arange(1, stretches) / stretches
    return [np.unique(each[(places * len(each)).astype(int)] if len(each) else each) for each in given]


def _level_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    level, residuals = tamed(rows)
    return level, np.sqrt((residuals**2).sum(axis=0) / np.isfinite(rows).sum(axis=0).clip(1))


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
