"""DataFrames that the caller made."""

from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input
from sdcor_spark.inputs.catalog import with_files
from sdcor_spark.inputs.changes import row_checksum
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles, RowGroups
from sdcor_spark.inputs.plans import access_of_scan, filters_whole_partitions, input_files, partition_keys_of
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.readers import choose_reader
from sdcor_spark.spark.table import SparkTable


def open_frame(frame: DataFrame, where: str | None) -> Input:
    if not hasattr(frame, "sparkSession"):
        raise InputError(
            "Give a path, a table's name or a Spark DataFrame. For pandas there is sdcor_spark.local."
        )
    if frame.isStreaming:
        raise InputError("A stream has no end to scan to. Scan its table, or each batch in foreachBatch.")
    opened = Input(frame, "dataframe", lambda kept, _: _pieces(kept), fingerprint=row_checksum).filtered(
        where
    )
    return with_files(replace(opened, partition_keys=partition_keys_of(frame)), "the DataFrame", None)


def table_for(df: DataFrame) -> SparkTable:
    return choose_reader(df, partial(_pieces, df), partition_keys_of(df)).table


def _pieces(df: DataFrame) -> RowGroups:
    uris = None if filters_whole_partitions(df) else input_files(df)
    try:
        return ParquetFiles(df.sparkSession, access_of_scan(df).locate).of_frame(
            df, partition_keys_of(df), uris
        )
    except InputError as error:
        # The session's settings decide what becomes of a damaged file, so that is left to Spark too.
        raise NeedsSpark(str(error)) from None
