"""Pieces of files as a `Table` whose rows never pass through the JVM."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from operator import add, and_
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame

from sdcor_spark.redact import redact
from sdcor_spark.spark.digests import Kept, gathered, keep_rows, on_rows
from sdcor_spark.spark.direct.files import may_have_own_endpoint
from sdcor_spark.spark.direct.pieces import Piece, PieceReader, PieceRows
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.direct.writing import (
    ATTEMPTS,
    WriteShare,
    join_written,
    keep_only,
    output_schema,
    reaches,
)
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.storage import Storage, storage_for
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.storage.paths import child
from sdcor_spark.table.batches import clipped
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, Scorer, T, Task

log = logging.getLogger(__name__)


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

    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
    ) -> T:
        storage = storage_for(self._df.sparkSession, path)
        folder = storage.qualify(path)
        if storage.exists(folder) and storage.list(folder):
            raise FileExistsError(redact(folder))
        attempts = child(folder, ATTEMPTS)
        if not self._can_write(storage, attempts):
            log.info("PyArrow cannot reach the output's storage, so Spark writes the scores.")
            storage.delete(folder)
            return FrameTable(self._df).write_scored(scorer, path, summarise, combine, summary_columns)
        schema = output_schema(self._df, self._source.reader.schema, scorer)
        work = WriteShare(self._source, scorer, schema, attempts, summarise, list(summary_columns))
        join = partial(join_written, combine)
        written = reduce(join, self._schedule.run(work, join))
        keep_only(storage, folder, written.files)
        return written.summary

    def _can_write(self, storage: Storage, attempts: str) -> bool:
        spark = self._df.sparkSession
        marker = child(attempts, uuid4().hex)
        storage.write_bytes(marker, b"")
        if may_have_own_endpoint(spark, attempts):
            return False
        return all(Schedule(spark, [None], [1]).run(partial(reaches, marker), and_))


def _sample_share(
    source: PieceRows, columns: list[str], draw: Draw, partition: int, pieces: list[Piece]
) -> Kept:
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
