"""Which snapshot of an Iceberg table is meant, and its files as PyIceberg lists them."""

import json
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileSystem
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.lakes.snapshots import ListedFile, Snapshot, identities_in, instant, using_library
from sdcor_spark.inputs.parquet.deletes import in_delete_files, packed
from sdcor_spark.inputs.parquet.types import Identities, Identity, spark_type
from sdcor_spark.inputs.pruning import Bound
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.storage.filesystems import Locate, Stores, locate
from sdcor_spark.storage.paths import Address

CHOICES = ("versionasof", "timestampasof", "snapshot-id", "as-of-timestamp", "branch", "tag")
WAP_ENABLED = "write.wap.enabled"
# Spark holds these as text or as a plain number, so its values are not the table's.
_RETYPED = ("uuid", "time", "timestamp_ns", "timestamptz_ns")


class Version(NamedTuple):
    id: int | None  # Of its snapshot. A table may have none.
    # A branch is read with the table's present columns, and any other snapshot with those of its time.
    branch: str | None = None


class SnapshotLog(NamedTuple):
    """What a connector or the library tells of a table, each only if it is needed."""

    # By name: the snapshot's id, and whether it is a branch and no tag.
    refs: Callable[[], Mapping[str, tuple[int, bool]]]
    # The time in milliseconds and the snapshot's id of each change to the main branch.
    changes: Callable[[], Sequence[tuple[int, int]]]
    audits_on_branches: Callable[[], bool]


def chosen(spark: SparkSession, choice: tuple[str, str], history: SnapshotLog) -> Version:
    option, value = choice
    missing = InputError(f"The Iceberg table has no snapshot for {option}={value}.")
    if option == "timestampasof" or (option == "as-of-timestamp" and value.isdecimal()):
        until = instant(spark, value).timestamp() * 1000 if option == "timestampasof" else int(value)
        if earlier := [change for change in history.changes() if change[0] <= until]:
            return Version(max(earlier)[1])
        raise missing
    if option in ("versionasof", "snapshot-id") and value.removeprefix("-").isdecimal():
        return Version(int(value))
    refs = history.refs()
    if not option:
        # In write-audit-publish, a session reads the branch that it writes to, once that exists.
        audited = setting_of(spark, "spark.wap.branch")
        value = audited if audited and audited in refs and history.audits_on_branches() else "main"
        if value not in refs:
            return Version(None, value)
    if value not in refs:
        raise missing
    id, is_branch = refs[value]
    return Version(id, value if is_branch else None)


def identities_of(schema: dict, name_mapping: str | None) -> Identities:
    """Files that Iceberg did not write have no ids, and go by the table's name mapping."""

    def names_in(fields: list[dict]) -> Iterator[tuple[int | None, tuple[str, ...]]]:
        for field in fields:
            yield field.get("field-id"), tuple(field["names"])
            yield from names_in(field.get("fields", []))

    def identify(field: dict) -> Identity:
        if field.get("initial-default") is not None:
            raise NeedsSpark(f"Only the connector gives older rows the default of column {field['name']!r}.")
        return Identity(field["id"], names.get(field["id"], ()))

    names = dict(names_in(json.loads(name_mapping or "[]")))
    return identities_in(schema, identify)


def in_file(
    spark: SparkSession, access: StoreAccess, file: str, choice: tuple[str, str] | Version
) -> Snapshot:
    with using_library("iceberg"):
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
        from pyiceberg.serializers import FromInputFile
        from pyiceberg.table import StaticTable

        class ReachedAsSparkDoes(PyArrowFileIO):
            def new_input(self, location: str) -> PyArrowFile:
                filesystem, path = access.locate(location)
                return PyArrowFile(location, path, filesystem)

        io = ReachedAsSparkDoes()
        metadata = FromInputFile.table_metadata(io.new_input(file))
        table = StaticTable(("static", file), metadata, file, io, NoopCatalog("static"))
        version = choice if isinstance(choice, Version) else chosen(spark, choice, _history(table))
        return _snapshot(table, version, access.locate)


def in_catalog(spark: SparkSession, name: str, choice: tuple[str, str]) -> Snapshot:
    """`name` is catalog.namespace.table, of a catalog in PyIceberg's own configuration."""
    with using_library("iceberg"):
        from pyiceberg.catalog import load_catalog

        catalog, _, inside = name.partition(".")
        table = load_catalog(catalog).load_table(inside)
        return _snapshot(
            table, chosen(spark, choice, _history(table)), partial(_as_its_catalog_does, table.io)
        )


def _as_its_catalog_does(io: Any, uri: str) -> tuple[FileSystem, str]:
    """With the catalog's endpoint and keys, which travel to the tasks inside the file system."""
    from pyiceberg.io.pyarrow import PyArrowFileIO

    address = Address.of(uri)
    if address.scheme == "file":
        return locate(uri)
    if type(io) is not PyArrowFileIO or "s3.signer" in io.properties:
        raise NeedsSpark("The table's catalog reaches its files with a client that tasks lack.")
    # The library would end a path at a # or a ?, so it is asked for the store alone.
    scheme, authority, root = io.parse_location(str(address._replace(path="/")), io.properties)
    with using_library("iceberg"):
        return io.fs_by_scheme(scheme, authority), root.rstrip("/") + address.path


