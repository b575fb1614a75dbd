"""Delta tables."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import FoundInput, Input, only_spark
from sdcor_spark.inputs.catalog import CatalogTable, described
from sdcor_spark.inputs.data_files import counted_files
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.inputs.lakes.delta_snapshots import identities_of, in_folder, none_by, require_known_features
from sdcor_spark.inputs.lakes.snapshots import (
    Connector,
    beside_connector,
    instant,
    only_choice,
    under_a_rule,
    unnumbered,
    with_connector,
    with_library,
)
from sdcor_spark.inputs.parquet.types import Identities
from sdcor_spark.inputs.plans import access_of_scan, partition_keys_of
from sdcor_spark.inputs.table_formats import MissingConnector, needing_connector
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause

_CHOICES = ("versionasof", "timestampasof")


def find_delta(
    spark: SparkSession, table: str | CatalogTable, options: Mapping[str, str], where: str | None
) -> FoundInput:
    """`table` is a folder, or a table of the catalog."""
    choice, value = only_choice(options, _CHOICES)
    if choice == "versionasof" and not value.isdecimal():
        raise InputError(f"versionAsOf is {value!r}, and a Delta table's versions are whole numbers.")
    try:
        return FoundInput.of(_through_connector(spark, table, options, where))
    except MissingConnector:
        # Only Spark knows the rules that hold for a table of its catalog.
        if options.keys() - set(_CHOICES) or not isinstance(table, str):
            raise
    load = partial(in_folder, spark, StoreAccess(spark), table, (choice, value))
    return with_library(spark, "delta", table, load, where)


def _through_connector(
    spark: SparkSession, table: str | CatalogTable, options: Mapping[str, str], where: str | None
) -> Input:
    choice, value = only_choice(options, _CHOICES)
    others = {name: text for name, text in options.items() if name not in _CHOICES}
    location = table if isinstance(table, str) else table.location

    def read(**chosen: str) -> DataFrame:
        reader = spark.read.options(**others, **chosen)
        return resolved(
            reader.format("delta").load(table) if isinstance(table, str) else reader.table(table.name)
        )

    with needing_connector(spark, "delta", location):
        live = read(**{choice: value} if choice == "versionasof" else {})
    if "readchangefeed" in others:
        return unnumbered(live, "delta", location, "A change feed is not one version.", where)
    try:
        info = described(spark, quoted("delta", table)) if isinstance(table, str) else table
        version = int(value) if choice == "versionasof" else _latest(spark, info.name, value)
    except SPARK_ERRORS as error:
        why = f"The table's history is closed ({root_cause(error)})."
        return unnumbered(read(**{choice: value} if choice else {}), "delta", location, why, where)
    frame = read(versionasof=str(version))
    # The catalog describes the latest version, and an older one may have been partitioned otherwise.
    keys = partition_keys_of(frame) or info.keys_among(frame)
    opened = Input(frame, "delta", partition_keys=keys, locations=(location,), version=version)
    if ruled := under_a_rule(opened, frame if choice else live, where):
        return ruled
    if others:
        opened = replace(opened, pieces=only_spark("A reader option may change the values."))
        return opened.filtered(where, skips_files=True)
    snapshot = beside_connector(
        "delta", lambda: in_folder(spark, access_of_scan(frame), location, ("versionasof", str(version)))
    )
    keys = snapshot.keys if snapshot else keys
    connector = Connector(
        lambda: access_of_scan(frame).locate,
        partial(_identities_in_plan, spark),
        partial(counted_files, keys=keys),
    )
    return with_connector(replace(opened, partition_keys=keys), snapshot, connector, where)


def _latest(spark: SparkSession, name: str, time: str) -> int:
    """The last version, or the last one by `time`."""
    if not time:
        return spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    history = spark.sql(f"DESCRIBE HISTORY {name}").where(F.col("timestamp") <= instant(spark, time))
    if (version := history.agg(F.max("version")).collect()[0][0]) is None:
        raise none_by(time)
    return version


def _identities_in_plan(spark: SparkSession, node: Any) -> Identities:
    format = node.relation().fileFormat()
    require_known_features(format.protocol().readerFeatureNames().mkString(" ").split())
    return identities_of(spark, format.referenceSchema().json(), format.columnMappingMode().name())
