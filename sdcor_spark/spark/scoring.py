"""Score a DataFrame with one iterator pandas UDF, to which the model is broadcast."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.shipping import is_connect, ship_package
from sdcor_spark.spark.udf_arguments import Arguments
from sdcor_spark.table.batches import resized
from sdcor_spark.table.protocol import Scorer

# A partition's batches -> new columns for the same rows, in the same order.
AddColumns = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def with_scores(df: DataFrame, scorer: Scorer) -> DataFrame:
    """`df` with the scorer's columns appended. It is lazy, and `df` may be a stream."""
    return with_columns(df, scorer.columns, partial(_score, scorer), scorer.schema)


def with_columns(df: DataFrame, columns: Sequence[str], add: AddColumns, added: pa.Schema) -> DataFrame:
    """Only `columns` cross into Python."""
    ship_package(df.sparkSession)
    inputs = cheapest(df, columns)
    arguments, load = Arguments(list(columns), df.select(inputs).schema), _sent(df.sparkSession, add)

    def score(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        return map(_as_pandas, load()(arguments.batches(batches)))

    udf = F.pandas_udf(score, from_arrow_schema(added))  # type: ignore[call-overload]
    # A filter on a score cannot pass through the generator, so the UDF is not copied into it. A filter on
    # an input column still can, which marking the UDF as nondeterministic would prevent.
    return _row_wise(df).select("*", F.inline(F.array(udf(*arguments.of(inputs)))))


def _score(scorer: Scorer, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return map(scorer, resized(batches, scorer.batch_rows))


def _row_wise(df: DataFrame) -> DataFrame:
    """The same rows, behind a step that the optimiser cannot remove and that filters can pass.

    Straight after a scan, recent Spark feeds a UDF by a columnar route. That route sends small batches,
    which is slower, and it fails on a table with a vector column.
    """
    once = f"once_{uuid4().hex}"
    return df.select("*", F.explode(F.array(F.lit(True))).alias(once)).drop(once)


def _sent(spark: SparkSession, value: Any) -> Callable[[], Any]:
    """A function that gives the value on an executor."""
    data = cloudpickle.dumps(value)
    if is_connect(spark):
        return partial(pickle.loads, data)
    shared = spark.sparkContext.broadcast(data)
    return lambda: pickle.loads(shared.value)


def _as_pandas(batch: pa.RecordBatch) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(batch.schema.names, map(_Converted, batch.columns), strict=True)), copy=False
    )


class _Converted(pd.arrays.ArrowExtensionArray):
    """Values that already have their Arrow type, so that they pass through pandas as they are."""

    def map(self, *converter: object, **options: object) -> "_Converted":
        # Spark prepares a nested result for Arrow with one Python call for every row, null or not.
        return self
