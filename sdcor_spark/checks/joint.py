"""Amounts that are each possible, and together are not: the distance among the skewed columns' logarithms.

In their own units, the long tails of such columns hide these rows from the clusters' distance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.distance_limit import gaussian_limit
from sdcor_spark.checks.failures import DISTANCE, Failure
from sdcor_spark.checks.log_scale import NO_SCALE, SAVED_SCALE, LogScale, sound_measures
from sdcor_spark.checks.tails import SAVED_TAIL, Tail, normal_score
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, squared_norms
from sdcor_spark.core.records import ARRAY, INTEGER, Codec, many, optional, record
from sdcor_spark.core.recurring import RECURRING_SHARE

_ROWS_PER_COLUMN = 100


@dataclass(frozen=True)
class LogDistance:
    columns: tuple[int, ...]
    centre: Floats
    spread: Floats
    tail: Tail

    @classmethod
    def of(cls, logs: Floats, columns: tuple[int, ...]) -> Self | None:
        """None unless the logarithms are Gaussian, but for more rows than a column's tail can leave out."""
        columns = tuple(each for each in columns if _is_normal(logs[:, each]))
        rows = logs[:, columns]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(columns) < 2 or len(rows) < _ROWS_PER_COLUMN * len(columns):
            return None
        lower, centre, upper = np.quantile(rows, [0.25, 0.5, 0.75], axis=0)
        spread = (upper - lower) / (2 * normal_score(0.25))
        distances = np.sqrt(squared_norms((rows - centre) / spread))
        # Junk fills the last stretch under the limit too, so that stretch shows nothing of the sound rows.
        limit = gaussian_limit(distances, len(columns), near_shares=(0.01,))
        if not limit or np.mean(distances > limit) <= RECURRING_SHARE:
            return None
        return cls(columns, centre, spread, Tail(limit, 1 / limit))

    def failures(self, logs: Floats) -> Iterator[Failure]:
        deviations = (logs[:, self.columns] - self.centre) / self.spread
        distances = np.sqrt(squared_norms(deviations))
        rows = np.flatnonzero(distances > self.tail.end)
        worst = np.abs(deviations[rows]).argmax(axis=1)
        for place in np.unique(worst).tolist():
            own = rows[worst == place]
            yield Failure(DISTANCE, self.columns[place], own, self.tail.score(distances[own]))


@dataclass(frozen=True)
class Joint(Check):
    name: ClassVar = "joint"
    compares_cells: ClassVar = True

    scale: LogScale = NO_SCALE
    distance: LogDistance | None = None

    @classmethod
    def saved(cls) -> Codec:
        distance = record(LogDistance, columns=many(INTEGER), centre=ARRAY, spread=ARRAY, tail=SAVED_TAIL)
        return record(cls, scale=SAVED_SCALE, distance=optional(distance))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        if evidence.clusters_suffice or evidence.layout.numeric_width < 2:
            return type(self)()
        numbers = sound_measures(evidence)
        scale = LogScale.of(numbers)
        distance = LogDistance.of(scale.apply(numbers), scale.columns) if len(scale.columns) > 1 else None
        return type(self)(scale, distance) if distance else type(self)()

    def failures(self, cells: Cells) -> Iterator[Failure]:
        return iter(self.among(cells.numbers))

    def among(self, numbers: Floats) -> list[Failure]:
        with np.errstate(invalid="ignore", over="ignore"):  # A row may hold an infinite value.
            return list(self.distance.failures(self.scale.apply(numbers))) if self.distance else []


def _is_normal(values: Floats) -> bool:
    """With no ties to speak of, and with its quartiles where a normal column has them."""
    values = values[~np.isnan(values)]
    if 50 * np.unique(values, return_counts=True)[1].max(initial=0) >= len(values):
        return False
    # Refunds lie across the logarithm's origin, and are a part of their column.
    if min(np.mean(values < -1), np.mean(values > 1)) >= RECURRING_SHARE:
        return False
    low, lower, upper, high = np.quantile(values, [0.05, 0.25, 0.75, 0.95])
    return bool(abs((upper - lower) / (high - low) - normal_score(0.25) / normal_score(0.05)) < 0.04)
