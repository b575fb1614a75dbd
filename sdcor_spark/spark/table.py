"""What every `Table` on Spark shares, whichever reader brings it the rows."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial, reduce
from operator import or_
from statistics import median_low
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.spark.digests import run_tasks
from sdcor_spark.spark.fields import cheapest, flattened
from sdcor_spark.table.protocol import Combine, Scorer, T, Table, Task
from sdcor_spark.table.schema import is_ml_vector

_PROBE_ROWS = 200
_ITEMS_PER_TASK = 64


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
        if (tasks := len(items) // _ITEMS_PER_TASK) < 2:
            return [function(item) for item in items]
        rows = [(pickle.dumps(numbered),) for numbered in enumerate(items)]
        frame = self._df.sparkSession.createDataFrame(rows, "item binary").repartition(tasks)
        results = reduce(or_, run_tasks(frame, partial(_apply, function), or_, tasks))
        return [results[number] for number in range(len(items))]

    @abstractmethod
    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
    ) -> T:
        """Write every row and column, and the scorer's columns, as Parquet into the new folder `path`.

        Returns the combined result of `summarise`, whose batches hold `summary_columns` (input or added).
        """


def _apply(function: Callable[[Any], T], partition: int, batches: Iterator[pa.RecordBatch]) -> dict[int, T]:
    numbered = (pickle.loads(item) for batch in batches for item in batch.column(0).to_pylist())
    return {number: function(item) for number, item in numbered}
