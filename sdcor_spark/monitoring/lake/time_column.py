"""Which column places a table's rows in time, if any does."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.schema import Kind, is_partition_key, kind_of
from sdcor_spark.columns.values import whole
from sdcor_spark.core.arrays import Floats
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.measuring.clock import Clock, moment_of
from sdcor_spark.monitoring.measuring.periods import DAY, EVERY, Every
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample

_PARTS = ("year", "month", "day", "hour")
# No values tell such a column from a time of creation, but each update moves a row out of its day.
_LAST_CHANGE = re.compile(
    r"(?i:update|modif|(?<![a-z])(?:change|edit|last|sync))|(?<=[a-z])(?:Change|Edit|Last|Sync)"
)
# Ten years of even days then have some thirty rows each.
_SAMPLED_ROWS = 100_000
_RECENT_DAYS, _WEEK, _WEEKEND = 28, 7, 2
_MOST_MISSING = 0.1


class TimeChoice(NamedTuple):
    columns: list[str] | None
    why: str
    is_final: bool = True  # or else the table is too young to tell a time of loading from a time column


class _Candidate(NamedTuple):
    columns: list[str]
    days: Floats  # of each sampled row, counted from the end of the last whole day
    is_key: bool

    @property
    def last_day(self) -> float:
        return np.floor(self.days[self.days < 0].max(initial=-np.inf))

    def rows_up_to(self, day: float) -> Floats:
        return self.days[(self.days >= day + 1 - _RECENT_DAYS) & (self.days < day + 1)]

    @property
    def is_daily(self) -> bool:
        """Whether most of its latest days have rows, as far back as it goes."""
        known = np.floor(self.days[~np.isnan(self.days)])
        span = min(_RECENT_DAYS, self.last_day + 1 - known.min())
        filled = len(np.unique(np.floor(self.rows_up_to(self.last_day))))
        # A few days of rows that then stopped were one load.
        has_a_habit = filled >= _WEEK or (known.max() > known.min() and self.last_day >= -_WEEKEND - 1)
        return bool(has_a_habit and filled > span / 2)


def may_hold_times(schema: pa.Schema) -> list[str]:
    return [
        each.name
        for each in schema
        if pa.types.is_temporal(each.type)
        or pa.types.is_integer(each.type)
        or kind_of(each.type) is Kind.TEXT
    ]


def choose_time(table: Table, first_rows: pa.Table, zone: str, every: Every, until: datetime) -> TimeChoice:
    """`first_rows` show which columns tell a time, and then only those are sampled."""
    clocks = list(_clocks(first_rows, zone, every))
    if not clocks:
        return TimeChoice(None, "No column holds a date or a time.")
    steady = [each for each in clocks if not _LAST_CHANGE.search(each.columns[0])]
    if not steady:
        return TimeChoice(None, f"{clocks[0].columns[0]} is a time of last change, which moves rows.")
    names = list(dict.fromkeys(name for each in steady for name in each.columns))
    sample = Sample.of(table, names, table.count(), _SAMPLED_ROWS, 0).rows
    stop, now = EVERY["day"].start(until), datetime.now(UTC).replace(tzinfo=None)
    candidates = []
    for clock in steady:
        days = (clock.wall_seconds(sample) - (stop - moment_of(0)).total_seconds()) / DAY.total_seconds()
        # Identifiers may look like seconds since 1970, but many of them then lie years ahead.
        if np.mean(days < (now - stop).days + _RECENT_DAYS) >= 1 - _MOST_MISSING:
            is_key = is_partition_key(table.schema.field(clock.columns[0]))
            candidates.append(_Candidate(clock.columns, days, is_key))
    return _best(candidates)


def _best(candidates: Sequence[_Candidate]) -> TimeChoice:
    live = [each for each in candidates if each.last_day >= -EVERY["day"].remembered]
    daily = [each for each in live if each.is_daily]
    if not daily:
        for each in candidates:
            if np.nanmin(each.days) >= -1:
                return TimeChoice(None, f"{_named(each)} has too few days to tell yet.", is_final=False)
        return TimeChoice(None, "No column has had rows on most days lately.")
    for each in daily:
        if each.is_key:
            return TimeChoice(each.columns, "It is the partition key.")
    # A date that rows only refer to, such as a customer's first order, has few of them in its latest days.
    last_day = max(each.last_day for each in daily)
    recent = [len(each.rows_up_to(last_day)) for each in daily]
    own = [each for each, rows in zip(daily, recent, strict=True) if rows >= max(recent) / 2]
    # Later times, such as that of shipping, are filled in or changed after the row has come.
    first = min(own, key=lambda each: np.nanmedian(each.days - own[0].days))
    if len(daily) == 1:
        return TimeChoice(first.columns, "It alone has rows on most days.")
    return TimeChoice(first.columns, "Of the times that new rows have, it comes first.")


def _clocks(first_rows: pa.Table, zone: str, every: Every) -> Iterator[Clock]:
    by_lower_case = {name.lower(): name for name in first_rows.column_names}
    choices = [[name] for name in first_rows.column_names]
    if by_lower_case.keys() >= set(_PARTS[:3]):
        choices.append(
            [by_lower_case[part] for part in _PARTS if part in by_lower_case][: 3 + (every.length < DAY)]
        )
    for names in choices:
        times = pa.table({name: whole(first_rows, name) for name in names}).drop_null()
        with suppress(InputError):
            if times.num_rows:
                yield Clock.of(times, zone, every)


def _named(candidate: _Candidate) -> str:
    return ", ".join(candidate.columns)
