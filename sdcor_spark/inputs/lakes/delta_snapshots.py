"""Which version of a Delta table is meant, and its files as `deltalake` lists them."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType, TimestampType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.lakes.deletion_vectors import deleted_rows, file_of
from sdcor_spark.inputs.lakes.snapshots import ListedFile, Snapshot, identities_in, instant, using_library
from sdcor_spark.inputs.parquet.types import Identities, Identity
from sdcor_spark.inputs.partition_keys import key_texts
from sdcor_spark.inputs.pruning import Bound
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.storage.filesystems import Locate, Stores
from sdcor_spark.storage.paths import Address, child
from sdcor_spark.storage.s3 import S3_SCHEMES

# The protocol forbids reading a table that has a feature which the reader does not know.
_KNOWN_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("typeWidening", "typeWidening-preview", "variantType"),
}
_S3_NAMES = {
    "endpoint_override": "aws_endpoint_url",
    "region": "aws_region",
    "access_key": "aws_access_key_id",
    "secret_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "anonymous": "aws_skip_signature",
}
_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00")


def library_address(access: StoreAccess, location: str) -> tuple[str, dict[str, str] | None]:
    """A folder's URI and the storage options, as `deltalake` takes them. It may raise NeedsSpark."""
    scheme, bucket, path = Address.of(location)
    s3, options = access.settings_for(location), None
    if scheme in S3_SCHEMES:
        options = {_S3_NAMES[name]: str(value) for name, value in s3.options(bucket).items()}
        options["aws_allow_http"] = str(options.get("aws_endpoint_url", "").startswith("http:")).lower()
    return f"{scheme or 'file'}://{bucket}{quote(path)}", options


def require_known_features(features: Iterable[str]) -> None:
    if unknown := sorted(set(features) - _KNOWN_FEATURES):
        raise NeedsSpark(f"Only the connector reads a table with the feature {unknown[0]}.")


def identities_of(spark: SparkSession, schema: str, mapping: str) -> Identities:
    """`mapping` is the table's column mapping mode."""
    ignores_case = setting_of(spark, "spark.sql.caseSensitive") != "true"

    def identify(field: dict) -> Identity:
        notes = field["metadata"]
        if mapping == "id":
            return Identity(notes["delta.columnMapping.id"], ())
        name = notes["delta.columnMapping.physicalName"] if mapping == "name" else field["name"]
        return Identity(None, (name,), ignores_case)

    return identities_in(json.loads(schema), identify)


def none_by(time: str) -> InputError:
    return InputError(f"The Delta table has no version from {time} or before.")


def in_folder(spark: SparkSession, access: StoreAccess, location: str, choice: tuple[str, str]) -> Snapshot:
    option, value = choice
    with using_library("delta"):
        from deltalake import DeltaTable

        uri, storage_options = library_address(access, location)
        table = DeltaTable(uri, storage_options=storage_options)
        if option == "versionasof" and int(value) != table.version():
            if int(value) > table.version():
                raise InputError(f"The Delta table has no version {value}. Its latest is {table.version()}.")
            table.load_as_version(int(value))
        if option == "timestampasof":
            _travel(spark, table, value)
        require_known_features(table.protocol().reader_features or ())
        text, metadata = table.schema().to_json(), table.metadata()
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        identities = identities_of(spark, text, mapping)
        schema = StructType.fromJson(json.loads(text, object_hook=_without_own_notes))
        keys = metadata.partition_columns
        files = partial(_files, spark, table, location, schema, access.locate)
        return Snapshot(table.version(), location, schema, identities, keys, files, access.locate)


def _travel(spark: SparkSession, table: Any, text: str) -> None:
    """Each commit notes its time. Readers go by the times of the log's files, which a copy changes."""
    time = instant(spark, text)
    commits = (each for each in table.history() if _noted_time(each) <= 1000 * time.timestamp())
    if (commit := next(commits, None)) is None:
        raise none_by(text)
    table.load_as_version(time)
    if table.version() != commit["version"]:
        raise InputError(
            f"At {text} the Delta table had version {commit['version']} by the times in its commits, "
            "but not by the times of their files, as after a copy. Give versionAsOf."
        )


def _noted_time(commit: dict) -> float:
    return commit.get("inCommitTimestamp") or commit.get("timestamp") or 0


