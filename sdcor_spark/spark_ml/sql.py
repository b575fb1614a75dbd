"""A model as a SQL function of one struct: `SELECT verdict(struct(*)).is_outlier FROM orders`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.errors import InputError
from sdcor_spark.spark.shipping import ship_package
from sdcor_spark.storage.saved_model import SavedModel

_NOT_A_STRUCT = "The function takes one struct of a row's columns, as in {}(struct(*))."


def register(spark: SparkSession, name: str, model: SavedModel) -> None:
    ship_package(spark)
    model = model.for_scoring()
    zone = spark.sql("SELECT current_timezone()").collect()[0][0]

    def on_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for rows in batches:
            if not pa.types.is_struct(rows.type):
                raise InputError(_NOT_A_STRUCT.format(name))
            added = model.added_columns(pa.RecordBatch.from_struct_array(rows))
            yield added.to_struct_array().combine_chunks()

    def on_pandas(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for rows in batches:
            if not isinstance(rows, pd.DataFrame):
                raise InputError(_NOT_A_STRUCT.format(name))
            # Spark hands pandas the session's wall-clock times, without their zone.
            for column in rows.select_dtypes("datetime"):
                rows[column] = rows[column].dt.tz_localize(zone, ambiguous=False, nonexistent="shift_forward")
            yield model.added_columns(rows).to_pandas()

    # From Spark 4.1 a function can take Arrow itself, which keeps every type exact.
    ways: tuple[Any, Any] = (F.arrow_udf, on_arrow) if hasattr(F, "arrow_udf") else (F.pandas_udf, on_pandas)
    udf, function = ways
    spark.udf.register(name, udf(function, from_arrow_schema(model.scorer.schema)))
