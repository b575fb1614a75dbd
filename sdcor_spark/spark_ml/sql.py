"""A model as a SQL function of one struct: `SELECT verdict(struct(*)).is_outlier FROM orders`."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.errors import InputError
from sdcor_spark.spark.shipping import ship_package
from sdcor_spark.storage.saved_model import SavedModel

_TO_PANDAS = "pyspark.sql.pandas.serializers.ArrowStreamPandasUDFSerializer.arrow_to_pandas"


def register(spark: SparkSession, name: str, model: SavedModel) -> None:
    ship_package(spark)
    model = model.for_scoring()

    def on_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        return (_added(model, name, rows).to_struct_array().combine_chunks() for rows in batches)

    def on_pandas(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (_added(model, name, rows).to_pandas() for rows in _left_as_arrow(batches))

    # From Spark 4.1 a function can take Arrow itself, which keeps every type exact.
    ways: tuple[Any, Any] = (F.arrow_udf, on_arrow) if hasattr(F, "arrow_udf") else (F.pandas_udf, on_pandas)
    udf, function = ways
    spark.udf.register(name, udf(function, from_arrow_schema(model.scorer.schema)))


def _added(model: SavedModel, name: str, rows: Any) -> pa.Table:
    if isinstance(rows, pd.DataFrame):
        raise InputError(f"This Spark changes values on their way to {name}. Use transform, or Spark 4.1.")
    if isinstance(rows, pd.Series) or not pa.types.is_struct(rows.type):
        raise InputError(f"The function takes one struct of a row's columns, as in {name}(struct(*)).")
    whole = rows.combine_chunks() if isinstance(rows, pa.ChunkedArray) else rows
    return model.added_columns(pa.RecordBatch.from_struct_array(whole))


def _left_as_arrow(batches: Iterator[Any]) -> Iterator[Any]:
    """A pandas UDF's arguments as they reach the worker, which converts each only when it is asked for.

    The conversion would strip times of their zone, fail on years after 2262, and round long integers.
    """
    while True:
        with patch(_TO_PANDAS, lambda _, values, *__: values):
            rows = next(batches, None)
        if rows is None:
            return
        yield rows
