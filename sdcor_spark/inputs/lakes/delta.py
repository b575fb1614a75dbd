"""Delta tables."""

import json
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType, TimestampType

from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.catalog import CatalogTable, described, quoted
from sdcor_spark.inputs.data_files import DataFile, kept_files
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.inputs.lakes.snapshots import (
    Snapshot,
    beside_connector,
    identities_in,
    instant,
    only_choice,
    unnumbered,
    using_library,
    with_connector,
    with_library,
)
from sdcor_spark.inputs.parquet.deletes import packed
from sdcor_spark.inputs.parquet.types import Identities, Identity
from sdcor_spark.inputs.plans import partition_keys_of
from sdcor_spark.inputs.pruning import Bound
from sdcor_spark.inputs.table_formats import MissingConnector, needing_connector
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.storage.filesystems import S3_SCHEMES, s3_options
from sdcor_spark.storage.paths import Address, child

_CHOICES = ("versionasof", "timestampasof")
# The protocol forbids reading a table that has a feature which the reader does not know.
_KNOWN_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("typeWidening", "typeWidening-preview", "variantType"),
}
# The library holds a byte for each row of every file that has a deletion vector.
MOST_MASKED_ROWS = 500_000_000
_S3_NAMES = {
    "endpoint_override": "aws_endpoint_url",
    "region": "aws_region",
    "access_key": "aws_access_key_id",
    "secret_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "anonymous": "aws_skip_signature",
}


def open_delta(
    spark: SparkSession, table: str | CatalogTable, options: Mapping[str, str], where: str | None
) -> Input:
    """`table` is a folder, or a table of the catalog."""
    choice, value = only_choice(options, _CHOICES)
    if choice == "versionasof" and not value.isdecimal():
        raise InputError(f"versionAsOf is {value!r}, and a Delta table's versions are whole numbers.")
    others = {name: text for name, text in options.items() if name not in _CHOICES}
    location = table if isinstance(table, str) else table.location

    def read(**chosen: str) -> DataFrame:
        reader = spark.read.options(**others, **chosen)
        return resolved(
            reader.format("delta").load(table) if isinstance(table, str) else reader.table(table.name)
        )

    try:
        with needing_connector(spark, "delta", location):
            frame = read(**{choice: value} if choice == "versionasof" else {})
    except MissingConnector:
        if others:
            raise
        return with_library(
            spark, "delta", location, partial(_snapshot, spark, location, choice, value), where
        )
    if "readchangefeed" in others:
        return unnumbered(frame, "delta", location, "A change feed is not one version.", where)
    try:
        info = described(spark, quoted("delta", table)) if isinstance(table, str) else table
        version = int(value) if choice == "versionasof" else _latest(spark, info.name, value)
    except SPARK_ERRORS as error:
        why = f"The table's history is closed ({root_cause(error)})."
        return unnumbered(read(**{choice: value} if choice else {}), "delta", location, why, where)
    frame = read(versionasof=str(version))
    # The catalog describes the latest version, and an older one may have been partitioned otherwise.
    snapshot = beside_connector(
        spark, "delta", location, partial(_snapshot, spark, location, "versionasof", str(version))
    )
    keys = snapshot.keys if snapshot else partition_keys_of(frame) or info.keys_among(frame)
    opened = Input(frame, "delta", partition_keys=keys, locations=(location,), version=version)
    if others:
        return replace(opened, pieces=only_spark("A reader option may change the values.")).filtered(where)
    if snapshot and any(frame.schema[key].dataType == TimestampType() for key in keys):
        # The log may give such a key no zone. The connector then takes the session's, and the library UTC.
        snapshot = replace(snapshot, files=_unlisted)
    return with_connector(opened, snapshot, _identities_in_plan, partial(kept_files, keys=keys)).filtered(
        where
    )


def _unlisted(bounds: Sequence[Bound]) -> list[DataFile]:
    raise NeedsSpark("Only the connector knows the partition values.")


def _latest(spark: SparkSession, name: str, time: str) -> int:
    """The last version, or the last one by `time`."""
    if not time:
        return spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    history = spark.sql(f"DESCRIBE HISTORY {name}").where(F.col("timestamp") <= instant(spark, time))
    if (version := history.agg(F.max("version")).collect()[0][0]) is None:
        raise _none_by(time)
    return version


def _none_by(time: str) -> InputError:
    return InputError(f"The Delta table has no version from {time} or before.")


def _identities_in_plan(relation: Any) -> Identities:
    format = relation.relation().fileFormat()
    return _identities(format.referenceSchema().json(), format.columnMappingMode().name())


def _identities(schema: str, mode: str) -> Identities:
    def identify(field: dict) -> Identity:
        notes = field["metadata"]
        if mode == "id":
            return Identity(notes["delta.columnMapping.id"], ())
        return Identity(None, (notes["delta.columnMapping.physicalName"],))

    return {} if mode == "none" else identities_in(json.loads(schema), identify)


def library_address(location: str) -> tuple[str, dict[str, str] | None]:
    """A folder's URI and the storage options, as `deltalake` takes them."""
    scheme, bucket, path = Address.of(location)
    settings = None
    if scheme in S3_SCHEMES:
        settings = {_S3_NAMES[name]: str(each) for name, each in s3_options(bucket).items()}
        settings["aws_allow_http"] = str(settings.get("aws_endpoint_url", "").startswith("http:")).lower()
    return f"{scheme or 'file'}://{bucket}{quote(path)}", settings


def _snapshot(spark: SparkSession, location: str, choice: str, value: str) -> Snapshot:
    with using_library(spark, "delta", location):
        from deltalake import DeltaTable

        uri, settings = library_address(location)
        table = DeltaTable(uri, storage_options=settings)
        if choice == "versionasof" and int(value) != table.version():
            if int(value) > table.version():
                raise InputError(f"The Delta table has no version {value}. Its latest is {table.version()}.")
            table.load_as_version(int(value))
        if choice == "timestampasof":
            table.load_as_version(time := instant(spark, value))
            # For a time before the first version, the library gives that version.
            if (
                table.version() == 0
                and min(each["timestamp"] for each in table.history()) > 1000 * time.timestamp()
            ):
                raise _none_by(value)
        for feature in set(table.protocol().reader_features or ()) - _KNOWN_FEATURES:
            raise NeedsSpark(f"Only the connector reads a table with the feature {feature}.")
        text, metadata = table.schema().to_json(), table.metadata()
        identities = _identities(text, metadata.configuration.get("delta.columnMapping.mode", "none").lower())
        schema = StructType.fromJson(json.loads(text, object_hook=_without_own_notes))
        files = partial(_files, spark, table, location)
        return Snapshot(table.version(), location, schema, identities, metadata.partition_columns, files)


def _without_own_notes(entries: dict) -> dict:
    return {name: value for name, value in entries.items() if not name.startswith(("delta.", "__CHAR"))}


def _files(spark: SparkSession, table: Any, location: str, bounds: Sequence[Bound]) -> list[DataFile]:
    with using_library(spark, "delta", location):
        actions = pa.table(table.get_add_actions())
        uris = [_absolute(location, unquote(path)) for path in actions["path"].to_pylist()]
        places: Sequence[int] = range(len(uris))
        if bounds:
            # By name alone, which can only keep more: the library spells a folder in more than one way.
            within = map(posixpath.basename, table.file_uris(file_pruning_predicate=list(map(tuple, bounds))))
            names = {spelling for name in within for spelling in (name, unquote(name))}
            places = [place for place in places if posixpath.basename(uris[place]) in names]
        masked = _masked(table, actions)
        deleted = _deleted(table, actions) if masked.intersection(places) else {}
        keys = table.metadata().partition_columns
        return [
            DataFile(
                uris[place],
                {key: actions["partition"][place][key] for key in keys},
                deleted=deleted[Address.of(uris[place]).path] if place in masked else None,
            )
            for place in places
        ]


def _absolute(location: str, path: str) -> str:
    """A shallow clone's files lie in another table's folder."""
    return path if Address.of(path).scheme or path.startswith("/") else child(location, path)


def _masked(table: Any, actions: pa.Table) -> set[int]:
    """The places of the files that have a deletion vector."""
    if "deletionVectors" not in (table.protocol().reader_features or ()) or not actions.num_rows:
        return set()
    return set(np.flatnonzero(actions["deletion_vector"].is_valid().to_numpy()).tolist())


def _deleted(table: Any, actions: pa.Table) -> dict[str, Callable[[], Ints]]:
    if (
        sum(actions.filter(actions["deletion_vector"].is_valid())["num_records"].to_pylist())
        > MOST_MASKED_ROWS
    ):
        raise NeedsSpark(f"Files with deletion vectors hold over {MOST_MASKED_ROWS:,} rows.")
    return {
        Address.of(unquote(uri.as_py())).path: packed(
            np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
        )
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for uri, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }
