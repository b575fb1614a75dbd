"""Parquet's row groups as the direct reader's pieces, for loose files and for the files of a table."""

from sdcor_spark.spark.parquet.opening import RowGroups, parquet_pieces, row_groups

__all__ = ["RowGroups", "parquet_pieces", "row_groups"]
