"""Pieces of files as a `Table` whose rows never pass through the JVM."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import add
from statistics import median

import pyarrow as pa
from pyspark.sql import DataFrame

from sdcor_spark.columns.batches import clipped
from sdcor_spark.spark.digests import keep_rows, most_results, on_rows
from sdcor_spark.spark.direct.pieces import Manner, Piece, PieceReader, PieceRows, heeding
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, T, Task
from sdcor_spark.table.sampling import SampledRows, gathered

_HEAD_ROWS = 65_536
_READS_IN_A_PILOT, _MOST_PILOT_ROWS, _MOST_PILOT_PIECES = 32, 8 * _HEAD_ROWS, 256


class DirectTable(SparkTable):
    """A partition is a run of consecutive pieces. `df` is the same rows as Spark reads them."""

    def __init__(
        self,
        df: DataFrame,
        reader: PieceReader,
        pieces: Sequence[Piece],
        partition_keys: Collection[str] = (),
    ) -> None:
        super().__init__(df, partition_keys)
        self.reader, self.pieces = reader, pieces
        self._source = PieceRows(reader, nested_paths(df.schema))
        self._unread = set(reader.schema.names)  # the columns that no pass has yet read to their end
        self._rows = sum(piece.rows for piece in pieces)
        self._schedule = Schedule(df.sparkSession, pieces, [piece.weight for piece in pieces])

    def count(self) -> int:
        return self._rows

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        work = partial(_sample_share, self._source, list(columns), draw)
        no_rows = pa.RecordBatch.from_pylist([], self._source.reader.schema)
        return gathered(self._schedule.run(work, add), self._source.selected(no_rows, columns).schema)

    def pilot(self, columns: Sequence[str], size: int, seed: int) -> pa.Table | None:
        budget = min(self._rows // _READS_IN_A_PILOT, _MOST_PILOT_ROWS)
        typical = median(min(piece.rows, _HEAD_ROWS) for piece in self.pieces) if self._rows else 0
        count = min(math.ceil(budget / max(typical, 1)), len(self.pieces), _MOST_PILOT_PIECES)
        chosen = [self.pieces[(2 * place + 1) * len(self.pieces) // (2 * count)] for place in range(count)]
        heads = [min(piece.rows, _HEAD_ROWS) for piece in chosen]
        if min(budget, sum(heads)) < size:
            return None
        weights = [
            piece.weight * head // max(piece.rows, 1) for piece, head in zip(chosen, heads, strict=True)
        ]
        source = self._source.heeding(Manner(batch_rows=_HEAD_ROWS))
        work = partial(_sample_heads, source, list(columns), Draw(size / sum(heads), seed))
        return gathered(Schedule(self._df.sparkSession, chosen, weights).run(work, add), pa.schema([]))

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        source = self._source.heeding(Manner(keeps_dictionaries=marking is not None))
        work = partial(_run_on_share, task, source, list(columns), marking)
        yield from self._schedule.run(work, combine, most_results(marking))
        self._unread.difference_update(self._source.roots(columns))

    def _whole_schema(self) -> pa.Schema:
        return self._source.reader.schema

    def _reduce_whole_rows(self, task: Task[T], combine: Combine[T]) -> Iterator[T]:
        reader = heeding(self.reader, Manner(verifies=bool(self._unread), keeps_dictionaries=True))
        return self._schedule.run(partial(_run_on_whole_rows, task, reader), combine)


def _run_on_whole_rows(task: Task[T], reader: PieceReader, partition: int, pieces: list[Piece]) -> T:
    return task(partition, (batch for _, batch in reader.read(pieces, reader.schema)))


def _sample_share(
    source: PieceRows, columns: list[str], draw: Draw, partition: int, pieces: list[Piece]
) -> SampledRows:
    return _kept(source, columns, partition, source.read(pieces, columns, draw))


def _sample_heads(
    source: PieceRows, columns: list[str], draw: Draw, partition: int, pieces: list[Piece]
) -> SampledRows:
    return _kept(
        source,
        columns,
        partition,
        (each for piece in pieces for each in _head(source.read([piece], columns, draw))),
    )


def _head(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    left = _HEAD_ROWS
    for batch in batches:
        yield batch[:left]
        if (left := left - len(batch)) <= 0:
            return


def _kept(
    source: PieceRows, columns: list[str], partition: int, batches: Iterator[pa.RecordBatch]
) -> SampledRows:
    drawn = (clipped(source.selected(batch.filter(batch[DRAWN]), columns)) for batch in batches)
    return on_rows(keep_rows, partition, drawn)


def _run_on_share(
    task: Task[T],
    source: PieceRows,
    columns: list[str],
    marking: Draw | None,
    partition: int,
    pieces: list[Piece],
) -> T:
    batches = source.read(pieces, columns, marking)
    names = [*columns, DRAWN] if marking else columns
    return on_rows(task, partition, (source.selected(batch, names) for batch in batches))
