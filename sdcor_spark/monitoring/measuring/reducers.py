"""A pass over a period as a list of reducers, which may ride on the scoring of its rows."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import clipped
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.streams import stream
from sdcor_spark.core.sums import ByKey, States
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.periods import Span
from sdcor_spark.table.protocol import Draw, Scorer, combined
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring.tally import Tallier, Tally

if TYPE_CHECKING:
    from sdcor_spark.monitoring.tables.sources import WritableTable

# Gives a small state, which merges with `+`. It is pickled to executors.
BatchReducer = Callable[[pa.RecordBatch], Any]

_SAMPLE_ROWS = 20_000
_SAMPLE_BYTES = 16 << 20


def reduce_rows(
    table: "WritableTable",
    reducers: Sequence[BatchReducer],
    scorer: Scorer | None = None,
    write: tuple[str, str] | None = None,
    columns: Sequence[str] = (),
) -> States:
    """Each reducer's total, or None with no rows. With a scorer, they see its columns too.

    `write` is a folder, and the added column that says which rows go there. By default all columns are read.
    """
    columns = columns or table.schema.names
    if scorer and write:
        task = partial(_reduce_partition, reducers, None)
        return table.write_scored(scorer, write[0], task, add, [*columns, *scorer.schema.names], write[1])
    task = partial(_reduce_partition, reducers, scorer)
    return combined(table.reduce(columns, task, add), add, task)


def _reduce_partition(
    reducers: Sequence[BatchReducer], scorer: Scorer | None, partition: int, batches: Iterator[pa.RecordBatch]
) -> States:
    states = States(None for _ in reducers)
    for batch in batches:
        rows = with_scores(scorer, batch) if scorer else batch
        states += States(reducer(rows) for reducer in reducers)
    return states


def with_scores(scorer: Scorer, batch: pa.RecordBatch) -> pa.RecordBatch:
    scores = scorer(batch)
    return pa.RecordBatch.from_arrays(
        batch.columns + scores.columns, batch.schema.names + scores.schema.names
    )


def by_period(
    clock: Clock | None,
    periods: Sequence[Span],
    reducer: Callable[[pa.RecordBatch, datetime], Any],
    batch: pa.RecordBatch,
) -> ByKey:
    """A state for each of these periods that has rows, by its start. With no clock, there is one period."""
    places = clock.places(batch, periods) if clock else np.zeros(batch.num_rows, int)
    if not places.any():
        return ByKey({periods[0].start: reducer(batch, periods[0].start)})
    order = np.argsort(places, kind="stable")
    ordered, runs = (
        batch.take(pa.array(order)),
        np.unique(places[order], return_index=True, return_counts=True),
    )
    starts = {
        periods[place].start: (first, count) for place, first, count in zip(*runs, strict=True) if place >= 0
    }
    return ByKey({start: reducer(ordered.slice(*rows), start) for start, rows in starts.items()})


@dataclass(frozen=True)
class Tallied:
    """A tally as a state that merges with `+`."""

    tallier: Tallier
    tally: Tally

    @classmethod
    def of(cls, tallier: Tallier, columns: list[str], batch: pa.RecordBatch) -> "Tallied":
        return cls(tallier, tallier(0, iter([batch.select(columns)])))

    def __add__(self, other: "Tallied") -> "Tallied":
        return Tallied(self.tallier, self.tallier.combine(self.tally, other.tally))


@dataclass(frozen=True)
class RandomRows:
    """The rows that drew the lowest lots: a uniform sample that needs no count beforehand."""

    rows: pa.Table
    lots: Floats
    size: int
    table_rows: int

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "RandomRows":
        # Seeded by the batch itself, so that batches draw different lots and a rerun draws the same.
        seed = zlib.crc32(str(batch[:1].to_pydict()).encode())
        lots = stream(seed).random(batch.num_rows)
        kept = _lowest(lots, _SAMPLE_ROWS)
        rows = pa.Table.from_batches([clipped(batch.take(pa.array(kept)))])
        size = int(np.clip(_SAMPLE_BYTES * len(rows) // max(1, rows.nbytes), 1, _SAMPLE_ROWS))
        return cls(rows, lots[kept], size, batch.num_rows)._cut()

    def __add__(self, other: "RandomRows") -> "RandomRows":
        rows = pa.concat_tables([self.rows, other.rows.cast(self.rows.schema)])
        lots = np.concatenate([self.lots, other.lots])
        return RandomRows(rows, lots, min(self.size, other.size), self.table_rows + other.table_rows)._cut()

    def sample(self) -> Sample:
        return Sample(self.table_rows, Draw(len(self.rows) / self.table_rows, 0), self.rows.combine_chunks())

    def _cut(self) -> "RandomRows":
        if len(self.lots) <= self.size:
            return self
        kept = _lowest(self.lots, self.size)
        return RandomRows(self.rows.take(pa.array(kept)), self.lots[kept], self.size, self.table_rows)


def _lowest(lots: Floats, count: int) -> np.ndarray:
    """Their places, in the table's order."""
    return np.sort(np.argpartition(lots, min(count, len(lots)) - 1)[:count])
