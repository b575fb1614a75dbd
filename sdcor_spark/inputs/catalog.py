"""Tables and views of Spark's catalog."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.inputs.table_formats import refuse_files_of_tables
from sdcor_spark.spark.storage import storage_for

_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_TABLE_NAME = re.compile(rf"{_PART}(?:\.{_PART})*")


def is_table(spark: SparkSession, name: str) -> bool:
    if not _TABLE_NAME.fullmatch(name):
        return False
    try:
        return spark.catalog.tableExists(name)
    except PySparkException:  # A file name such as a.b.c.csv has more parts than the catalog takes.
        return False


def table_locations(spark: SparkSession, name: str, frame: DataFrame) -> tuple[str, ...]:
    """The table's own folder, and those of any files outside it, which a view or a moved partition has."""
    # `is_table` has shown that the name is an identifier and nothing more.
    rows = [tuple(row) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
    headings = [row[0] for row in rows]
    start = next((n for n, text in enumerate(headings) if text.startswith("# Detailed Table")), len(rows))
    details = {row[0]: row[1] for row in rows[start:]}
    uris: list[str] = []
    with suppress(PySparkException):  # Some catalogs do not disclose their files.
        uris = frame.inputFiles()
    own = [details["Location"]] if details.get("Location") else []
    if uris and details.get("Provider", "").lower() in ("parquet", "orc"):
        storage = storage_for(spark, unquote(uris[0]))
        refuse_files_of_tables(storage, name, [storage.qualify(path) for path in own], uris)
    inside = tuple(f"{_comparable(location)}/" for location in own)
    folders = {unquote(posixpath.dirname(uri)) for uri in uris}
    return (*own, *sorted(folder for folder in folders if not f"{_comparable(folder)}/".startswith(inside)))


def _comparable(uri: str) -> str:
    return re.sub(r":/+", ":/", uri).rstrip("/")
