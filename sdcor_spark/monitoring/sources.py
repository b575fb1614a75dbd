"""The monitored table, one span of time after another: as Spark reads it, or as this process holds it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sdcor_spark.columns.schema import Kind, kind_of, resolved, type_name
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.job.options import Reading
from sdcor_spark.job.tables import opened
from sdcor_spark.monitoring.periods import Clock
from sdcor_spark.monitoring.profiles import with_scores
from sdcor_spark.phases import Phases
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.protocol import Combine, Draw, Scorer, T, Table, Task

_FIRST_ROWS = 100


class WritableTable(Table, Protocol):
    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
        only_where: str | None = None,
    ) -> T:
        """See `SparkTable.write_scored`."""


@dataclass(frozen=True)
class Slice:
    """The table's rows in a span of time."""

    table: WritableTable
    facts: dict[str, Any]  # for a period's summary
    locations: tuple[str, ...] = ()

    @property
    def types(self) -> dict[str, str]:
        """In text, a number's type follows from its values, and so may differ from one day to the next."""
        is_text = self.facts["format"] in ("csv", "json")
        return {
            each.name: "number" if is_text and kind_of(each.type) is Kind.NUMBER else type_name(each)
            for each in self.table.schema
        }


class TableSource(Protocol):
    def first_times(self, time_col: Sequence[str], where: str | None = None) -> tuple[Slice, pa.Table]:
        """The table, for its columns alone, and a few rows of its time columns, with no nulls."""

    def between(self, clock: Clock, start: datetime, stop: datetime) -> AbstractContextManager[Slice]: ...

    def latest(self, clock: Clock) -> str:
        """The time of the table's last row."""


@dataclass(frozen=True)
class SparkSource:
    spark: SparkSession
    source: InputSource
    reading: Reading
    phases: Phases

    def first_times(self, time_col: Sequence[str], where: str | None = None) -> tuple[Slice, pa.Table]:
        with opened(self.spark, self.source, self._narrowed(where), None, self.phases) as found:
            names, frame = resolved(time_col, found.table.schema, "to tell the time"), found.table.frame
            times = frame.select([each.alias(f"c{n}") for n, each in enumerate(cheapest(frame, names))])
            first = FrameTable(times.dropna().limit(_FIRST_ROWS)).sample(times.columns, Draw(1.0, 0))
            return Slice(found.table, found.facts, found.locations), first.rename_columns(names)

    @contextmanager
    def between(self, clock: Clock, start: datetime, stop: datetime) -> Iterator[Slice]:
        reading = self._narrowed(clock.condition(start, stop))
        with opened(self.spark, self.source, reading, None, self.phases) as found:
            yield Slice(found.table, found.facts, found.locations)
            found.require_unchanged()

    def latest(self, clock: Clock) -> str:
        with opened(self.spark, self.source, self.reading, None, self.phases) as found:
            times = cheapest(found.table.frame, clock.columns)
            last = found.table.frame.orderBy([each.desc() for each in times]).limit(1)
            return str(
                last.select(F.concat_ws("-", *(each.cast("string") for each in times))).collect()[0][0]
            )

    def _narrowed(self, where: str | None) -> Reading:
        if not where or not self.reading.where:
            return replace(self.reading, where=where or self.reading.where)
        # The line break ends any comment in the user's condition.
        return replace(self.reading, where=f"{where} AND ({self.reading.where}\n)")


class _WritableArrowTable(ArrowTable):
    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
        only_where: str | None = None,
    ) -> T:
        scored = [with_scores(scorer, batch) for batch in self.batches(self.schema.names)]
        no_rows = pa.schema([*self.schema, *scorer.schema]).empty_table()
        rows = pa.Table.from_batches(scored) if scored else no_rows
        file = pa.BufferOutputStream()
        pq.write_table(rows.filter(rows[only_where]) if only_where else rows, file)
        storage_for(None, path).write_bytes(child(path, "part-00000.parquet"), file.getvalue().to_pybytes())
        return summarise(0, (batch.select(list(summary_columns)) for batch in scored))


@dataclass(frozen=True)
class ArrowSource:
    """A table in parts, which are to it what files are to a folder. A part that changes gets a new name."""

    parts: Mapping[str, pa.Table]

    @classmethod
    def of(cls, rows: pa.Table) -> "ArrowSource":
        return cls({uuid4().hex: rows})

    def first_times(self, time_col: Sequence[str], where: str | None = None) -> tuple[Slice, pa.Table]:
        found = self._slice(list(self.parts.values())[:1])
        names = resolved(time_col, found.table.schema, "to tell the time")
        return found, found.table.sample(names, Draw(1.0, 0)).drop_null()[:_FIRST_ROWS]

    @contextmanager
    def between(self, clock: Clock, start: datetime, stop: datetime) -> Iterator[Slice]:
        parts = [
            each.filter(pa.array(clock.places(each, [start, stop]) == 0)) for each in self.parts.values()
        ]
        yield self._slice([each for each in parts if each.num_rows] or parts[-1:])

    def latest(self, clock: Clock) -> str:
        times = pa.concat_tables([each.select(clock.columns) for each in self.parts.values()])
        last = times.sort_by([(name, "descending") for name in clock.columns])[:1]
        return "-".join(str(each[0]) for each in last.columns)

    def _slice(self, parts: Sequence[pa.Table]) -> Slice:
        try:
            rows = pa.concat_tables(parts, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The table's parts do not fit together: {error}") from None
        return Slice(_WritableArrowTable(rows), {"input": "an Arrow table", "format": "arrow"})
