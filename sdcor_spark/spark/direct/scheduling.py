"""Share work among few Spark tasks, or do it on the driver where a job would cost more than the work."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.digests import MOST_RESULTS, NoResult
from sdcor_spark.spark.shipping import is_connect, is_local, ship_package
from sdcor_spark.spark.worker import spare_later_tasks
from sdcor_spark.table.protocol import Combine, T

Item = TypeVar("Item")

# Less than this is done sooner than a task starts. More would make a retry dear and an output file huge.
LEAST_TASK_BYTES = 32 << 20
MOST_TASK_BYTES = 1 << 30
# Opening a file costs about as much as reading this many bytes.
OPENING_BYTES = 256 << 10


class Schedule:
    """Items in consecutive shares of about equal weight: one share for each core, or a multiple of that."""

    def __init__(self, spark: SparkSession, items: Sequence[Item], weights: Sequence[int]) -> None:
        total = sum(weights)
        tasks = max(math.ceil(total / LEAST_TASK_BYTES), 1)
        self._spark = spark
        self._on_driver = tasks == 1 and is_local(spark)
        if tasks > 1:
            tasks = min(tasks, whole_rounds(spark, math.ceil(total / MOST_TASK_BYTES)))
        shares: dict[int, list[Item]] = {}
        before = 0
        for item, weight in zip(items, weights, strict=True):
            shares.setdefault((2 * before + weight) * tasks // (2 * total), []).append(item)
            before += weight
        # Every task is sent all shares, and unpickles only its own.
        self._shares = [pickle.dumps(share) for share in list(shares.values()) or [[]]]

    def run(
        self, work: Callable[[int, list[Item]], T], combine: Combine[T], most: int = MOST_RESULTS
    ) -> Iterator[T]:
        """The results of `work(share's number, its items)`, as `run_tasks` gives them."""
        task = partial(_work_on_share, work, self._shares)
        if self._on_driver:
            try:
                result = task(0, iter(()))
            except NoResult:
                return
            yield result
        else:
            count = len(self._shares)
            yield from run_tasks(self._spark.range(0, count, 1, count), task, combine, count, most)

    def frame(
        self, batches: Callable[[list[Item]], Iterator[pa.RecordBatch]], schema: StructType
    ) -> DataFrame:
        """A DataFrame with one partition for each share, which holds `batches(its items)`."""
        ship_package(self._spark)
        shares, count = self._shares, len(self._shares)

        def read(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            spare_later_tasks()
            for number in [number for batch in numbers for number in batch.column(0).to_pylist()]:
                yield from batches(pickle.loads(shares[number]))

        return self._spark.range(0, count, 1, count).mapInArrow(read, schema)


def _work_on_share(
    work: Callable[[int, list[Item]], T], shares: list[bytes], partition: int, _: Iterator[pa.RecordBatch]
) -> T:
    return work(partition, pickle.loads(shares[partition]))


def whole_rounds(spark: SparkSession, tasks: int) -> int:
    """At least so many tasks, and as many for each core."""
    cores = _cores(spark)
    return cores * math.ceil(tasks / cores)


def _cores(spark: SparkSession) -> int:
    if not is_connect(spark):
        return spark.sparkContext.defaultParallelism
    # Connect does not tell, but it cuts a range into one partition for each core.
    numbers = spark.range(100_000).select(F.spark_partition_id().alias("number"))
    return numbers.agg(F.max("number")).collect()[0][0] + 1
