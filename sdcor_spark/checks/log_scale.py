"""Skewed columns on a log scale, where products are sums and large values are no noisier than small ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.checks.check import Evidence
from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import ARRAY, INTEGER, many, record
from sdcor_spark.core.stats.quantiles import quantile

# One side of a skewed column is this many times as long as the other.
_LOPSIDED = 1.3
_MOST_ROWS, _MOST_VALUES = 50_000, 600_000


@dataclass(frozen=True)
class LogScale:
    """The logarithm of the distance from an origin, and a straight line near it. No unit changes it."""

    columns: tuple[int, ...]
    origin: Floats
    unit: Floats

    @classmethod
    def of(cls, sample: Floats) -> Self:
        found = {}
        for column, values in enumerate(sample.T):
            values = values[np.isfinite(values)]
            if len(values) and (parameters := _origin_and_unit(values)):
                found[column] = parameters
        return cls(tuple(found), *np.reshape(list(found.values()), (-1, 2)).T)

    def apply(self, rows: Floats) -> Floats:
        logs = np.array(rows, order="F")
        for column, origin, unit in zip(self.columns, self.origin, self.unit, strict=True):
            np.arcsinh((logs[:, column] - origin) / unit, out=logs[:, column])
        return logs

    def invert(self, column: int, logs: Floats) -> Floats:
        if column not in self.columns:
            return logs
        place = self.columns.index(column)
        return np.sinh(logs.clip(-700, 700)) * self.unit[place] + self.origin[place]


SAVED_SCALE = record(LogScale, columns=many(INTEGER), origin=ARRAY, unit=ARRAY)
NO_SCALE = LogScale((), np.empty(0), np.empty(0))


def sound_measures(evidence: Evidence) -> Floats:
    """A bounded sample of the measures, from rows within their ranges, with no infinite value."""
    width = evidence.layout.numeric_width
    rows = min(_MOST_ROWS, max(_MOST_VALUES // width, 4 * width))
    some = evidence.passing(Ranges).numbers[:rows, :width]
    return np.where(np.isfinite(some), some, np.nan)


def _origin_and_unit(values: Floats) -> tuple[float, float] | None:
    """Those of the three-parameter log-normal through the 5th, 50th and 95th percentiles."""
    low, middle, high = (quantile(values, share) for share in (0.05, 0.5, 0.95))
    sign = -1 if middle - low > high - middle else 1
    short, long = sorted([middle - low, high - middle])
    if long <= _LOPSIDED * short:
        return None
    origin = middle - sign * short * long / (long - short)
    away = sign * (values - origin)
    return float(origin), float(quantile(away[away > 1e-9 * long], 0.05) / 2)
