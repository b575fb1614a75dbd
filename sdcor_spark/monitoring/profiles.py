"""One pass that measures every column of each period, in memory that does not depend on the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.hashing import hashed, together
from sdcor_spark.columns.profile import ColumnProfile, is_countable
from sdcor_spark.columns.values import floats, whole
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.monitoring.periods import Clock, Every, microseconds
from sdcor_spark.table.scoring.scorer import BatchScorer

SAMPLED_ROWS = 2_048
_MICROSECONDS_A_DAY = 86_400e6
_ROWS_FOR_A_LABEL = 10
_CALENDAR = ("%Y", "%y", "%m", "%d", "%j", "%V", "%b", "%B", "%Y%m", "%Y-%m", "%Y%m%d", "%Y-%m-%d")


@dataclass(frozen=True)
class PeriodProfile:
    rows: int
    flagged: int
    whole_rows: Distinct
    contents: Distinct  # of the rows without their dates, which a stale load stamps anew
    keys: Distinct
    columns: dict[str, ColumnProfile]

    def __add__(self, other: "PeriodProfile") -> "PeriodProfile":
        sums = [mine + theirs for mine, theirs in _paired(self, other)[:-1]]
        return PeriodProfile(*sums, {name: each + other.columns[name] for name, each in self.columns.items()})  # type: ignore[call-arg]


Profiles = dict[datetime, PeriodProfile]


@dataclass(frozen=True)
class Profiler:
    """The task that profiles a partition. Its rows all lie in the periods that begin at `starts`."""

    clock: Clock
    starts: Sequence[datetime]
    calendar: Sequence[str] = ()  # columns that only restate the date
    key: Sequence[str] = ()
    scorer: BatchScorer | None = None
    skips_flagged: bool = False

    def __call__(self, partition: int, batches: Iterator[pa.RecordBatch]) -> Profiles:
        profiles: Profiles = {}
        for batch in batches:
            flagged = np.zeros(batch.num_rows, bool)
            if self.scorer:
                flagged = self.scorer(batch)[self.scorer.names.prediction_col].to_numpy(zero_copy_only=False)
            places = np.zeros(batch.num_rows, int)
            if len(self.starts) > 1:
                places = self.clock.places(batch, self.starts)
            if self.skips_flagged:
                places[flagged] = -1
            for place in np.unique(places[places >= 0]):
                own, start = places == place, self.starts[place]
                rows = batch if own.all() else batch.filter(pa.array(own))
                profiles = merged(profiles, {start: self._profile(rows, start, int(flagged[own].sum()))})
        return profiles

    def _profile(self, rows: pa.RecordBatch, start: datetime, flagged: int) -> PeriodProfile:
        columns = {name: _plain(values) for name, values in zip(rows.schema.names, rows.columns, strict=True)}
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
        key = [name for name in self.key if name in columns]
        return PeriodProfile(
            len(rows), flagged, distinct(list(columns)), distinct(undated), distinct(key), measured
        )

    def _column(self, values: pa.Array, start: datetime) -> ColumnProfile:
        """A date is measured in days since the period's start."""
        if not is_time(values.type):
            return ColumnProfile.of(values)
        origin = self.clock.origin(start, bool(getattr(values.type, "tz", None)))
        days = (floats(microseconds(values)) - origin) / _MICROSECONDS_A_DAY
        return ColumnProfile.of_numbers(days, with_quantiles=True)


def merged(first: Profiles, second: Profiles) -> Profiles:
    return first | {start: first[start] + each if start in first else each for start, each in second.items()}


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


def _paired(first: object, second: object) -> list[tuple]:
    return list(zip(vars(first).values(), vars(second).values(), strict=True))


def _plain(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
