"""Parquet's row groups as the direct reader's pieces. The Estimator reads plain Parquet this way too."""

from sdcor_spark.spark.parquet.choosing import table_for
from sdcor_spark.spark.parquet.opening import open_parquet

__all__ = ["open_parquet", "table_for"]
