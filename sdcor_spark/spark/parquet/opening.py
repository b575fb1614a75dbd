"""Decide whether the direct reader can stand in for Spark's."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from operator import add
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.spark.direct.files import Doubt, may_have_own_endpoint
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.parquet.footers import OPENING_BYTES, RowGroup, read_footers
from sdcor_spark.spark.parquet.reading import RowGroupReader
from sdcor_spark.spark.parquet.schema import ParquetSchema

# With one of these, Spark changes the times that it reads from files of other writers.
_LEGACY_SETTINGS = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96TimestampConversion": "TRUE",
}


def open_parquet(df: DataFrame, *, filtered: bool = False) -> DirectTable | str:
    """The table, or a sentence that says why Spark's reader must read it.

    `df` must be what `spark.read.parquet` gave, with no change but, if `filtered`, a filter.
    """
    try:
        layout = ParquetSchema.of(df.schema, _assumes_legacy_calendar(df.sparkSession))
        groups = _kept_whole(df, layout) if filtered else _row_groups(df, layout, df.inputFiles())
        return DirectTable(df, RowGroupReader(layout), groups)
    except Doubt as doubt:
        return str(doubt)


def _kept_whole(df: DataFrame, layout: ParquetSchema) -> list[RowGroup]:
    """The row groups of the files that a filter keeps. Only Spark runs it, so its meaning is the same."""
    if "_metadata" in map(str.lower, df.columns):
        raise Doubt("A column named _metadata hides which files the filter keeps.")
    try:
        kept: dict[str, int] = dict(df.select("_metadata.file_path").groupBy("file_path").count().collect())
    except AnalysisException:
        raise Doubt("Spark does not say which files the filter keeps.") from None
    if not kept:
        raise Doubt("The filter keeps no rows.")
    groups = _row_groups(df, layout, kept)
    if sum(group.rows for group in groups) != sum(kept.values()):
        raise Doubt("The filter keeps only a part of some file.")
    return groups


def _row_groups(df: DataFrame, layout: ParquetSchema, files: Iterable[str]) -> list[RowGroup]:
    uris = sorted(uri for uri in map(unquote, files) if _is_data(uri.rpartition("/")[2]))
    if not uris:
        raise Doubt("Spark does not name the table's files.")
    if may_have_own_endpoint(df.sparkSession, uris[0]):
        raise Doubt("Spark may reach the bucket through an endpoint that PyArrow does not know.")
    # Read where the tasks will run, which also shows that PyArrow reaches the files from there.
    schedule = Schedule(df.sparkSession, list(enumerate(uris)), [OPENING_BYTES] * len(uris))
    groups = []
    for found in schedule.run(partial(_survey, layout), add):
        for item in found:
            if isinstance(item, Doubt):
                raise item
            groups.append(item)
    return sorted(groups)


def _survey(layout: ParquetSchema, partition: int, files: list[tuple[int, str]]) -> list[RowGroup | Doubt]:
    try:
        return list(read_footers(layout, files))
    except Doubt as doubt:
        return [doubt]


def _is_data(name: str) -> bool:
    """Spark lists summary files such as `_metadata`, but reads no rows from them."""
    return not name.startswith(".") and ("=" in name or not name.startswith("_"))


def _assumes_legacy_calendar(spark: SparkSession) -> bool:
    # A serverless session hides its settings.
    with suppress(PySparkException):
        return any(str(spark.conf.get(name)).upper() == value for name, value in _LEGACY_SETTINGS.items())
    return True
