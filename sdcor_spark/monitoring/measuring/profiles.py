"""A period's columns as a `Profile`, with samples of its rows' hashes. It is made on executors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import clipped_text
from sdcor_spark.columns.dates import DateStyle, is_time
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.nested import is_nested
from sdcor_spark.columns.profile import ColumnProfile, Profile, ValueCounts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats, is_text
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.core.sums import ByKey, Counts, added
from sdcor_spark.monitoring.measuring.column_roles import ColumnRoles, with_items
from sdcor_spark.monitoring.measuring.periods import instant

_SAMPLED_ROWS = 2_048
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class PeriodProfile:
    columns: (
        Profile  # with the items of arrays and maps. A date's number is its days since the period's start.
    )
    origins: tuple[tuple[str, float], ...]  # of each column of dates: that start, in seconds since 1970
    lengths: ByKey  # of texts and arrays: how many there are, the sum of their lengths, and of the squares
    flagged: int | None
    whole_rows: Distinct
    contents: Distinct  # of the rows without their dates, which a stale load stamps anew
    keys: Distinct

    def __add__(self, other: "PeriodProfile") -> "PeriodProfile":
        summed = vars(self).keys() - {"origins"}
        return replace(self, **{name: added(getattr(self, name), getattr(other, name)) for name in summed})


@dataclass(frozen=True)
class Profiler:
    """Profiles a batch of one period's rows."""

    columns: Sequence[str]
    time_columns: Sequence[str]
    zone: str
    roles: ColumnRoles
    key: Sequence[str] = ()
    flags: str | None = None  # the column that a scorer has added

    def __call__(self, rows: pa.RecordBatch, start: datetime) -> PeriodProfile:
        roles, hashes = self.roles, {name: hashed(rows[name]) for name in self.columns}
        dated = {*self.time_columns, *roles.calendar, *roles.stamps, *roles.dates}
        undated = [name for name in self.columns if name not in dated and not is_time(rows[name].type)]

        def distinct(names: Sequence[str]) -> Distinct:
            return Distinct.of(together([hashes[name] for name in sorted(names)], len(rows)), _SAMPLED_ROWS)

        columns = with_items(
            {name: rows[name] for name in self.columns if name not in self.time_columns}, roles.map_keys
        )
        origins = {
            name: instant(start, self.zone if getattr(values.type, "tz", None) else "UTC").timestamp()
            for name, values in columns.items()
            if is_time(values.type) or (name in roles.dates and is_text(values.type))
        }
        profiles = tuple(self._column(name, values, origins.get(name)) for name, values in columns.items())
        return PeriodProfile(
            Profile(len(rows), tuple(columns), profiles),
            tuple(origins.items()),
            ByKey(
                {name: _lengths(values) for name, values in columns.items() if self._has_length(name, values)}
            ),
            rows[self.flags].true_count if self.flags else None,
            distinct(self.columns),
            distinct(undated),
            distinct([name for name in self.key if name in hashes]),
        )

    def _column(self, name: str, values: pa.Array, origin: float | None) -> ColumnProfile:
        if origin is not None:
            days = (DateStyle(self.roles.dates.get(name)).read(values) - origin) / SECONDS_A_DAY
            profile = ColumnProfile.of_numbers(days, with_quantiles=True)
            return (
                replace(ColumnProfile.of(values), numbers=profile.numbers)
                if is_text(values.type)
                else profile
            )
        if name in self.roles.calendar_dates:  # Its values are always new, but their format must stay.
            return replace(ColumnProfile.of(values), values=None, distinct=None, numbers=None)
        profile = ColumnProfile.of(values, sketches=name not in self.roles.calendar)
        if name in self.roles.segments and profile.values:
            text = CodedText.of(clipped_text(values.cast(pa.string())))
            return replace(profile, values=ValueCounts.of(text.distinct, text.counts))
        return profile

    def _has_length(self, name: str, values: pa.Array) -> bool:
        is_judged = name in self.roles.texts and name not in self.roles.serials
        return is_nested(values.type) or (is_judged and is_text(values.type))


def _lengths(values: pa.Array) -> Counts:
    if pa.types.is_map(values.type):
        values = values.cast(pa.list_(pa.struct([values.type.key_field, values.type.item_field])))
    sizes = floats((pc.utf8_length if is_text(values.type) else pc.list_value_length)(values).drop_null())
    return Counts(np.array([len(sizes), sizes.sum(), sizes @ sizes]))
