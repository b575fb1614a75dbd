"""Sparse data observers (Iglesias, Zseby and Zimek, 2018): the median distance to a few typical rows.

It works on any shape and, as it has few observers, on outliers that come in small groups. A row costs one
search of the observers, which are a few hundred.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, blocks
from sdcor_spark.core.detector import Digester, Scores
from sdcor_spark.core.source import MIN_ROWS, Source
from sdcor_spark.errors import InputError
from sdcor_spark.methods.neighbours import Found, Neighbours
from sdcor_spark.methods.reference import (
    MAX_NEIGHBOURS,
    PointsDetector,
    affordable,
    fence,
    neighbour_count,
    unclustered,
    whole_rows,
)
from sdcor_spark.settings import Settings, between, setting

MAX_OBSERVERS = 10_000
_CANDIDATES = 5_000
_NEIGHBOURS = 5
_CONFIDENCE = 1.96
# The authors' formula leaves a table of many unrelated columns with a handful.
_FEWEST_OBSERVERS = 100
# It gives a narrow table thousands, and a group of outliers then hides behind observers of its own.
_MOST_OBSERVERS = 400


@dataclass(frozen=True)
class SDOSettings(Settings):
    observers: int | None = setting(
        None, "How many rows to draw as observers. Chosen if absent.", between(MIN_ROWS, MAX_OBSERVERS)
    )
    neighbours: int | None = setting(
        None, "How many nearest observers a score rests on. Chosen if absent.", between(1, MAX_NEIGHBOURS)
    )
    idle_share: float = setting(0.3, "Share of the observers to drop as the least visited.", between(0, 0.9))
    full_pass: bool = setting(False, "Count the observers' visits over the whole table, not just the sample.")


@dataclass(frozen=True)
class SDODetector(PointsDetector):
    """Its points are the active observers."""

    name: ClassVar = "sdo"
    settings_class: ClassVar = SDOSettings

    most_observers: ClassVar = _MOST_OBSERVERS

    drawn: int
    neighbours: int

    @classmethod
    def fit(cls, source: Source, settings: SDOSettings) -> "SDODetector":
        return Visits.of(cls, source, settings).finished()

    @classmethod
    def fold(cls, source: Source, settings: SDOSettings) -> "Visits | None":
        return Visits.of(cls, source, settings) if settings.full_pass else None

    @classmethod
    def of_observers(cls, cut: float, active: Floats, drawn: int, neighbours: int) -> Self:
        return cls(cut, active, drawn, neighbours)

    def score(self, rows: Floats) -> Scores:
        return unclustered(outlierness(self.search.others(rows, self.neighbours)))

    def chosen_settings(self) -> dict[str, Any]:
        return {"observers": self.drawn, "neighbours": self.neighbours}


@dataclass(frozen=True)
class Visits:
    """The observers, and how often rows have had each among their `x` nearest."""

    method: type[SDODetector]
    candidates: Floats
    observers: Floats
    x: int
    idle_share: float
    counts: Floats

    @classmethod
    def of(cls, method: type[SDODetector], source: Source, settings: SDOSettings) -> Self:
        rows = whole_rows(source.sample, max(_CANDIDATES, settings.observers or 0))
        if (settings.observers or 0) > len(rows):
            raise InputError(f"observers is {settings.observers}, but there are {len(rows)} rows; lower it.")
        count = settings.observers or min(observer_count(rows, source.rows), method.most_observers)
        observers = rows[:count]
        x = neighbour_count(settings.neighbours, _NEIGHBOURS, len(observers))
        return cls(method, rows, observers, x, settings.idle_share, count_visits(observers, x, source.sample))

    @property
    def takes_a_share(self) -> bool:
        return False

    @property
    def digester(self) -> Digester:
        observers, x = self.observers, self.x
        return lambda rows, _: count_visits(observers, x, rows)

    def merged(self, digest: Floats) -> Self:
        return replace(self, counts=self.counts + digest)

    def finished(self) -> SDODetector:
        active = self.observers[_active(self.observers, self.counts, self.x, self.idle_share)]
        cut = fence(outlierness(Neighbours(active).others(self.candidates, self.x)))
        return self.method.of_observers(cut, active, len(self.observers), self.x)


def outlierness(found: Found) -> Floats:
    count = found.distance.shape[1]
    return (found.distance[:, (count - 1) // 2] + found.distance[:, count // 2]) / 2


def observer_count(sample: Floats, table_rows: int) -> int:
    """The authors' choice: enough rows to estimate the mean along the first principal component."""
    shifted = sample - sample[0]  # so that a constant column is exactly zero
    spreads = shifted.std(axis=0)
    scores = (shifted - shifted.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    variance = np.linalg.eigvalsh(scores.T @ scores / len(sample))[-1] / sample.shape[1]
    error = 0.1 / (1 + math.sqrt(math.log10(table_rows)))
    spread = _CONFIDENCE**2 * variance
    count = int(table_rows * spread / ((table_rows - 1) * error**2 + spread))
    return affordable(max(count, _FEWEST_OBSERVERS), sample.shape[1])


def count_visits(observers: Floats, x: int, rows: Floats) -> Floats:
    """How often each observer is among a row's x nearest. Counts of different rows add."""
    search, visits = Neighbours(observers), np.zeros(len(observers))
    for block in blocks(len(rows), max(x, rows.shape[1])):
        visits += np.bincount(search.nearest(rows[block], x).index.ravel(), minlength=len(observers))
    return visits


def _active(observers: Floats, visits: Floats, x: int, idle_share: float) -> Bools:
    # Enough stay for every row to have x of them besides itself.
    busy = visits >= min(np.quantile(visits, idle_share), np.sort(visits)[-x - 1])
    # The first x of a pile of copies take all its visits, so the rest stay with them.
    pile = np.unique(observers, axis=0, return_inverse=True)[1].ravel()
    return np.isin(pile, pile[busy])
