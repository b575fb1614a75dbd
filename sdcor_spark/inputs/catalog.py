"""Tables and views of Spark's catalog."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.columns.sql_text import backquoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.changes import FileGuard, row_checksum
from sdcor_spark.inputs.data_files import FileVersion, counted_files
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles, RowGroups
from sdcor_spark.inputs.plans import (
    HARMLESS_OPTIONS,
    NOT_BARE,
    Plan,
    access_of_scan,
    at_one_snapshot,
    input_files,
    partition_keys_of,
    reads_plain_parquet,
    root_paths,
)
from sdcor_spark.inputs.table_formats import refuse_files_of_tables
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address
from sdcor_spark.storage.s3 import S3_SCHEMES

_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_TABLE_NAME = re.compile(rf"{_PART}(?:\.{_PART})*")


@dataclass(frozen=True)
class CatalogTable:
    """What the catalog says of a table."""

    name: str
    details: Mapping[str, str]
    keys: Sequence[str]

    @property
    def provider(self) -> str:
        return self.details.get("Provider", "").lower()

    @property
    def location(self) -> str:
        return self.details.get("Location", "")

    @property
    def options(self) -> set[str]:
        """The names of those that it was made with."""
        return set(re.findall(r"(?:^\[|, )([^=]+)=", self.details.get("Storage Properties", "").lower()))

    def keys_among(self, frame: DataFrame) -> list[str]:
        return [name for name in frame.columns if name in self.keys or backquoted(name) in self.keys]


def described(spark: SparkSession, name: str) -> CatalogTable:
    """`name` must be an identifier and nothing more: see `is_table` and `quoted`."""
    try:
        rows = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
    except SPARK_ERRORS:  # A user may be allowed to read a table and no more.
        rows = []

    def section(title: str) -> list[tuple[str, str]]:
        start = next((n for n, (text, _) in enumerate(rows) if text.startswith(title)), len(rows))
        return list(takewhile(lambda row: row[0], rows[start + 1 :]))

    keys = [key for key, _ in section("# Partition Information")]
    return CatalogTable(name, dict(section("# Detailed Table")), keys)


def name_parts(name: str) -> list[str]:
    """The catalog, database and table, as far as they are given. Empty for what is no table's name."""
    return re.findall(_PART, name) if _TABLE_NAME.fullmatch(name) else []


def is_database(spark: SparkSession, parts: Sequence[str]) -> bool:
    try:
        return bool(parts) and spark.catalog.databaseExists(".".join(parts))
    except SPARK_ERRORS:
        return False


def is_table(spark: SparkSession, name: str) -> bool:
    if not name_parts(name):
        return False
    try:
        return spark.catalog.tableExists(name)
    except SPARK_ERRORS:  # A file name such as a.b.c.csv has more parts than the catalog takes.
        return False


def open_table(
    spark: SparkSession, table: CatalogTable, options: Mapping[str, str], where: str | None
) -> Input:
    frame = spark.read.options(**options).table(table.name)
    keys = table.keys_among(frame) or partition_keys_of(frame)
    is_hive_parquet = table.details.get("Serde Library", "").endswith("ParquetHiveSerDe")
    format = "parquet" if table.provider == "hive" and is_hive_parquet else table.provider
    # Hive's own reader, with its own rules for times, is another step in the plan.
    is_files = format in ("parquet", "orc") and Plan(frame).is_bare_scan
    if format != "parquet" or not reads_plain_parquet(frame):
        pieces = only_spark("The table is a view, or its files are not Parquet.")
    elif not is_files:
        pieces = only_spark(NOT_BARE)
    elif options or not table.options <= HARMLESS_OPTIONS:
        pieces = only_spark("A reader option may change the values.")
    else:
        pieces = partial(_pieces, keys)
    opened = Input(
        frame,
        "table",
        pieces,
        partition_keys=keys,
        locations=(table.location,) if table.location else (),
        fingerprint=input_files if is_files else row_checksum,
    )
    opened = with_files(opened.filtered(where), table.name, format if format in ("parquet", "orc") else None)
    return replace(opened, files=partial(_versions, opened)) if is_files else opened


def _pieces(keys: Sequence[str], frame: DataFrame, where: str | None) -> RowGroups:
    # Only the catalog knows a partition's values: its folder may have any name.
    uris = None if where or keys else _input_files(frame) or None
    return ParquetFiles(frame.sparkSession, access_of_scan(frame).locate).of_frame(frame, keys, uris)


def _versions(opened: Input) -> list[FileVersion] | None:
    if not opened.guard.stamps:
        return None
    if not opened.partition_keys:
        return opened.guard.versions({name: {} for name in opened.guard.stamps})
    with suppress(NeedsSpark):
        files = counted_files(opened.frame, opened.partition_keys, decode=shown)
        return opened.guard.versions({file.uri: file.constants for file in files})
    return None


def with_files(opened: Input, name: str, format: str | None) -> Input:
    """With the places that an output must keep clear of, and a watch on the files if they can be reached."""
    spark, uris = opened.frame.sparkSession, _input_files(opened.frame)
    places = [*opened.locations, *root_paths(opened.frame)]
    inside = tuple(f"{_comparable(place)}/" for place in places)
    # A view's files on Spark Connect, and a partition that was moved.
    places += [uri for uri in map(unquote, uris) if not f"{_comparable(uri)}/".startswith(inside)]
    distinct = tuple({_comparable(place): place for place in places}.values())
    opened = replace(opened, frame=at_one_snapshot(opened.frame), locations=distinct)
    if not uris:
        return opened
    with suppress(InputError):  # A catalog may serve a table whose files are closed to its users.
        files = Files(spark, name, None, tuple(uris), "", {"recursivefilelookup": "true"})
        opened = replace(opened, guard=FileGuard(files, format))
    # A Connect client would look into the bucket with credentials that are not the catalog's.
    if is_connect(spark) and Address.of(uris[0]).scheme in S3_SCHEMES:
        return opened
    try:
        storage = storage_for(spark, unquote(uris[0]))
    except InputError:  # Then no output can be put there either.
        store = Address.of(uris[0])[:2]
        return replace(opened, locations=tuple(place for place in distinct if Address.of(place)[:2] != store))
    if format:
        with suppress(OSError):
            refuse_files_of_tables(storage, name, [storage.qualify(path) for path in places[:1]], uris)
    return opened


def _input_files(frame: DataFrame) -> list[str]:
    try:
        return input_files(frame)
    except SPARK_ERRORS:  # Some catalogs do not disclose their files.
        return []


def _comparable(uri: str) -> str:
    return re.sub(r":/+", ":/", uri).rstrip("/")
