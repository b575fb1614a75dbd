"""Columns on one scale, so that no unit or origin changes a result."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.quantiles import quantile

_NORMAL_10_TO_90 = 2.563
# A column is tied when fewer of its values than this differ from the commonest.
TIED = 0.5
STRAY_SHARE = 0.001
# In a constant column, the largest departure seen is this many spreads.
_DEPARTURE = 1e3
# And a spread is at least this share of the value, so that its last few bits are no departure.
_SAME_NUMBER = 1e-10


@dataclass(frozen=True)
class Column:
    """What one column's finite values look like. Its few strays count for nothing but `furthest`."""

    centre: float
    spread: float  # the standard deviation of a normal column; 0 for a constant one
    furthest: float
    off_centre: float  # the share of values that differ from the centre
    levels: Floats  # the distinct values, in order

    @classmethod
    def of(cls, values: Floats) -> Self:
        values = np.sort(values[np.isfinite(values)])
        if not len(values):
            return cls(0.0, 0.0, 0.0, 0.0, values)
        low, centre, high = (quantile(values, share) for share in (0.1, 0.5, 0.9))
        away = np.abs(values - centre)
        strays = min(max(1, int(STRAY_SHARE * len(values))), len(values) - 1)
        usual = away <= np.partition(away, -1 - strays)[-1 - strays]
        kept = values[usual]
        levels = kept[np.append(True, kept[1:] > kept[:-1])]
        off_centre = np.count_nonzero(away > 0) / len(away)
        spread = (high - low) / _NORMAL_10_TO_90
        if off_centre < TIED or len(levels) <= 2:
            largest = away[usual].max()
            spread = largest and largest * np.sqrt(np.mean((away[usual] / largest) ** 2))
        return cls(float(centre), float(spread), float(away.max()), off_centre, levels)

    @property
    def unit(self) -> float:
        """The spread, or for a constant column something so small that any departure scores high."""
        tiny = max(self.furthest / _DEPARTURE, _SAME_NUMBER * abs(self.centre))
        return self.spread or tiny or _SAME_NUMBER


@dataclass(frozen=True)
class Scaling:
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, sample: Floats, standardize: bool) -> "Scaling":
        """The sample may hold gaps and infinities, and a column may hold nothing else."""
        columns = [Column.of(values) for values in sample.T]
        centre = np.array([column.centre for column in columns])
        spread = np.array([column.unit if standardize else 1.0 for column in columns])
        return cls(centre, spread)

    def apply(self, rows: Floats) -> Floats:
        """A new array, column by column in memory, which is the layout that the kernel is fastest on."""
        scaled = np.subtract(rows, self.centre, order="F")
        scaled *= 1 / self.spread
        return scaled

    def invert(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre
