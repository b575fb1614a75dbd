"""Iceberg tables. A metadata file never changes, so one of them and a snapshot's id settle every row."""

import gzip
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import FoundInput, Input, only_spark
from sdcor_spark.inputs.catalog import CatalogTable
from sdcor_spark.inputs.data_files import DataFile, counted_files
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.lakes.iceberg_snapshots import (
    CHOICES,
    WAP_ENABLED,
    SnapshotLog,
    Version,
    chosen,
    identities_of,
    in_catalog,
    in_file,
)
from sdcor_spark.inputs.lakes.snapshots import (
    Connector,
    beside_connector,
    only_choice,
    under_a_rule,
    unnumbered,
    with_connector,
    with_library,
)
from sdcor_spark.inputs.parquet.types import Identities
from sdcor_spark.inputs.plans import Plan, scan_node
from sdcor_spark.inputs.table_formats import MissingConnector, connected
from sdcor_spark.spark.conf import settings_under
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address, child, parent

# Only a table that keeps itself, with no catalog, numbers its metadata files in this way.
_OWN_METADATA = re.compile(r"v(\d+)(?:\.gz)?\.metadata\.json(?:\.gz)?")
_CATALOG_METADATA = re.compile(r"\d{5,}-\w{8}-.*metadata\.json")
_INCREMENTAL = {"start-snapshot-id", "end-snapshot-id", "start-timestamp", "end-timestamp"}
# Spark adds the settings under this name to the options of a read by path.
_SESSION_OPTIONS = "spark.datasource.iceberg."
_HADOOP_IO = "org.apache.iceberg.hadoop.HadoopFileIO"
# This one leaves a disk to the other, and reaches a bucket with a client of its own.
_RESOLVING_IO = "org.apache.iceberg.io.ResolvingFileIO"


def is_metadata_file(path: str) -> bool:
    return path.endswith(".metadata.json")


def find_iceberg(
    spark: SparkSession, table: str | CatalogTable, options: Mapping[str, str], where: str | None
) -> FoundInput:
    """`table` is a folder, a metadata file, a table of Spark's catalog, or a name in PyIceberg's catalogs."""
    if isinstance(table, str):
        given = settings_under(spark, _SESSION_OPTIONS).items()
        options = {**{name.removeprefix(_SESSION_OPTIONS).lower(): text for name, text in given}, **options}
    choice = only_choice(options, CHOICES)
    others = {name: text for name, text in options.items() if name not in CHOICES}
    if options.keys() & _INCREMENTAL:
        source, location = (table, table) if isinstance(table, str) else (table.name, table.location)
        frame = connected(spark, "iceberg", source, options)
        why = "An incremental read is not one snapshot."
        return FoundInput.of(unnumbered(frame, "iceberg", location, why, where))
    if isinstance(table, CatalogTable):
        return FoundInput.of(_by_name(spark, table, choice, others, where))
    if not Address.of(table).scheme:
        return with_library(spark, "iceberg", table, partial(in_catalog, spark, table, choice), where)
    file = table if is_metadata_file(table) else _current_metadata(spark, table)
    try:
        return FoundInput.of(_by_file(spark, file, choice, others, where))
    except MissingConnector:
        if others:
            raise
    load = partial(in_file, spark, StoreAccess(spark), file, choice)
    return with_library(spark, "iceberg", shown(table), load, where)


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


@dataclass(frozen=True)
class _ConnectorTable:
    """One table as the connector reads it, with the user's other options."""

    spark: SparkSession
    options: Mapping[str, str]
    # The parts of its name, or else its metadata file.
    address: list[str] | str

    def read(self, as_of: int | str | None = None, part: str = "") -> DataFrame:
        """`as_of` is a snapshot's id or a branch, and `part` one of its metadata tables."""
        options = {**self.options, **({} if as_of is None else {"versionAsOf": str(as_of)})}
        if isinstance(self.address, str):
            return connected(
                self.spark, "iceberg", f"{self.address}#{part}" if part else self.address, options
            )
        name = quoted(*self.address, part) if part else quoted(*self.address)
        return resolved(self.spark.read.options(**options).table(name))

    def version(self, choice: tuple[str, str], audits_on_branches: Callable[[], bool]) -> Version:
        def refs() -> dict[str, tuple[int, bool]]:
            rows = self.read(part="refs").selectExpr("name", "snapshot_id", "type = 'BRANCH'").collect()
            return {name: (id, is_branch) for name, id, is_branch in rows}

        def changes() -> list[tuple[int, int]]:
            rows = (
                self.read(part="history").selectExpr("unix_millis(made_current_at)", "snapshot_id").collect()
            )
            return [(time, id) for time, id in rows]

        return chosen(self.spark, choice, SnapshotLog(refs, changes, audits_on_branches))

    def live(self, version: Version, choice: tuple[str, str]) -> DataFrame:
        """As the user would read it. With no choice, the connector finds the branch."""
        return self.read((version.branch or version.id) if choice[0] else None)


def _by_file(
    spark: SparkSession, file: str, choice: tuple[str, str], options: Mapping[str, str], where: str | None
) -> Input:
    def audits_on_branches() -> bool:
        stored = storage_for(spark, file).read_bytes(file)
        metadata = json.loads(gzip.decompress(stored) if ".gz." in f"{file.rpartition('/')[2]}." else stored)
        return metadata.get("properties", {}).get(WAP_ENABLED, "").lower() == "true"

    table = _ConnectorTable(spark, options, file)
    table.read()
    version = table.version(choice, audits_on_branches)
    frame = table.live(version, choice)
    return _pinned(table, frame, frame, file, parent(parent(file)), version, where)


