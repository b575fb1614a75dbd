"""From a period's profile to its measures."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.dates import written
from sdcor_spark.columns.profile import ColumnProfile, ValueCounts
from sdcor_spark.columns.values import folded
from sdcor_spark.core.stats.sketches import Distinct, Quantiles
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.column_roles import ColumnRoles
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Measure, Measurement, Numbers, Period
from sdcor_spark.monitoring.measuring.profiles import SECONDS_A_DAY, PeriodProfile

# A value with less of a column than this can never count as a bulk of it.
_LEAST_SHARE = 0.005


class Measurer:
    """A category keeps the spelling that it had in the earlier periods."""

    def __init__(self, earlier: Sequence[Period], key: Sequence[str], roles: ColumnRoles) -> None:
        self._key, self._roles = key, roles
        known: dict[str, dict[str, float]] = {}
        for period in earlier:
            for name, values in period.categories.items():
                known.setdefault(name, {}).update(values)
        self._spellings = {name: _by_folded(list(values)) for name, values in known.items()}

    def __call__(
        self, start: datetime, types: dict[str, str], profile: PeriodProfile, before: Distinct | None
    ) -> Period:
        """`before` is the contents of the last period that had rows."""
        rows = int(profile.columns.rows)
        found = {
            ROW_COUNT: Measurement(rows, rows),
            Measure(m.REPEATS): Measurement(*profile.whole_rows.repeated()),
        }
        period = Period(start, rows, dict(types), found, contents=profile.contents, flagged=profile.flagged)
        again = Measurement(*profile.contents.shared_with(before)) if before else None
        if again and again.rows:
            found[Measure(m.AGAIN)] = again
        if profile.flagged is not None:
            found[m.FLAGGED_SHARE] = Measurement(profile.flagged / rows, rows)
        if self._key:
            found[Measure(m.KEYS, ", ".join(self._key))] = Measurement(*profile.keys.repeated())
        origins = dict(profile.origins)
        period.times = [name for name in origins if not period.is_time(name)]
        for name, column in profile.columns.items():
            if column.rows:
                self._add_column(period, name, column, origins.get(name))
        for name, sums in profile.lengths.items():
            count, total, squares = sums.values.tolist()
            if count:
                found[Measure(m.LENGTH, name)] = Measurement(total / count, int(count))
                period.length_deviations[name] = max(0.0, squares / count - (total / count) ** 2) ** 0.5
        return period

    def _add_column(self, period: Period, name: str, column: ColumnProfile, origin: float | None) -> None:
        found, roles = period.measurements, self._roles
        found[Measure(m.NULLS, name)] = Measurement(1 - column.filled / column.rows, int(column.rows))
        if not column.filled:
            period.schema |= {name: m.NO_TYPE} if name in period.schema else {}
            return
        least = max(2, _LEAST_SHARE * column.filled)
        if column.numbers and column.numbers.count:
            for kind, value in zip((m.LEVEL, m.SPREAD), column.numbers.level_and_spread(), strict=True):
                found[Measure(kind, name)] = Measurement(value, column.numbers.count)
            period.numbers[name] = _numbers(column.numbers)
        if column.numbers and not column.values:
            period.modes[name] = _mode(column.numbers, origin, least)
        if column.distinct and column.values:
            found.setdefault(Measure(m.KEYS, name), Measurement(*column.distinct.repeated()))
            counted = period.modes if origin is not None or name in roles.stamps else period.categories
            counted[name] = self._categories(name, column.values, 0 if name in roles.segments else least)
        is_date = name in roles.dates or name in roles.calendar_dates
        if column.formats and (name in roles.texts or is_date):
            is_of_any_width = name in roles.serials or is_date
            formats: Counter[str] = Counter()
            for shape, rows in column.formats.counts.items():
                formats[re.sub("9+", "9", shape) if is_of_any_width else shape] += int(rows)
            period.formats[name] = {shape: rows for shape, rows in formats.items() if rows >= least}

    def _categories(self, name: str, values: ValueCounts, least: float) -> dict[str, float]:
        """Blanks, which have no folded spelling, are one category too."""
        spellings = self._spellings.setdefault(name, {})
        found = {
            spellings.setdefault(key, spelling): rows
            for key, (spelling, rows) in values.categories.items()
            if rows >= least
        }
        blanks = sum(rows for text, rows in values.counts.items() if not text.strip())
        return found | {"": blanks} if blanks and blanks >= least else found


def _by_folded(values: list[str]) -> dict[str, str]:
    return dict(zip(folded(pa.array(values, pa.string())).to_pylist(), values, strict=True))


def _numbers(values: Quantiles) -> Numbers:
    low, high = values.middle[[0, -1]].tolist()
    return Numbers(
        float(np.std(values.points)), values.total / values.count, values.lowest, low, high, values.highest
    )


def _mode(values: Quantiles, origin: float | None, least: float) -> dict[str, float]:
    """The commonest value with its rows, if it has so many."""
    points, counts = np.unique(values.points, return_counts=True)
    if counts.max() < 2 or counts.max() / len(values.points) * values.count < least:
        return {}
    value = float(points[counts.argmax()])
    spelt = f"{value:.15g}" if origin is None else written(origin + value * SECONDS_A_DAY)
    return {spelt: round(counts.max() / len(values.points) * values.count)}
