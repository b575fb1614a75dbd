"""The categories and the formats of a column that came or went in bulk."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.judging.stopped import stopped_segments
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure, Measurement, Period, value_counts

# A category counts from this share of a column, once it has grown or shrunk this many times.
BULK_SHARE, _BULK_FACTOR = 0.02, 4
_BULK_ROWS = 10
_RECENT_PERIODS = 56
# Whole numbers with more values than this are amounts.
_MOST_CODES = 50


class Shift(NamedTuple):
    category: str
    usual: float  # share of the column's values
    now: float

    @property
    def size(self) -> float:
        return abs(self.now - self.usual)


Shifts = dict[Measure, list[Shift]]


def measure_categories(
    period: Period, history: Sequence[Period], rules: Rules, in_bulk_only: bool = False
) -> Shifts:
    """Give `period` these measures. Each one's shifts come largest first."""
    ordinary = [each for each in history if not each.holidays]
    faults = {each: _faulty_columns(each, m.STOPPED) for each in ordinary}
    other_faults = {each: _faulty_columns(each, m.STOPPED, m.VANISHED) for each in ordinary}
    found: Shifts = {}
    for column in period.categories:
        sound = [each for each in ordinary if column in each.categories and column not in faults[each]]
        if sound and not _holds_amounts(period, sound[-_RECENT_PERIODS:], column):
            came, went = _in_bulk(period, sound[-_RECENT_PERIODS:], column)
            found |= {Measure(m.APPEARED, column): came, Measure(m.VANISHED, column): went}
        if column in rules.segment_columns and not in_bulk_only:
            own = [
                each for each in ordinary if column in each.categories and column not in other_faults[each]
            ]
            stopped = stopped_segments(period, own, column, rules)
            found[Measure(m.STOPPED, column)] = [Shift(value, share, 0.0) for value, share in stopped.items()]
    for column in period.formats:
        sound = [each for each in ordinary if column in each.formats and column not in faults[each]]
        if sound:
            came, went = _in_bulk(period, sound[-_RECENT_PERIODS:], column, of_formats=True)
            found[Measure(m.FORMAT, column)] = came + went
    kept = {
        name: each for name, each in period.measurements.items() if name.kind not in (*m.CATEGORIES, m.FORMAT)
    }
    for measure, shifts in found.items():
        shifts.sort(key=lambda each: -each.size)
        gains, losses = (sum(max(0.0, sign * (each.now - each.usual)) for each in shifts) for sign in (1, -1))
        moved = len(shifts) if measure.kind == m.STOPPED else min(1.0, max(gains, losses))
        kept[measure] = Measurement(moved, period.filled(measure.column))
    period.measurements = kept
    return found


def _faulty_columns(period: Period, *ignored: str) -> set[str]:
    faults = (*period.breaches, *period.early)
    return {each.column for each in faults if each not in period.steps and each.kind not in ignored}


def _holds_amounts(period: Period, recent: Sequence[Period], column: str) -> bool:
    return (
        column in period.numbers
        and len(set().union(*(each.categories[column] for each in recent))) > _MOST_CODES
    )


def _in_bulk(
    period: Period, recent: Sequence[Period], column: str, of_formats: bool = False
) -> tuple[list[Shift], list[Shift]]:
    """Those that came, and those that went."""
    # A value that is usual is large in the middle period or a later one, and one that came is large now.
    large: set[str] = set()
    for each in (*recent[(len(recent) - 1) // 2 :], period):
        least = BULK_SHARE * each.filled(column)
        large.update(value for value, rows in each.counted(column, of_formats).items() if rows >= least)
    values = sorted(large)
    counts, filled = value_counts([*recent, period], column, values, of_formats)
    before, now = (counts / filled)[:-1], (counts / filled)[-1]
    least = max(BULK_SHARE, _BULK_ROWS / min(filled[-1, 0], _independent_rows(before)))
    # Its least but for the odd day, so that a category which is absent each Sunday never vanishes.
    low, usual, high = np.sort(before, axis=0)[[len(recent) // 20, len(recent) // 2, -1]]
    came = now >= np.maximum(least, _BULK_FACTOR * high)
    # Its share also falls when other rows flood in.
    went = (
        (usual >= least)
        & (low > _BULK_FACTOR * now)
        & (counts[-1] < np.median(counts[:-1], axis=0) / _BULK_FACTOR)
    )
    shifts = list(map(Shift, values, usual.tolist(), now.tolist()))
    return list(compress(shifts, came)), list(compress(shifts, went))


def _independent_rows(shares: Floats) -> float:
    """How many rows drawn one by one would vary as these shares do. Rows often come in clumps."""
    if len(shares) < 2 or not shares.any():
        return np.inf
    steps = np.diff(2 * np.arcsin(np.sqrt(shares)), axis=0)
    variance = np.average(np.median(steps**2, axis=0), weights=shares.mean(axis=0))
    return 1 / max(variance, 1e-12)