def _by_name(
    spark: SparkSession,
    named: CatalogTable,
    choice: tuple[str, str],
    options: Mapping[str, str],
    where: str | None,
) -> Input:
    try:
        found = spark.catalog.getTable(named.name)
        table = _ConnectorTable(spark, options, [found.catalog or "", *(found.namespace or ()), found.name])
        entries = table.read(part="metadata_log_entries").select("file", "latest_snapshot_id").collect()
    except SPARK_ERRORS as error:
        given = dict([choice]) if choice[0] else {}
        frame = spark.read.options(**options, **given).table(named.name)
        why = f"The table's history is closed ({root_cause(error)})."
        return unnumbered(frame, "iceberg", named.location, why, where)
    *earlier, (file, current) = entries
    properties = named.details.get("Table Properties", "").lower()
    version = table.version(choice, lambda: f"{WAP_ENABLED}=true" in properties)
    live = table.live(version, choice)
    frame = live if version.id is None else table.read(version.id)
    # A branch has the table's columns. Asked for its snapshot, the connector gives those of that time.
    made_by_last_commit = version.id == current and all(id != current for _, id in earlier)
    if version.id is None or (
        version.branch and not _has_same_columns(frame, live, version.id, made_by_last_commit)
    ):
        if not _may_open_by_file(live, file):
            return unnumbered(
                live, "iceberg", named.location, "The table changed after its last snapshot.", where
            )
        frame = _ConnectorTable(spark, options, file).read(None if version.id is None else version.branch)
    return _pinned(table, frame, live, file, named.location, version, where)


def _has_same_columns(frame: DataFrame, live: DataFrame, id: int, made_by_last_commit: bool) -> bool:
    """Names and types alone do not tell, since a column may have been dropped and added again."""
    if frame.schema != live.schema:
        return False
    table = _java_table(scan_node(live))
    return (
        made_by_last_commit if table is None else table.snapshot(id).schemaId() == table.schema().schemaId()
    )


def _may_open_by_file(live: DataFrame, file: str) -> bool:
    """That passes by the catalog, with its rules and its keys."""
    with suppress(NeedsSpark):
        bucket = Address.of(file).authority
        ways = (_access_of_scan(live, file), StoreAccess(live.sparkSession))
        catalogs, sessions = (access.settings_for(file).options(bucket) for access in ways)
        return catalogs == sessions and Plan(live).is_bare_scan
    return False


def _pinned(
    table: _ConnectorTable,
    frame: DataFrame,
    live: DataFrame,
    file: str,
    location: str,
    version: Version,
    where: str | None,
) -> Input:
    spark, keys = table.spark, _identity_keys(frame)
    opened = Input(frame, "iceberg", partition_keys=keys, locations=(location,), version=version.id)
    if ruled := under_a_rule(opened, live, where):
        return ruled
    if table.options:
        opened = replace(opened, pieces=only_spark("A reader option may change the values."))
        return opened.filtered(where, skips_files=True)
    snapshot = beside_connector("iceberg", lambda: in_file(spark, _access_of_scan(live, file), file, version))
    keys = snapshot.keys if snapshot else keys
    connector = Connector(
        lambda: _access_of_scan(live, file).locate,
        partial(_identities_in_plan, spark, version),
        partial(_counted_files, keys),
    )
    return with_connector(replace(opened, partition_keys=keys), snapshot, connector, where)


def _identity_keys(frame: DataFrame) -> list[str]:
    with suppress(*SPARK_ERRORS):
        fields = getattr(frame.select("_partition").schema[0].dataType, "names", ())
        return [name for name in frame.columns if name in fields]
    return []


def _java_table(node: Any) -> Any:
    """None on Spark Connect, and for a vendor's connector, which has other classes."""
    if node is not None:
        from py4j.protocol import Py4JError

        with suppress(Py4JError):
            return node.table().table()
    return None


def _access_of_scan(frame: DataFrame, file: str) -> StoreAccess:
    """A catalog reaches files through a client and with settings of its own."""
    table = _java_table(scan_node(frame))
    client = table.io().getClass().getName() if table else None
    if client == _HADOOP_IO:
        return StoreAccess(frame.sparkSession, table.io().getConf())
    if client in (None, _RESOLVING_IO) and Address.of(file).scheme in ("", "file"):
        return StoreAccess(frame.sparkSession, disks_only=True)
    raise NeedsSpark("The table's catalog reaches its files with a client of its own.")


def _identities_in_plan(spark: SparkSession, version: Version, node: Any) -> Identities:
    table, iceberg = node.table().table(), spark._jvm.org.apache.iceberg  # type: ignore[union-attr]
    schema = table.schema() if version.branch else iceberg.util.SnapshotUtil.schemaFor(table, version.id)
    mapping = table.properties().get("schema.name-mapping.default")
    return identities_of(json.loads(iceberg.SchemaParser.toJson(schema)), mapping)


def _counted_files(keys: list[str], frame: DataFrame) -> list[DataFile]:
    # The connector gives an address as it stands, where Spark's own sources encode it.
    files = counted_files(frame, keys, decode=str)
    if not all(file.uri.endswith(".parquet") for file in files):
        raise NeedsSpark("Some of the table's files are not Parquet.")
    return files
