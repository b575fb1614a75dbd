"""Rows that always come late, or settle over days: a young period may be off as others were at its age."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.model.lasting import LASTING
from sdcor_spark.monitoring.judging.categories import BULK_SHARE
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Band, Measure, Period, Version
from sdcor_spark.monitoring.measuring.periods import Every

# A measure has begun to settle once it has come this much of the way to what was expected.
_SETTLING = 0.1
_MARGIN = 1.2
_MOVED = "moved"
_NO_SHARES = (m.LEVEL, m.SPREAD, m.LENGTH, m.STOPPED, m.UNCHANGED)


def habit_periods(every: Every) -> int:
    """A habit shows within two turns of the shortest cycle."""
    return 2 * min(every.cycles, default=2) + 1


def with_late_rows(
    bands: dict[Measure, Band], age: int, history: Sequence[Period], every: Every
) -> dict[Measure, Band]:
    """The bands for a period of this age. It is judged again as it grows older."""
    offsets: dict[Measure, list[float]] = {}
    for period in history[-habit_periods(every) :]:
        for measure, then in _values_at(period, age).items():
            if measure in period.measurements:
                offsets.setdefault(measure, []).append(_offset(period, measure, then))
    return bands | {
        measure: _widened(measure, bands[measure], offsets[measure]) for measure in offsets.keys() & bands
    }


def with_version(old: Period, new: Period, every: Every) -> None:
    """Keep in `new` what `old`, the same period as it was last read, measured."""
    changed = {
        name: each.value for name, each in old.measurements.items() if each != new.measurements.get(name)
    }
    changed |= _moved_categories(old, new)
    is_young = old.age < min(new.age, habit_periods(every))
    new.versions = [*old.versions, Version(old.age, changed)] if is_young else old.versions


def _moved_categories(old: Period, new: Period) -> dict[Measure, float]:
    """The share of each column that has gone from one category to another since, in bulk."""
    moved: dict[Measure, float] = {}
    for column in old.categories.keys() & new.categories.keys():
        then, now = (
            {value: rows / each.filled(column) for value, rows in each.categories[column].items()}
            for each in (old, new)
        )
        shifts = (abs(now.get(value, 0) - then.get(value, 0)) for value in then | now)
        share = sum(each for each in shifts if each >= BULK_SHARE) / 2
        moved |= {Measure(_MOVED, column): share} if share else {}
    return moved


def _values_at(period: Period, age: int) -> dict[Measure, float]:
    """Those that have changed since. Before it was first read, it was at least as far off as then."""
    if age >= period.age:
        return {}
    first = max((place for place, each in enumerate(period.versions) if each.age <= age), default=0)
    since = period.versions[first:]
    values = {name: value for each in reversed(since) for name, value in each.values.items()}
    # What had appeared or vanished then was told against other periods, which had not settled either.
    for moved in [each for each in values if each.kind == _MOVED]:
        share = sum(each.values.get(moved, 0) for each in since)
        for measure in {
            Measure(m.APPEARED, moved.column),
            Measure(m.VANISHED, moved.column),
        } & period.measurements.keys():
            values[measure] = max(values.get(measure, 0), min(1, period.value(measure) + share))
    return values


def _offset(period: Period, measure: Measure, then: float) -> float:
    """How far off it was for being young. One that is still settling has further to go than it has come."""
    now = period.value(measure)
    expected = period.bands[measure].expected if measure in period.bands else now
    is_settling = abs(now - expected) < (1 - _SETTLING) * abs(then - expected)
    if measure == ROW_COUNT:
        return float(np.log1p(then) - np.log1p(max(now, expected) if is_settling else now))
    return then - expected if is_settling else 0.0


def _widened(measure: Measure, band: Band, offsets: list[float]) -> Band:
    below, above = (
        -_usual([-each for each in offsets if each < 0]),
        _usual([each for each in offsets if each > 0]),
    )
    if measure == ROW_COUNT:
        return Band(max(0.0, float(np.ceil((band.low + 1) * np.exp(below) - 1))), band.expected, band.high)
    # A band that starts at 0 is of something that cannot be less.
    low = max(0.0, band.low + below) if band.low >= 0 else band.low + below
    return Band(
        low, band.expected, band.high + above if measure.kind in _NO_SHARES else min(1.0, band.high + above)
    )


def _usual(sizes: list[float]) -> float:
    """The most that has come often enough for once more to make it normal, with room for how it varies."""
    if len(sizes) < LASTING - 1:
        return 0.0
    often = sorted(sizes)[-(LASTING - 1)]
    return _MARGIN * often + 2 * abs(often - float(np.median(sizes)))
