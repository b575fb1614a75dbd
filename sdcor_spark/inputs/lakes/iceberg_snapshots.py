"""Which snapshot of an Iceberg table is meant, and its files as PyIceberg lists them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from operator import and_
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.lakes.snapshots import Snapshot, identities_in, instant, using_library
from sdcor_spark.inputs.parquet.deletes import in_delete_files, packed
from sdcor_spark.inputs.parquet.types import Identities, Identity, spark_type
from sdcor_spark.inputs.pruning import Bound
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.storage.filesystems import locate

CHOICES = ("versionasof", "timestampasof", "snapshot-id", "as-of-timestamp", "branch", "tag")
# Spark holds these as text or as a plain number, so its values are not the table's.
_RETYPED = ("uuid", "time", "timestamp_ns", "timestamptz_ns")


def chosen(
    spark: SparkSession,
    choice: tuple[str, str],
    refs: Callable[[], Mapping[str, int]],
    history: Callable[[], Sequence[tuple[Any, ...]]],
) -> int | None:
    """The snapshot's id, or None for a table with none. `history` is (milliseconds, id) of each change."""
    option, value = choice
    found: int | None
    if not option:
        return refs().get("main")
    if option == "timestampasof" or (option == "as-of-timestamp" and value.isdecimal()):
        until = instant(spark, value).timestamp() * 1000 if option == "timestampasof" else int(value)
        found = max((entry for entry in history() if entry[0] <= until), default=(0, None))[1]
    elif option in ("versionasof", "snapshot-id") and value.removeprefix("-").isdecimal():
        found = int(value)
    else:
        found = refs().get(value)
    if found is None:
        raise InputError(f"The Iceberg table has no snapshot for {option}={value}.")
    return found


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


def in_file(spark: SparkSession, file: str, choice: tuple[str, str]) -> Snapshot:
    with using_library(spark, "iceberg", file):
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
        from pyiceberg.serializers import FromInputFile
        from pyiceberg.table import StaticTable

        class ReachedAsSparkDoes(PyArrowFileIO):
            def new_input(self, location: str) -> PyArrowFile:
                filesystem, path = locate(location)
                return PyArrowFile(location, path, filesystem)

        io = ReachedAsSparkDoes()
        metadata = FromInputFile.table_metadata(io.new_input(file))
        return _snapshot(
            spark, StaticTable(("static", file), metadata, file, io, NoopCatalog("static")), choice
        )


def in_catalog(spark: SparkSession, name: str, choice: tuple[str, str]) -> Snapshot:
    """`name` is catalog.namespace.table, of a catalog in PyIceberg's own configuration."""
    with using_library(spark, "iceberg", ""):
        from pyiceberg.catalog import load_catalog

        catalog, _, table = name.partition(".")
        return _snapshot(spark, load_catalog(catalog).load_table(table), choice)


def _snapshot(spark: SparkSession, table: Any, choice: tuple[str, str]) -> Snapshot:
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    id = chosen(
        spark,
        choice,
        lambda: {name: ref.snapshot_id for name, ref in table.refs().items()},
        lambda: [(entry.timestamp_ms, entry.snapshot_id) for entry in table.history()],
    )
    if id is not None and table.snapshot_by_id(id) is None:
        raise InputError(f"The Iceberg table has no snapshot {id}. It may have expired.")
    schema = table.scan(snapshot_id=id if choice[0] else None).projection()
    identities = identities_of(
        json.loads(schema.model_dump_json()), table.properties.get("schema.name-mapping.default")
    )
    columns = spark_type(pa.struct(schema_to_pyarrow(schema)))
    assert isinstance(columns, StructType)
    keys = [field.name for field in _identity_columns(schema, table.spec()).values()]
    return Snapshot(
        id, table.location(), columns, identities, keys, partial(_files, spark, table, schema, id)
    )


def _identity_columns(schema: Any, spec: Any) -> dict[int, Any]:
    """The columns whose own values partition the table, by their place in a file's partition."""
    columns = {field.field_id: field for field in schema.fields}
    return {
        place: columns[field.source_id]
        for place, field in enumerate(spec.fields)
        if str(field.transform) == "identity" and field.source_id in columns
    }


def _files(
    spark: SparkSession, table: Any, schema: Any, id: int | None, bounds: Sequence[Bound]
) -> list[DataFile]:
    with using_library(spark, "iceberg", ""):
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
        for task in scan.plan_files():
            file = task.file
            if file.file_format.name != "PARQUET" or file.key_metadata:
                raise NeedsSpark("Some of the table's files are encrypted, or are not Parquet.")
            constants = {
                name: pa.scalar(file.partition[place], kind) for place, name, kind in keys[file.spec_id]
            }
            files.append(DataFile(file.file_path, constants, deleted=_deleted(task, vectors)))
        return files


def _deleted(
    task: Any, vectors: Callable[[str], Mapping[str, Callable[[], Ints]]]
) -> Callable[[], Ints] | None:
    uri, by_format = task.file.file_path, dict[str, list[str]]()
    for file in task.delete_files:
        by_format.setdefault(file.file_format.name, []).append(file.file_path)
    # A deletion vector holds all the earlier deletes of its file.
    if own := [vectors(path)[uri] for path in by_format.pop("PUFFIN", ()) if uri in vectors(path)]:
        return packed(np.concatenate([vector() for vector in own]))
    if by_format.keys() - {"PARQUET"}:
        raise NeedsSpark("Some of the table's delete files are not Parquet.")
    return partial(in_delete_files, uri, sorted(by_format["PARQUET"])) if by_format else None


def _deletion_vectors(io: Any, path: str) -> dict[str, Callable[[], Ints]]:
    from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
    from pyiceberg.table.puffin import PuffinFile

    with io.new_input(path).open() as file:
        vectors = deletion_vectors_from_puffin_file(PuffinFile(file.read()))
    return {each.referenced_data_file: packed(each.to_vector().to_numpy()) for each in vectors}
