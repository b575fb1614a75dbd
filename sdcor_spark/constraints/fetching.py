"""Bring a column of numbers to the driver, unless they are too many."""

from operator import add

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sdcor_spark.core.arrays import Ints
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.digests import keep_rows
from sdcor_spark.table.sampling import gathered


def fetched_numbers(numbers: DataFrame, most: int) -> Ints | None:
    """The one column's longs, in order. None if there are more than `most`."""
    parts = run_tasks(numbers.limit(most + 1).toDF("number"), keep_rows, add, 1)
    found = gathered(parts, pa.schema([("number", pa.int64())]))
    return np.sort(found.column(0).to_numpy()) if len(found) <= most else None
