"""Iceberg tables. A metadata file never changes, so one of them and a snapshot's id settle every row."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.catalog import CatalogTable, quoted
from sdcor_spark.inputs.data_files import DataFile, kept_files
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.lakes.iceberg_snapshots import CHOICES, chosen, identities_of, in_catalog, in_file
from sdcor_spark.inputs.lakes.snapshots import (
    beside_connector,
    only_choice,
    unnumbered,
    with_connector,
    with_library,
)
from sdcor_spark.inputs.parquet.types import Identities
from sdcor_spark.inputs.table_formats import MissingConnector, connected
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address, child, parent

# Only a table that keeps itself, with no catalog, numbers its metadata files in this way.
_OWN_METADATA = re.compile(r"v(\d+)(?:\.gz)?\.metadata\.json(?:\.gz)?")
_CATALOG_METADATA = re.compile(r"\d{5,}-\w{8}-.*metadata\.json")
_INCREMENTAL = {"start-snapshot-id", "end-snapshot-id", "start-timestamp", "end-timestamp"}


def is_metadata_file(path: str) -> bool:
    return path.endswith(".metadata.json")


def open_iceberg(
    spark: SparkSession, table: str | CatalogTable, options: Mapping[str, str], where: str | None
) -> Input:
    """`table` is a folder, a metadata file, a table of Spark's catalog, or a name in PyIceberg's catalogs."""
    choice = only_choice(options, CHOICES)
    others = {name: text for name, text in options.items() if name not in CHOICES}
    if options.keys() & _INCREMENTAL:
        source, location = (table, table) if isinstance(table, str) else (table.name, table.location)
        frame = connected(spark, "iceberg", source, options)
        return unnumbered(frame, "iceberg", location, "An incremental read is not one snapshot.", where)
    if isinstance(table, CatalogTable):
        return _by_name(spark, table, choice, others, where)
    if not Address.of(table).scheme:
        return with_library(spark, "iceberg", table, partial(in_catalog, spark, table, choice), where)
    file = table if is_metadata_file(table) else _current_metadata(spark, table)
    try:
        connected(spark, "iceberg", file, {})
    except MissingConnector:
        if others:
            raise
        return with_library(spark, "iceberg", shown(table), partial(in_file, spark, file, choice), where)
    static = partial(_static, spark, file, others)
    return _pinned(spark, file, parent(parent(file)), static, choice, others).filtered(where)


def _current_metadata(spark: SparkSession, folder: str) -> str:
    names = storage_for(spark, folder).list(child(folder, "metadata"))
    numbered = [match for name in names if (match := _OWN_METADATA.fullmatch(name))]
    # A catalog that has taken a table over leaves its old files, and names its own in another way.
    if not numbered or any(map(_CATALOG_METADATA.match, names)):
        raise InputError(
            f"Only its catalog knows the current snapshot of the Iceberg table in {shown(folder)}. "
            "Give the table's name, or one of the files metadata/*.metadata.json."
        )
    return child(folder, f"metadata/{max(numbered, key=lambda match: int(match[1]))[0]}")


# (the name of one of its metadata tables or "", a snapshot's id or None) -> the connector's frame
Read = Callable[[str, int | None], DataFrame]


def _static(
    spark: SparkSession, file: str, options: Mapping[str, str], part: str, id: int | None
) -> DataFrame:
    return connected(spark, "iceberg", f"{file}#{part}" if part else file, {**options, **_at(id)})


def _at(id: int | None) -> dict[str, str]:
    return {} if id is None else {"versionAsOf": str(id)}


def _by_name(
    spark: SparkSession,
    table: CatalogTable,
    choice: tuple[str, str],
    options: Mapping[str, str],
    where: str | None,
) -> Input:
    def named(part: str, id: int | None) -> DataFrame:
        name = quoted(*parts, part) if part else table.name
        return resolved(spark.read.options(**options, **_at(id)).table(name))

    try:
        found = spark.catalog.getTable(table.name)
        parts = [found.catalog or "", *(found.namespace or ()), found.name]
        *earlier, (file, current) = (
            named("metadata_log_entries", None).select("file", "latest_snapshot_id").collect()
        )
    except SPARK_ERRORS as error:
        frame = spark.read.options(**options, **dict([choice] if choice[0] else [])).table(table.name)
        why = f"The table's history is closed ({root_cause(error)})."
        return unnumbered(frame, "iceberg", table.location, why, where)
    # Asked for a snapshot, the connector gives the columns of that time. They may have changed since.
    altered = bool(earlier) and earlier[-1][1] == current
    if not choice[0] and (current is None or altered or named("", current).schema != named("", None).schema):
        with suppress(*SPARK_ERRORS):  # The files may be open only to the catalog.
            static = partial(_static, spark, file, options)
            return _pinned(spark, file, table.location, static, choice, options).filtered(where)
    if not choice[0] and current is not None:
        choice = "snapshot-id", str(current)
    return _pinned(spark, file, table.location, named, choice, options).filtered(where)


def _pinned(
    spark: SparkSession,
    file: str,
    location: str,
    read: Read,
    choice: tuple[str, str],
    options: Mapping[str, str],
) -> Input:
    id = chosen(
        spark,
        choice,
        lambda: dict(read("refs", None).select("name", "snapshot_id").collect()),
        lambda: list(
            map(
                tuple,
                read("history", None).selectExpr("unix_millis(made_current_at)", "snapshot_id").collect(),
            )
        ),
    )
    frame = read("", id if choice[0] else None)
    same = ("snapshot-id", str(id)) if choice[0] else choice
    snapshot = beside_connector(spark, "iceberg", file, partial(in_file, spark, file, same))
    keys = snapshot.keys if snapshot else _identity_keys(frame)
    opened = Input(frame, "iceberg", partition_keys=keys, locations=(location,), version=id)
    if options or setting_of(spark, "spark.wap.branch"):
        return replace(opened, pieces=only_spark("A reader option may change the values."))
    mapping = partial(_identities_in_plan, spark, id if choice[0] else None)
    return with_connector(opened, snapshot, mapping, partial(_kept, keys))


def _identity_keys(frame: DataFrame) -> list[str]:
    with suppress(*SPARK_ERRORS):
        fields = getattr(frame.select("_partition").schema[0].dataType, "names", ())
        return [name for name in frame.columns if name in fields]
    return []


def _identities_in_plan(spark: SparkSession, id: int | None, relation: Any) -> Identities:
    table, iceberg = relation.table().table(), spark._jvm.org.apache.iceberg  # type: ignore[union-attr]
    schema = table.schema() if id is None else iceberg.util.SnapshotUtil.schemaFor(table, id)
    mapping = table.properties().get("schema.name-mapping.default")
    return identities_of(json.loads(iceberg.SchemaParser.toJson(schema)), mapping)


def _kept(keys: list[str], frame: DataFrame) -> list[DataFile]:
    # The connector gives an address as it stands, where Spark's own sources encode it.
    files = kept_files(frame, keys, decode=str)
    if not all(file.uri.endswith(".parquet") for file in files):
        raise NeedsSpark("Some of the table's files are not Parquet.")
    return files