def _history(table: Any) -> SnapshotLog:
    return SnapshotLog(
        lambda: {
            name: (ref.snapshot_id, ref.snapshot_ref_type == "branch") for name, ref in table.refs().items()
        },
        lambda: [(entry.timestamp_ms, entry.snapshot_id) for entry in table.history()],
        lambda: table.properties.get(WAP_ENABLED, "").lower() == "true",
    )


def _snapshot(table: Any, version: Version, locate: Locate) -> Snapshot:
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    id = version.id
    if id is not None and table.snapshot_by_id(id) is None:
        raise InputError(f"The Iceberg table has no snapshot {id}. It may have expired.")
    schema = table.schema() if version.branch else table.scan(snapshot_id=id).projection()
    identities = identities_of(
        json.loads(schema.model_dump_json()), table.properties.get("schema.name-mapping.default")
    )
    columns = spark_type(pa.struct(schema_to_pyarrow(schema)))
    assert isinstance(columns, StructType)
    keys = [field.name for field in _identity_columns(schema, table.spec()).values()]
    files = partial(_files, table, schema, id, locate)
    return Snapshot(id, table.location(), columns, identities, keys, files, locate)


def _identity_columns(schema: Any, spec: Any) -> dict[int, Any]:
    """The columns whose own values partition the table, by their place in a file's partition."""
    columns = {field.field_id: field for field in schema.fields}
    return {
        place: columns[field.source_id]
        for place, field in enumerate(spec.fields)
        if str(field.transform) == "identity" and field.source_id in columns
    }


def _files(
    table: Any, schema: Any, id: int | None, locate: Locate, bounds: Sequence[Bound]
) -> list[ListedFile]:
    if id is None:
        return []
    with using_library("iceberg"):
        from pyiceberg import expressions as E
        from pyiceberg.io.pyarrow import schema_to_pyarrow

        compare = {"<": E.LessThan, "<=": E.LessThanOrEqual, ">": E.GreaterThan, ">=": E.GreaterThanOrEqual}
        # The library looks a name up among today's columns.
        usable = {
            field.name
            for field in schema.fields
            if field in table.schema().fields and str(field.field_type) not in _RETYPED
        }
        tests = [compare[sign](column, value) for column, sign, value in bounds if column in usable]
        scan = table.scan(reduce(and_, tests, E.AlwaysTrue()), snapshot_id=id)
        keys = {
            number: [
                (place, field.name, schema_to_pyarrow(field.field_type))
                for place, field in _identity_columns(schema, spec).items()
                if str(field.field_type) not in _RETYPED
            ]
            for number, spec in table.specs().items()
        }
        vectors, files = cache(partial(_deletion_vectors, table.io)), []
        deletes_in_nan = cache(partial(_deletes_in_nan_partitions, table, id))
        for task in scan.plan_files():
            file = task.file
            if file.file_format.name != "PARQUET" or file.key_metadata:
                raise NeedsSpark("Some of the table's files are encrypted, or are not Parquet.")
            constants = {
                name: pa.scalar(file.partition[place], kind) for place, name, kind in keys[file.spec_id]
            }
            deletes = set(task.delete_files)
            if _has_nan(file.partition):
                deletes.update(deletes_in_nan().get(_partition_of(file), ()))
            data = DataFile(
                file.file_path, constants, deleted=_deleted(file.file_path, deletes, vectors, locate)
            )
            stamp = " ".join(sorted(posixpath.basename(each.file_path) for each in deletes))
            files.append(ListedFile(data, file.file_size_in_bytes, stamp))
        return files


def _has_nan(partition: Any) -> bool:
    return any(partition[place] != partition[place] for place in range(len(partition)))


def _partition_of(file: Any) -> tuple[int, str]:
    return file.spec_id, repr(file.partition)


def _deletes_in_nan_partitions(table: Any, id: int) -> dict[tuple[int, str], list[Any]]:
    """To Iceberg one NaN is like another. The library compares them as Python does, and misses these."""
    found: dict[tuple[int, str], list[Any]] = {}
    for manifest in table.snapshot_by_id(id).manifests(table.io):
        if manifest.content.name == "DELETES":
            for entry in manifest.fetch_manifest_entry(table.io):
                if _has_nan(entry.data_file.partition):
                    found.setdefault(_partition_of(entry.data_file), []).append(entry.data_file)
    return found


def _deleted(
    uri: str, deletes: set[Any], vectors: Callable[[str], Mapping[str, Callable[[], Ints]]], locate: Locate
) -> Callable[[], Ints] | None:
    by_format = dict[str, list[str]]()
    for file in deletes:
        by_format.setdefault(file.file_format.name, []).append(file.file_path)
    # A deletion vector holds all the earlier deletes of its file.
    if own := [vectors(path)[uri] for path in by_format.pop("PUFFIN", ()) if uri in vectors(path)]:
        return packed(np.concatenate([vector() for vector in own]))
    if not by_format:
        return None
    if by_format.keys() != {"PARQUET"}:
        raise NeedsSpark("Some of the table's delete files are not Parquet.")
    paths = sorted(by_format["PARQUET"])
    return partial(in_delete_files, Stores(paths, locate), uri, paths)


def _deletion_vectors(io: Any, path: str) -> dict[str, Callable[[], Ints]]:
    from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
    from pyiceberg.table.puffin import PuffinFile

    with io.new_input(path).open() as file:
        vectors = deletion_vectors_from_puffin_file(PuffinFile(file.read()))
    return {each.referenced_data_file: packed(each.to_vector().to_numpy()) for each in vectors}
