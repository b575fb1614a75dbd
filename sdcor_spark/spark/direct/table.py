"""Pieces of files as a `Table` whose rows never pass through the JVM."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import add

import pyarrow as pa
from pyspark.sql import DataFrame

from sdcor_spark.columns.batches import clipped
from sdcor_spark.spark.digests import SampledRows, gathered, keep_rows, on_rows
from sdcor_spark.spark.direct.pieces import Piece, PieceReader, PieceRows
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, T, Task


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
        self._rows = sum(piece.rows for piece in pieces)
        self._schedule = Schedule(df.sparkSession, pieces, [piece.weight for piece in pieces])

    def count(self) -> int:
        return self._rows

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        work = partial(_sample_share, self._source, list(columns), draw)
        no_rows = pa.RecordBatch.from_pylist([], self._source.reader.schema)
        return gathered(self._schedule.run(work, add), self._source.selected(no_rows, columns).schema)

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        return self._schedule.run(partial(_run_on_share, task, self._source, list(columns), marking), combine)

    def _whole_schema(self) -> pa.Schema:
        return self._source.reader.schema

    def _reduce_whole_rows(self, task: Task[T], combine: Combine[T]) -> Iterator[T]:
        return self._schedule.run(partial(_run_on_whole_rows, task, self._source.reader), combine)


def _run_on_whole_rows(task: Task[T], reader: PieceReader, partition: int, pieces: list[Piece]) -> T:
    return task(partition, (batch for _, batch in reader.read(pieces, reader.schema)))


def _sample_share(
    source: PieceRows, columns: list[str], draw: Draw, partition: int, pieces: list[Piece]
) -> SampledRows:
    batches = source.read(pieces, columns, draw)
    return on_rows(
        keep_rows,
        partition,
        (clipped(source.selected(batch.filter(batch[DRAWN]), columns)) for batch in batches),
    )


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
