"""What a monitor asks of its table, whether Spark reads it or this process holds it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.columns.schema import Kind, kind_of, path_of, resolved, type_name
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.measuring.clock import Clock, moment_of
from sdcor_spark.monitoring.measuring.periods import Every, Span
from sdcor_spark.monitoring.measuring.reducers import with_scores
from sdcor_spark.monitoring.tables.file_index import FileChoice, FileTimes
from sdcor_spark.monitoring.tables.origin import Layout, Origin
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.paths import child
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.protocol import BREACHES, Combine, Draw, Scorer, T, Table, Task

FIRST_ROWS = 100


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
    """Some of the table's rows."""

    table: WritableTable
    facts: dict[str, Any]  # for a period's summary
    locations: tuple[str, ...] = ()
    is_converted: bool = False  # so that no query can name its files

    @property
    def types(self) -> dict[str, str]:
        """In text, a number's type follows from its values, and so may differ from one day to the next."""
        is_text = self.facts["format"] in ("csv", "json")
        return {
            each.name: "number" if is_text and kind_of(each.type) is Kind.NUMBER else type_name(each)
            for each in self.table.schema
        }

    @property
    def layout(self) -> Layout:
        paths = {each.name: list(path_of(each)) for each in self.table.schema}
        format = None if self.is_converted else self.facts["format"]
        return Layout(format, {name: path for name, path in paths.items() if len(path) > 1})


class TableSource(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def address(self) -> str:
        """The same for the same rows of the same place, however it was spelt."""

    @property
    def origin(self) -> Origin: ...

    def is_gone(self, address: str) -> bool:
        """Whether nothing is left at a table's earlier address."""

    def first_times(self, time_col: Sequence[str]) -> tuple[pa.Schema, pa.Table]:
        """The table's columns, and a few rows of its time columns, with no nulls."""

    def try_on(self, attempt: Callable[[WritableTable], None]) -> None:
        """Gives it the table, or some files of it, to look at the columns. It may raise InputError."""

    def files(self) -> list[str] | None:
        """For each file, a key that changes whenever the file does. None if the table shows no files."""

    def times_of(self, keys: Sequence[str], clock: Clock, every: Every, stop: datetime) -> list[FileTimes]:
        """From metadata, of some of those files. The periods before `stop` have been judged."""

    def rows(
        self, clock: Clock | None, spans: Sequence[Span], among: FileChoice | None
    ) -> AbstractContextManager[Slice]:
        """With no clock, the whole table."""

    def count_untimed(self, clock: Clock, among: FileChoice | None) -> int: ...

    def latest(self, clock: Clock, stop: datetime) -> datetime | None:
        """The time of the last row before `stop`."""


class WritableArrowTable(ArrowTable):
    def with_column(self, name: str, values: pa.Array) -> "WritableArrowTable":
        return WritableArrowTable(self._rows.append_column(name, values))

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
        rows = rows.select([name for name in rows.column_names if name != BREACHES])
        file = pa.BufferOutputStream()
        kept = rows.filter(rows[only_where]) if only_where else rows
        pq.write_table(pa.table(list(map(_as_spark_reads, kept.columns)), kept.column_names), file)
        storage_at(path).write_bytes(child(path, "part-00000.parquet"), file.getvalue().to_pybytes())
        return summarise(0, (batch.select(list(summary_columns)) for batch in scored))


def _as_spark_reads(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Its times stop at microseconds. Finer ones become text, as they do when a file holds them."""
    if not (pa.types.is_timestamp(values.type) and values.type.unit == "ns"):
        return values
    try:
        return values.cast(pa.timestamp("us", values.type.tz))
    except pa.ArrowInvalid:
        return values.cast(pa.string())


@dataclass(frozen=True)
class ArrowSource:
    """A table in parts, which are to it what files are to a folder. A part that changes gets a new key."""

    parts: Mapping[str, pa.Table]
    name: str = "an Arrow table"

    @classmethod
    def of(cls, rows: pa.Table) -> "ArrowSource":
        return cls({uuid4().hex: rows})

    @property
    def address(self) -> str:
        return self.name

    @property
    def origin(self) -> Origin:
        return Origin()

    def is_gone(self, address: str) -> bool:
        return False

    def first_times(self, time_col: Sequence[str]) -> tuple[pa.Schema, pa.Table]:
        table = ArrowTable(max(self.parts.values(), key=len))
        names = resolved(time_col, table.schema, "to tell the time")
        if not names:
            return table.schema, pa.table({})
        return table.schema, table.sample(names, Draw(1.0, 0)).drop_null()[:FIRST_ROWS]

    def try_on(self, attempt: Callable[[WritableTable], None]) -> None:
        attempt(
            WritableArrowTable(max(reversed(list(self.parts.values())), key=lambda each: each.num_columns))
        )

    def files(self) -> list[str]:
        return list(self.parts)

    def times_of(self, keys: Sequence[str], clock: Clock, every: Every, stop: datetime) -> list[FileTimes]:
        return [FileTimes.of(clock.wall_seconds(_times(self.parts[key], clock)), every) for key in keys]

    @contextmanager
    def rows(self, clock: Clock | None, spans: Sequence[Span], among: FileChoice | None) -> Iterator[Slice]:
        parts = [self.parts[key] for key in (self.parts if among is None else among.keys)]
        if clock:
            parts = [each.filter(pa.array(clock.places(_times(each, clock), spans) >= 0)) for each in parts]
        filled = [each for each in parts if each.num_rows] or [each[:0] for each in self.parts.values()][-1:]
        try:
            rows = pa.concat_tables(filled, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The table's parts do not fit together: {error}") from None
        yield Slice(WritableArrowTable(rows), {"input": self.name, "format": "arrow"})

    def count_untimed(self, clock: Clock, among: FileChoice | None) -> int:
        parts = [self.parts[key] for key in (self.parts if among is None else among.keys)]
        return sum(int(np.isnan(clock.wall_seconds(_times(each, clock))).sum()) for each in parts)

    def latest(self, clock: Clock, stop: datetime) -> datetime | None:
        times = np.concatenate([clock.wall_seconds(_times(each, clock)) for each in self.parts.values()])
        earlier = times[times < (stop - moment_of(0)).total_seconds()]
        return moment_of(earlier.max()) if len(earlier) else None


def _times(part: pa.Table, clock: Clock) -> pa.Table:
    table = ArrowTable(part)
    return table.sample(resolved(clock.columns, table.schema, "to tell the time"), Draw(1.0, 0))
