"""DataFrames that the caller made."""

from functools import partial

from pyspark.sql import DataFrame

from sdcor_spark.inputs.plans import partition_keys_of, pieces_of_plan
from sdcor_spark.spark.readers import choose_reader
from sdcor_spark.spark.table import SparkTable


def table_for(df: DataFrame) -> SparkTable:
    return choose_reader(df, partial(pieces_of_plan, df), partition_keys_of(df)).table
