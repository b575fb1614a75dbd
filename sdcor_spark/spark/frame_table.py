"""Any DataFrame as a `Table`: Spark reads the rows and hands them to Python as Arrow batches."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import add

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, NullType, StringType

from sdcor_spark.core.streams import stream
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.conf import ARROW_BATCH_ROWS, configured
from sdcor_spark.spark.digests import (
    gathered,
    keep_rows,
    on_rows,
    run_tasks,
)
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.scoring import with_scores
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.storage.paths import escape_glob
from sdcor_spark.table.batches import LONGEST_TEXT, rows_per_batch
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, Scorer, T, Task, combined

# Spark's defaults are INT96, which pandas misreads, and in 3.5 an error for any date before 1582.
_TIME_SETTINGS = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_NOT_COUNTED = str(2**31 - 1)
_MOST_ROWS = 32_768


class FrameTable(SparkTable):
    """A draw goes by a row's place in its partition, so it repeats as long as the DataFrame's order does."""

    def __init__(self, df: DataFrame, rows: int | None = None, partition_keys: Collection[str] = ()) -> None:
        super().__init__(df, partition_keys)
        self._rows = rows

    def count(self) -> int:
        with input_errors_from_tasks():
            return self._df.count() if self._rows is None else self._rows

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        rows = self._narrowed(columns)
        if draw.fraction < 1:
            rows = rows.where(_is_drawn(draw))
        texts = (field.name for field in rows.schema if isinstance(field.dataType, StringType))
        if cut := {name: F.substring(name, 1, LONGEST_TEXT) for name in texts}:
            rows = rows.withColumns(cut)
        with input_errors_from_tasks():
            if hasattr(DataFrame, "toArrow"):
                table = rows.toArrow()
            else:
                table = gathered(_run(rows, keep_rows, add), arrow_schema(rows.schema))
        return table.rename_columns(list(columns))

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        rows, names = self._narrowed(columns), list(columns)
        if marking:
            rows, names = rows.withColumn("drawn", _is_drawn(marking)), [*names, DRAWN]
        return _run(rows, partial(_under_names, task, names), combine)

    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
    ) -> T:
        scored = with_scores(self._df, scorer)
        # Parquet has no type for a column that is null by its type.
        untyped = [field.name for field in scored.schema if isinstance(field.dataType, NullType)]
        scored = scored.withColumns(dict.fromkeys(untyped, F.lit(None).cast("string"))) if untyped else scored
        settings = _TIME_SETTINGS | _batch_limits(self._narrowed(scorer.columns))
        with input_errors_from_tasks(), configured(scored.sparkSession, settings):
            scored.write.parquet(path)
        written = self._df.sparkSession.read.schema(scored.schema).parquet(escape_glob(path))
        return combined(FrameTable(written).reduce(summary_columns, summarise, combine), combine, summarise)

    def _narrowed(self, columns: Sequence[str]) -> DataFrame:
        # Named by position, since mapInArrow in Spark 3.5 cannot take a name with a dot or a backtick.
        chosen = cheapest(self._df, columns)
        return self._df.select([values.alias(f"c{index}") for index, values in enumerate(chosen)])


def _run(rows: DataFrame, task: Task[T], combine: Combine[T]) -> Iterator[T]:
    with configured(rows.sparkSession, _batch_limits(rows)):
        yield from run_tasks(rows, task, combine, _partitions(rows))


def _batch_limits(crossing: DataFrame) -> dict[str, str]:
    """Size Arrow batches by their rows alone, unless an array or a vector hides how large a row is.

    Spark 3.5 counts only rows, however wide they are. Later ones add up a batch's bytes after every row,
    which takes as long as the rest of the crossing.
    """
    if not all(isinstance(field.dataType, AtomicType) for field in crossing.schema):
        return {}
    rows = rows_per_batch(8 * len(crossing.columns), _MOST_ROWS)
    return {ARROW_BATCH_ROWS: str(rows), _BATCH_BYTES: _NOT_COUNTED}


def _is_drawn(draw: Draw) -> Column:
    return F.rand(int(stream(draw.seed).integers(2**62))) < draw.fraction


def _under_names(task: Task[T], names: list[str], partition: int, batches: Iterator[pa.RecordBatch]) -> T:
    return on_rows(task, partition, (pa.RecordBatch.from_arrays(batch.columns, names) for batch in batches))


def _partitions(df: DataFrame) -> int | None:
    """The number of partitions, where Spark can tell without running part of the query."""
    if is_connect(df.sparkSession):
        return None
    query = df._jdf.queryExecution()
    if query.executedPlan().nodeName() == "AdaptiveSparkPlan":
        return None
    return query.toRdd().getNumPartitions() or 1
