"""Score a DataFrame with one iterator pandas UDF."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import LongType, StructField, StructType, TimestampType

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.shipping import is_connect, ship_package
from sdcor_spark.table.batches import resized
from sdcor_spark.table.protocol import Scorer

# pandas would round these through float64 in a batch with a null, or shift them to the session's time
# zone. Each crosses as two arguments: an integer that is never null, and whether the value was.
_SPLIT_TYPES = (LongType(), TimestampType())


def with_scores(df: DataFrame, scorer: Scorer) -> DataFrame:
    """`df` with the scorer's columns appended. It is lazy, and `df` may be a stream."""
    ship_package(df.sparkSession)
    inputs = cheapest(df, scorer.columns)
    schema = df.select(inputs).schema
    arguments = [part for pair in zip(inputs, schema, strict=True) for part in _arguments(*pair)]
    load = _sent(df.sparkSession, scorer)

    def score(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        return _score(load(), schema, batches)

    result = F.pandas_udf(score, from_arrow_schema(scorer.schema))(*arguments)  # type: ignore[call-overload]
    # A filter on a score cannot pass through the generator, so the UDF is not copied into it. A filter on
    # an input column still can, which marking the UDF as nondeterministic would prevent.
    return _row_wise(df).select("*", F.inline(F.array(result)))


def _row_wise(df: DataFrame) -> DataFrame:
    """The same rows, behind a step that the optimiser cannot remove and that filters can pass.

    Straight after a scan, recent Spark feeds a UDF by a columnar route. That route sends small batches,
    which is slower, and it fails on a table with a vector column.
    """
    once = f"once_{uuid4().hex}"
    return df.select("*", F.explode(F.array(F.lit(True))).alias(once)).drop(once)


def _sent(spark: SparkSession, scorer: Scorer) -> Callable[[], Scorer]:
    """A function that gives the scorer on an executor."""
    data = cloudpickle.dumps(scorer)
    if is_connect(spark):
        return partial(pickle.loads, data)
    shared = spark.sparkContext.broadcast(data)
    return lambda: pickle.loads(shared.value)


def _arguments(values: Column, field: StructField) -> list[Column]:
    kind = field.dataType
    if kind not in _SPLIT_TYPES:
        return [values]
    number = F.unix_micros(values) if isinstance(kind, TimestampType) else values
    return [F.coalesce(number, F.lit(0)), values.isNull()]


def _score(scorer: Scorer, schema: StructType, batches: Iterator[Any]) -> Iterator[pd.DataFrame]:
    layout = list(zip(arrow_schema(schema).types, (f.dataType in _SPLIT_TYPES for f in schema), strict=True))
    names = list(scorer.columns)

    def to_batch(arguments: Any) -> pa.RecordBatch:
        parts = iter(arguments if isinstance(arguments, tuple) else [arguments])
        arrays = [
            pa.array(next(parts).to_numpy(), mask=next(parts).to_numpy(bool)).cast(kind)
            if split
            else _to_arrow(next(parts), kind)
            for kind, split in layout
        ]
        return pa.RecordBatch.from_arrays(arrays, names)

    for batch in resized(map(to_batch, batches), scorer.batch_rows):
        added = scorer(batch)
        yield pd.DataFrame(
            dict(zip(added.schema.names, map(_Converted, added.columns), strict=True)), copy=False
        )


class _Converted(pd.arrays.ArrowExtensionArray):
    """Values that already have their Arrow type, so that they pass through pandas as they are."""

    def map(self, *converter: object, **options: object) -> "_Converted":
        # Spark prepares a nested result for Arrow with one Python call for every row, null or not.
        return self


def _to_arrow(values: pd.Series | pd.DataFrame, kind: pa.DataType) -> pa.Array:
    if isinstance(values, pd.DataFrame):
        children = [_to_arrow(values[field.name], field.type) for field in kind]
        missing = pa.array(values.isna().all(axis=1).to_numpy())
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=missing)
    if pa.types.is_floating(kind):
        return pa.array(values.to_numpy(), kind)
    return pa.array(values, kind, from_pandas=True)