def _without_own_notes(entries: dict) -> dict:
    return {name: value for name, value in entries.items() if not name.startswith(("delta.", "__CHAR"))}


def _files(
    spark: SparkSession,
    table: Any,
    location: str,
    schema: StructType,
    locate: Locate,
    bounds: Sequence[Bound],
) -> list[ListedFile]:
    with using_library("delta"):
        keys = table.metadata().partition_columns
        _require_known_zone(spark, [key for key in keys if schema[key].dataType == TimestampType()])
        actions = _within(pa.table(table.get_add_actions()), table, bounds)
        uris = [_absolute(location, unquote(path)) for path in actions["path"].to_pylist()]
        vectors = _field(actions, "deletion_vector").to_pylist()
        vector_files = (file_of(vector, location) for vector in vectors if vector)
        stores = Stores(filter(None, vector_files), locate)
        partitions = {key: _partition_values(table, actions, key) for key in keys}
        sizes, times = actions["size_bytes"].to_pylist(), actions["modification_time"].to_pylist()
        files = []
        for place, (uri, vector) in enumerate(zip(uris, vectors, strict=True)):
            constants = {key: values[place] for key, values in partitions.items()}
            data = DataFile(
                uri, constants, deleted=deleted_rows(vector, location, stores) if vector else None
            )
            deletes = f" {vector['pathOrInlineDv']}@{vector['offset']}" if vector else ""
            files.append(ListedFile(data, sizes[place], f"{times[place]}{deletes}"))
        return files


def _partition_values(table: Any, actions: pa.Table, key: str) -> pa.Array:
    """The library writes empty text, and lists it as null where the connector reads it as it is."""
    values = _field(actions, "partition", key)
    if values.type != pa.string() or not values.null_count:
        return values
    if not any(partition.get(key) == "" for partition in table.partitions()):
        return values
    texts = values.to_pylist()
    for place, path in enumerate(actions["path"].to_pylist()):
        if texts[place] is None:
            spelled = key_texts(unquote(path))
            if key not in spelled:
                raise NeedsSpark(f"deltalake does not tell empty text from null in partition column {key!r}.")
            texts[place] = spelled[key]
    return pa.array(texts, pa.string())


def _require_known_zone(spark: SparkSession, keys: Sequence[str]) -> None:
    """The log may give such a time no zone. The connector then takes the session's, and the library UTC."""
    if keys and spark.sql("SELECT current_timezone()").collect()[0][0] not in _UTC:
        raise NeedsSpark(
            f"deltalake reads the times of partition column {keys[0]!r} as Spark does only if "
            "spark.sql.session.timeZone is UTC."
        )


def _field(actions: pa.Table, name: str, inner: str | None = None) -> pa.Array:
    """All null where the log has no such field."""
    if name not in actions.column_names:
        return pa.nulls(len(actions))
    values = actions[name].combine_chunks()
    if inner is None:
        return values
    place = values.type.get_field_index(inner)
    return values.flatten()[place] if place >= 0 else pa.nulls(len(actions))


def _within(actions: pa.Table, table: Any, bounds: Sequence[Bound]) -> pa.Table:
    """By the files' statistics. The library's own filter takes empty text for null."""
    stored_names = {
        field.name: field.metadata.get("delta.columnMapping.physicalName", field.name)
        for field in table.schema().fields
    }
    for bound in bounds:
        lows, highs = (_field(actions, side, stored_names[bound.column]) for side in ("min", "max"))
        # A writer cuts long text short, and a time to milliseconds.
        if pa.types.is_timestamp(highs.type):
            cut_off: int | str = 999
        else:
            cut_off = "\U0010ffff" if isinstance(bound.value, str) else 0
        padded = [None if high is None else high + cut_off for high in _stored_values(highs)]
        actions = actions.filter(pa.array(list(map(bound.admits, _stored_values(lows), padded)), pa.bool_()))
    return actions


def _stored_values(values: pa.Array) -> list[Any]:
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type == pa.date32() else pa.int64())
    return values.to_pylist()


def _absolute(location: str, path: str) -> str:
    """A shallow clone's files lie in another table's folder."""
    return path if Address.of(path).scheme or path.startswith("/") else child(location, path)
