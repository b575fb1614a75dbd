"""What is remembered of each period: its measures, their limits and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.monitoring.profiles import PeriodProfile

# The past was there before the first run. A change that has lasted was learnt without being accepted.
PAST, HEALTHY, ALERTED, ACCEPTED, LASTED = "past", "healthy", "alerted", "accepted", "lasted"

ROWS, REPEATS, AGAIN, FLAGGED, KEYS = "rows", "repeats", "again", "flagged", "keys"
NULLS, LEVEL, SPREAD, APPEARED, VANISHED = "nulls", "level", "spread", "appeared", "vanished"
SCHEMA, MODEL = "schema", "model"
# The type of a column that has held no value yet.
NO_TYPE = "null"
# Not judged. It stands in for the spread of a column that nearly always holds one value.
DEVIATION = "deviation"

# A category counts from this share of a column, once it has grown or shrunk this many times.
BULK_SHARE, BULK_FACTOR = 0.02, 4
_BULK_ROWS = 10
_RECENT_PERIODS = 56
# Whole numbers with more values than this are amounts.
_MOST_CODES = 50


class Measure(NamedTuple):
    kind: str
    column: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.column}" if self.column else self.kind

    @classmethod
    def named(cls, name: str) -> "Measure":
        return cls(*name.split(":", 1))


class Measurement(NamedTuple):
    value: float
    rows: int  # that it was read from


class Band(NamedTuple):
    low: float
    expected: float
    high: float


@dataclass(eq=False)
class Period:
    start: datetime
    rows: int
    schema: dict[str, str]
    measurements: dict[Measure, Measurement]
    categories: dict[str, dict[str, float]] = field(default_factory=dict)  # the common ones' shares
    findings: dict[str, int] = field(default_factory=dict)  # flagged rows by the id of their finding
    status: str = PAST
    bands: dict[Measure, Band] = field(default_factory=dict)
    breaches: list[Measure] = field(default_factory=list)
    alerts: list[dict[str, Any]] = field(default_factory=list)
    flagged: int | None = None  # rows, if a model scored them
    unscored: str | None = None  # why the model could not
    has_report: bool = False

    @property
    def is_learnt(self) -> bool:
        return self.status != ALERTED


def measured(
    start: datetime,
    schema: dict[str, str],
    profile: PeriodProfile | None,
    earlier: Distinct | None,
    key: Sequence[str] = (),
) -> Period:
    """`earlier` is the contents of the last period that had rows."""
    rows = profile.rows if profile else 0
    period = Period(start, rows, dict(schema), {Measure(ROWS): Measurement(rows, rows)})
    if not profile:
        return period
    measurements = period.measurements
    measurements[Measure(REPEATS)] = Measurement(*profile.whole_rows.repeated())
    if earlier and (shared := Measurement(*profile.contents.shared_with(earlier))).rows:
        measurements[Measure(AGAIN)] = shared
    if key:
        measurements[Measure(KEYS, ", ".join(key))] = Measurement(*profile.keys.repeated())
    for name, column in profile.columns.items():
        measurements[Measure(NULLS, name)] = Measurement(1 - column.filled / rows, rows)
        if not column.filled:
            period.schema[name] = NO_TYPE
            continue
        if column.numbers:
            values = (*column.numbers.level_and_spread(), float(column.numbers.points.std()))
            for kind, value in zip((LEVEL, SPREAD, DEVIATION), values, strict=True):
                measurements[Measure(kind, name)] = Measurement(value, int(column.filled))
        if column.distinct and column.values:
            measurements.setdefault(Measure(KEYS, name), Measurement(*column.distinct.repeated()))
            least = BULK_SHARE / BULK_FACTOR * column.filled
            period.categories[name] = {
                value: round(count / column.filled, 5)
                for value, count in column.values.categories.values()
                if count >= least and count > 1
            }
    return period


class Shift(NamedTuple):
    category: str
    usual: float
    now: float


def category_shifts(period: Period, learnt: Sequence[Period]) -> dict[Measure, list[Shift]]:
    """For each column, the categories that came or went in bulk, largest first."""
    found: dict[Measure, list[Shift]] = {}
    for name, shares in period.categories.items():
        recent = [each.categories[name] for each in learnt if name in each.categories][-_RECENT_PERIODS:]
        seen = set().union(*recent)
        if not recent or (Measure(LEVEL, name) in period.measurements and len(seen) > _MOST_CODES):
            continue
        large = sorted({value for each in (*recent, shares) for value in each if each[value] >= BULK_SHARE})
        before = np.array([[each.get(value, 0.0) for value in large] for each in recent])
        least = max(BULK_SHARE, _BULK_ROWS / min(filled(period, name), _independent_rows(before)))
        before.sort(axis=0)
        # Its range but for the odd day, so that a category which is absent each Sunday never vanishes.
        odd = len(recent) // 20
        came, went = found[Measure(APPEARED, name)], found[Measure(VANISHED, name)] = [], []
        for value, (low, usual, high) in zip(large, before[[odd, len(recent) // 2, -1 - odd]].T, strict=True):
            shift = Shift(value, float(usual), shares.get(value, 0.0))
            if shift.now >= max(least, BULK_FACTOR * high):
                came.append(shift)
            elif usual >= least and low > BULK_FACTOR * shift.now:
                went.append(shift)
        for shifts in (came, went):
            shifts.sort(key=lambda each: -abs(each.now - each.usual))
    return found


def _independent_rows(shares: Floats) -> float:
    """How many rows drawn one by one would vary as these shares do. Rows often come in clumps."""
    if len(shares) < 2 or not shares.any():
        return np.inf
    steps = np.diff(2 * np.arcsin(np.sqrt(shares)), axis=0)
    variance = np.average(np.median(steps**2, axis=0), weights=shares.mean(axis=0))
    return 1 / max(variance, 1e-12)


def with_shifts(period: Period, shifts: dict[Measure, list[Shift]]) -> None:
    for measure, found in shifts.items():
        moved = min(1.0, sum(abs(each.now - each.usual) for each in found))
        period.measurements[measure] = Measurement(moved, filled(period, measure.column))


def filled(period: Period, column: str) -> int:
    return round(period.rows * (1 - period.measurements[Measure(NULLS, column)].value))
