"""Many doubles cross from the JVM as one array, in which Spark's cost for a value is a third less."""

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.core.arrays import CACHED_VALUES, blocks

# With fewer, taking the array apart again costs as much as it has spared.
_FEWEST_PACKED = 24


def packed_places(schema: T.StructType) -> list[int]:
    places = [place for place, field in enumerate(schema) if field.dataType == T.DoubleType()]
    return places if len(places) >= _FEWEST_PACKED else []


def unpacked(values: pa.Array, width: int) -> list[pa.Array]:
    """The columns, from their values row by row."""
    columns = _by_column(values.to_numpy(zero_copy_only=False), width)
    if not values.null_count:
        return list(map(pa.array, columns))
    nulls = _by_column(values.is_null().to_numpy(zero_copy_only=False), width)
    return [pa.array(each, mask=mask) for each, mask in zip(columns, nulls, strict=True)]


def _by_column(values: np.ndarray, width: int) -> np.ndarray:
    rows = values.reshape(-1, width)
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for block in blocks(*rows.shape, CACHED_VALUES):
        columns[:, block] = rows[block].T
    return columns
