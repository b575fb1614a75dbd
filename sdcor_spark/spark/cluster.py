"""The two ways in which work crosses the cluster.

To fit, each partition is reduced to a small digest, which the driver fetches in turn and merges
into the model. To score, the model is broadcast to one iterator pandas UDF.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.columns.batches import resized
from sdcor_spark.spark import digests
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.shipping import is_connect, ship_package
from sdcor_spark.spark.udf_arguments import Arguments, as_pandas, row_wise
from sdcor_spark.spark.worker import spare_later_tasks
from sdcor_spark.table.protocol import Combine, Scorer, T, Task

# The driver's JVM holds what one job returns, and a digest can take tens of MB.
_DIGESTS_PER_JOB = 4

# A partition's batches -> new columns for the same rows, in the same order.
AddColumns = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def run_tasks(
    df: DataFrame,
    task: Task[T],
    combine: Combine[T],
    partitions: int | None,
    most: int = digests.MOST_RESULTS,
) -> Iterator[T]:
    """Each partition's digest in a fixed order, combined on executors if they are over `most`.

    `partitions` is None when it is not known.
    """
    ship_package(df.sparkSession)
    pieces = df.mapInArrow(partial(digests.of_partition, task), digests.PIECES)
    for groups in digests.rounds(partitions, most):
        grouped = pieces.withColumn("group", F.col("position") % groups)
        # With no partition count given, Spark packs small groups into few tasks.
        ordered = grouped.repartition("group").sortWithinPartitions("group", "position", "piece")
        pieces = ordered.mapInArrow(partial(digests.combined_by_group, combine), digests.PIECES)
    with input_errors_from_tasks():
        yield from digests.assembled(_fetched(pieces, min(partitions or most, most)))


def _fetched(pieces: DataFrame, results: int) -> Iterable[tuple[Any, ...]]:
    jobs = math.ceil(results / _DIGESTS_PER_JOB)
    if jobs == 1:
        # Through Arrow, which Spark 3.5 does not offer, they come three times as fast.
        has_arrow = hasattr(DataFrame, "toArrow")
        rows = digests.rows_in(pieces.toArrow().to_batches()) if has_arrow else pieces.collect()
        return sorted(rows, key=lambda row: row[:2])
    # `toLocalIterator` runs a job for each partition in turn. Behind a shuffle, all tasks run at once.
    return pieces.repartition(jobs, "position").sortWithinPartitions("position", "piece").toLocalIterator()


def with_scores(df: DataFrame, scorer: Scorer) -> DataFrame:
    """`df` with the scorer's columns appended. It is lazy, and `df` may be a stream."""
    return with_columns(df, scorer.columns, partial(_score, scorer), scorer.schema)


def with_columns(df: DataFrame, columns: Sequence[str], add: AddColumns, added: pa.Schema) -> DataFrame:
    """Only `columns` cross into Python."""
    ship_package(df.sparkSession)
    inputs = cheapest(df, columns)
    arguments, load = Arguments(list(columns), df.select(inputs).schema), _broadcast(df.sparkSession, add)

    def score(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        spare_later_tasks()
        return map(as_pandas, load()(arguments.batches(batches)))

    udf = F.pandas_udf(score, from_arrow_schema(added))  # type: ignore[call-overload]
    # A filter on a score cannot pass through the generator, so the UDF is not copied into it. A filter on
    # an input column still can, which marking the UDF as nondeterministic would prevent.
    return row_wise(df).select("*", F.inline(F.array(udf(*arguments.of(inputs)))))


def _score(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return map(scorer, resized(batches, scorer.batch_rows))


def _broadcast(spark: SparkSession, value: Any) -> Callable[[], Any]:
    """A function that gives the value on an executor. Connect cannot broadcast, so there it is a closure."""
    data = cloudpickle.dumps(value)
    if is_connect(spark):
        return partial(pickle.loads, data)
    shared = spark.sparkContext.broadcast(data)
    return lambda: pickle.loads(shared.value)
