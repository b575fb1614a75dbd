"""What every `Table` on Spark shares, whichever reader brings it the rows."""

import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial, reduce
from operator import and_, or_
from statistics import median_low
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdcor_spark.columns.schema import is_ml_vector
from sdcor_spark.redact import logger_for
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.direct.scheduling import LEAST_TASK_BYTES, Schedule, whole_rounds
from sdcor_spark.spark.direct.writing import (
    ATTEMPTS,
    Scoring,
    WriteShare,
    join_written,
    keep_only,
    output_schema,
    reaches,
)
from sdcor_spark.spark.fields import cheapest, flattened, nested_paths
from sdcor_spark.spark.spark_writer import write_with_spark
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.filesystems import Stores
from sdcor_spark.storage.paths import child
from sdcor_spark.table.protocol import Combine, Scorer, T, Table, Task

log = logger_for(__name__)

_PROBE_ROWS = 200
_ITEMS_PER_TASK = 16


class SparkTable(Table, ABC):
    def __init__(self, df: DataFrame, partition_keys: Collection[str] = ()) -> None:
        self._df, self._partition_keys = df, partition_keys

    @property
    def frame(self) -> DataFrame:
        """The same rows as Spark reads them."""
        return self._df

    @cached_property
    def schema(self) -> pa.Schema:
        return flattened(self._df.schema, self._partition_keys)

    def has_values(self, column: str) -> bool:
        [values] = cheapest(self._df, [column])
        return self._df.isStreaming or not self._df.where(values.isNotNull()).isEmpty()

    def typical_length(self, column: str) -> int:
        [values] = cheapest(self._df, [column])
        is_vector = is_ml_vector(self.schema.field(column).type)
        length = F.coalesce(values["size"], F.size(values["values"])) if is_vector else F.size(values)
        rows = self._df.select(length.alias("length")).where("length > 0").limit(_PROBE_ROWS).collect()
        return median_low([row.length for row in rows] or [0])

    def map(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        if (most_tasks := len(items) // _ITEMS_PER_TASK) < 2:
            return [function(item) for item in items]
        spark, rows = self._df.sparkSession, [(pickle.dumps(numbered),) for numbered in enumerate(items)]
        size = sum(len(item) for (item,) in rows)
        tasks = min(most_tasks, whole_rounds(spark, math.ceil(size / LEAST_TASK_BYTES)))
        frame = spark.createDataFrame(rows, "item binary").repartition(tasks)
        results = reduce(or_, run_tasks(frame, partial(_apply, function), or_, tasks))
        return [results[number] for number in range(len(items))]

    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
        only_where: str | None = None,
    ) -> T:
        """Write every column, and the scorer's columns, as Parquet into the new folder `path`.

        With `only_where`, only the rows in which that added column is true. Returns the combined result
        of `summarise` on all rows, whose batches hold `summary_columns` (input or added).
        """
        spark = self._df.sparkSession
        scoring = Scoring(scorer, summarise, combine, summary_columns, only_where)
        storage = storage_for(spark, path)
        folder = storage.qualify(path)
        if storage.exists(folder) and storage.list(folder):
            raise FileExistsError(folder)
        attempts, columns = child(folder, ATTEMPTS), self._whole_schema()
        try:
            if columns is None:
                raise NeedsSpark("Only Spark writes the type of some column.")
            stores = _writable(spark, storage, attempts)
        except NeedsSpark as reason:
            log.info(f"Spark writes the scores. {reason}")
            storage.delete(folder)
            return write_with_spark(self._df, scoring, path)
        schema = output_schema(self._df, columns, scorer)
        write = WriteShare(scoring, nested_paths(self._df.schema), schema, stores, attempts)
        join = partial(join_written, combine)
        shares = self._reduce_whole_rows(write, join)
        # A table with no rows still needs a file, for its columns.
        first = next(shares, None) or next(
            Schedule(spark, [None], [1]).run(lambda *_: write(0, iter(())), join)
        )
        written = reduce(join, shares, first)
        keep_only(storage, folder, written.files)
        return written.summary

    @abstractmethod
    def _whole_schema(self) -> pa.Schema | None:
        """All columns in Arrow, if each reaches Python as it is stored."""

    @abstractmethod
    def _reduce_whole_rows(self, task: Task[T], combine: Combine[T]) -> Iterator[T]:
        """As `reduce`, on batches of `_whole_schema`, whose text may come as a dictionary."""


def _writable(spark: SparkSession, storage: Storage, attempts: str) -> Stores:
    stores = Stores([attempts], StoreAccess(spark).locate_output)
    marker = child(attempts, uuid4().hex)
    storage.write_bytes(marker, b"")
    if not all(Schedule(spark, [None], [1]).run(partial(reaches, stores, marker), and_)):
        raise NeedsSpark.to_reach(attempts)
    return stores


def _apply(function: Callable[[Any], T], partition: int, batches: Iterator[pa.RecordBatch]) -> dict[int, T]:
    numbered = (pickle.loads(item) for batch in batches for item in batch.column(0).to_pylist())
    return {number: function(item) for number, item in numbered}
