"""One pass that measures every column of each period, in memory that does not depend on the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.hashing import hashed, together
from sdcor_spark.columns.profile import ColumnProfile, Profile, is_countable
from sdcor_spark.columns.values import floats, whole
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.core.sums import added
from sdcor_spark.monitoring.periods import Clock, Every, microseconds
from sdcor_spark.table.protocol import Scorer

SAMPLED_ROWS = 2_048
_MICROSECONDS_A_DAY = 86_400e6
_ROWS_FOR_A_LABEL = 10
_CALENDAR = ("%Y", "%y", "%m", "%d", "%j", "%V", "%b", "%B", "%Y%m", "%Y-%m", "%Y%m%d", "%Y-%m-%d")


@dataclass(frozen=True)
class PeriodProfile:
    columns: Profile
    flagged: int
    whole_rows: Distinct
    contents: Distinct  # of the rows without their dates, which a stale load stamps anew
    keys: Distinct

    @property
    def rows(self) -> int:
        return int(self.columns.rows)

    def __add__(self, other: "PeriodProfile") -> "PeriodProfile":
        return PeriodProfile(*map(added, vars(self).values(), vars(other).values()))


class ByPeriod(dict[datetime, Any]):
    """A state for each period that has rows, by its start."""

    def __add__(self, other: "ByPeriod") -> "ByPeriod":
        return ByPeriod({start: added(self.get(start), other.get(start)) for start in self | other})


@dataclass(frozen=True)
class Profiler:
    """The reducer that profiles a batch. Its rows all lie in the periods that begin at `starts`."""

    clock: Clock
    starts: Sequence[datetime]
    columns: Sequence[str]
    calendar: Sequence[str] = ()  # columns that only restate the date
    key: Sequence[str] = ()
    flags: str | None = None  # the column that a scorer has added

    def __call__(self, batch: pa.RecordBatch) -> ByPeriod:
        if len(self.starts) == 1:
            return ByPeriod({self.starts[0]: self._profile(batch, self.starts[0])})
        places = self.clock.places(batch, self.starts)
        parts = {self.starts[place]: batch.filter(pa.array(places == place)) for place in np.unique(places)}
        return ByPeriod({start: self._profile(rows, start) for start, rows in parts.items()})

    def _profile(self, rows: pa.RecordBatch, start: datetime) -> PeriodProfile:
        columns = {name: _plain(rows[name]) for name in self.columns}
        hashes = {name: hashed(values) for name, values in columns.items()}
        dated = {*self.clock.columns, *self.calendar}
        undated = [name for name in columns if name not in dated and not is_time(columns[name].type)]

        def distinct(names: Sequence[str]) -> Distinct:
            return Distinct.of(together([hashes[name] for name in sorted(names)], len(rows)), SAMPLED_ROWS)

        measured = {
            name: ColumnProfile.of(values, sketches=False) if name in dated else self._column(values, start)
            for name, values in columns.items()
            if name not in self.clock.columns
        }
        return PeriodProfile(
            Profile(len(rows), tuple(measured), tuple(measured.values())),
            rows[self.flags].true_count if self.flags else 0,
            distinct(list(columns)),
            distinct(undated),
            distinct([name for name in self.key if name in columns]),
        )

    def _column(self, values: pa.Array, start: datetime) -> ColumnProfile:
        """A date is measured in days since the period's start."""
        if not is_time(values.type):
            return ColumnProfile.of(values)
        origin = self.clock.origin(start, bool(getattr(values.type, "tz", None)))
        days = (floats(microseconds(values)) - origin) / _MICROSECONDS_A_DAY
        return ColumnProfile.of_numbers(days, with_quantiles=True)


def with_scores(scorer: Scorer, batch: pa.RecordBatch) -> pa.RecordBatch:
    scores = scorer(batch)
    return pa.RecordBatch.from_arrays(
        batch.columns + scores.columns, batch.schema.names + scores.schema.names
    )


def calendar_columns(sample: pa.Table, clock: Clock, every: Every, starts: Sequence[datetime]) -> list[str]:
    """Columns such as `month`, which will bring a value that was never seen, and rightly so."""
    places = clock.places(sample, starts)
    # A day either side, since the column may follow another time zone.
    near = [[start + timedelta(step) for step in range(-1, every.length.days + 2)] for start in starts]
    parts = [[{day.strftime(part).lstrip("0") for day in days} for days in near] for part in _CALENDAR]
    found = []
    for name in sample.column_names:
        if name not in clock.columns and is_countable((values := _plain(whole(sample, name))).type):
            seen = pa.table({"place": places, "value": values.cast(pa.string())}).drop_null()
            pairs = seen.group_by(["place", "value"]).aggregate([]).to_pandas()
            restates = (
                all(
                    value.lstrip("0") in part[place]
                    for place, value in zip(pairs.place, pairs.value, strict=True)
                )
                for part in parts
            )
            if len(pairs) and (any(restates) or _take_turns(pairs, len(seen))):
                found.append(name)
    return found


def _take_turns(pairs: pd.DataFrame, rows: int) -> bool:
    """Whether each value has a span of time to itself and never comes back, as a fiscal week does."""
    spans = pairs.groupby("value").place.agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    is_label = 3 <= len(spans) <= min(rows / _ROWS_FOR_A_LABEL, pairs.place.nunique() + 1)
    return bool(is_label and (spans[1:, 0] >= spans[:-1, 1]).all())


def _plain(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
