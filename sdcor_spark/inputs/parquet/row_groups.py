"""From a table's files to their row groups, if the direct reader can stand in for Spark's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, partial
from operator import add, attrgetter
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.inputs.data_files import DataFile, kept_files
from sdcor_spark.inputs.parquet.footers import OPENING_BYTES, RowGroup, read_footers
from sdcor_spark.inputs.parquet.reading import RowGroupReader
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.inputs.partition_keys import key_values
from sdcor_spark.spark.direct.files import NeedsSpark, may_have_own_endpoint
from sdcor_spark.spark.direct.scheduling import Schedule

RowGroups = tuple[RowGroupReader, list[RowGroup]]


def parquet_pieces(df: DataFrame, keys: Sequence[str], uris: Iterable[str] | None) -> RowGroups:
    """For Parquet files as Spark read them, with no change but a filter.

    Give `uris` if `df` is all of their rows and their folders spell the `keys`. Otherwise Spark is asked.
    """
    layout = ParquetSchema.of(df.sparkSession, df.schema)
    files = kept_files(df, keys) if uris is None else in_folders(uris, layout, keys)
    return row_groups(df.sparkSession, layout, files)


def in_folders(uris: Iterable[str], layout: ParquetSchema, keys: Sequence[str]) -> list[DataFile]:
    """Files, as Spark spells them, with the partition values that their folders' names hold."""
    values_in = cache(partial(key_values, keys=pa.schema(map(layout.schema.field, keys))))
    places = (unquote(uri).rpartition("/") for uri in uris)
    return [DataFile(f"{folder}/{name}", values_in(folder)) for folder, _, name in places if _is_data(name)]


def row_groups(spark: SparkSession, layout: ParquetSchema, files: Iterable[DataFile]) -> RowGroups:
    ordered = sorted(files, key=attrgetter("uri"))
    if not ordered:
        return RowGroupReader(layout), []
    if may_have_own_endpoint(spark, ordered[0].uri):
        raise NeedsSpark("Spark may reach the bucket with settings that PyArrow cannot follow.")
    # Read where the tasks will run, which also shows that PyArrow reaches the files from there.
    schedule = Schedule(spark, list(enumerate(ordered)), [OPENING_BYTES] * len(ordered))
    groups = []
    for found in schedule.run(partial(_survey, layout), add):
        for item in found:
            if isinstance(item, NeedsSpark):
                raise item
            groups.append(item)
    return RowGroupReader(layout), sorted(groups, key=attrgetter("file", "number"))


def _survey(
    layout: ParquetSchema, partition: int, files: list[tuple[int, DataFile]]
) -> list[RowGroup | NeedsSpark]:
    try:
        return list(read_footers(layout, files))
    except NeedsSpark as doubt:
        return [doubt]


def _is_data(name: str) -> bool:
    """Spark lists summary files such as `_metadata`, but reads no rows from them."""
    return not name.startswith(".") and ("=" in name or not name.startswith("_"))
