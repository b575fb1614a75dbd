"""Writes a Delta folder with the `deltalake` library, on the driver, where Spark has no connector."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.lakes.delta_snapshots import library_address
from sdcor_spark.job.to_table.lossless import (
    Inside,
    Path,
    differences,
    field_named,
    is_convertible,
    plain,
    refusal,
    require_lossless,
)
from sdcor_spark.job.to_table.writer import MARK, RUN_ID, StoredTable, Writer, names_in_table
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.access import StoreAccess


class LibraryWriter(Writer):
    def stored(self) -> StoredTable:
        table = self._table()
        schema, metadata = T.StructType.fromJson(json.loads(table.schema().to_json())), table.metadata()
        return StoredTable(
            "delta", schema, metadata.partition_columns, metadata.configuration, str(self.folder)
        )

    def was_made_with_rows(self, stored: StoredTable) -> bool:
        from deltalake.exceptions import DeltaError

        with suppress(DeltaError):
            return bool(self._table(version=0).file_uris())
        return False

    def prepare(self, stored: StoredTable, rows: DataFrame) -> None:
        if stored.properties.get("delta.columnMapping.mode", "none") != "none":
            raise InputError(
                f"{self.shown} uses column mapping, so only the Delta connector can write to it."
            )
        _as_stored(rows.schema, stored.schema)  # It refuses a field that is spelt in another case.
        require_lossless(rows, stored, self.shown)

    def measure(self, scores: str) -> tuple[int, T.StructType]:
        files = self._files(scores)
        return files.count_rows(), _columns_of(files)

    def create(self, given: T.StructType) -> None:
        from deltalake import DeltaTable

        uri, settings = self._address()
        schema = pa.schema([*arrow_schema(_as_stored(given, T.StructType())), (RUN_ID, pa.string())])
        try:
            DeltaTable.create(
                uri,
                schema,
                partition_by=RUN_ID,
                configuration={MARK: "true"},
                raise_if_key_not_exists=False,
                storage_options=settings,
            )
        except Exception:
            if not self.exists():  # Otherwise another run has just made it.
                raise

    def replace_run(self, scores: str, stored: StoredTable, run_id: str) -> None:
        from deltalake import write_deltalake

        files = self._files(scores)
        given = _columns_of(files)
        wanted = _as_stored(given, stored.schema)
        schema = pa.schema([*arrow_schema(wanted), (RUN_ID, pa.string())])
        found = differences(given, stored.schema)
        only_null = [each for each in found if each.stored and not is_convertible(each.given, each.stored)]

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in files.to_batches(batch_readahead=1, fragment_readahead=1):
                rows = pa.StructArray.from_arrays(batch.columns, given.names)
                for difference in only_null:
                    values = _values_at(rows, difference.path)
                    if values.null_count < len(values):
                        raise refusal(difference, self.shown)
                columns = map(_cast, batch.columns, schema.types)
                yield pa.RecordBatch.from_arrays([*columns, pa.repeat(run_id, len(batch))], schema=schema)

        uri, settings = self._address()
        write_deltalake(
            uri,
            pa.RecordBatchReader.from_batches(schema, batches()),
            mode="overwrite",
            predicate=f"{RUN_ID} = '{run_id}'",
            schema_mode="merge",
            storage_options=settings,
        )

    def _table(self, version: int | None = None) -> Any:
        from deltalake import DeltaTable

        uri, settings = self._address()
        return DeltaTable(uri, version, storage_options=settings)

    def _address(self) -> tuple[str, dict[str, str] | None]:
        return library_address(StoreAccess(self.spark), str(self.folder))

    def _files(self, scores: str) -> Any:
        from pyarrow.dataset import dataset

        filesystem, path = StoreAccess(self.spark).locate(scores)
        return dataset(path, filesystem=filesystem)


def _columns_of(files: Any) -> T.StructType:
    fields = map(pa.Field.with_name, files.schema, names_in_table(files.schema.names))
    return from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)


def _as_stored(given: T.StructType, stored: T.StructType) -> T.StructType:
    """The columns of `given` with the table's names and types, so that the library has nothing to cast."""
    columns = T.StructType()
    for field in given:
        found = field_named(stored, field.name) or T.StructField(field.name, _nullable(field.dataType))
        columns.add(found.name, _type_as_stored(field.dataType, found.dataType), found.nullable)
    return columns


def _type_as_stored(given: T.DataType, stored: T.DataType) -> T.DataType:
    given, stored = plain(given), plain(stored)
    if isinstance(given, T.StructType) and isinstance(stored, T.StructType):
        fields = _as_stored(given, stored)
        for own, other in zip(given.names, fields.names, strict=True):
            if own != other:  # PyArrow would take them for two fields.
                raise InputError(
                    f"The field {own!r} is {other!r} in the table. Rename it, or name a new table."
                )
        return fields
    if isinstance(given, T.ArrayType) and isinstance(stored, T.ArrayType):
        return T.ArrayType(_type_as_stored(given.elementType, stored.elementType), stored.containsNull)
    if isinstance(given, T.MapType) and isinstance(stored, T.MapType):
        keys = _type_as_stored(given.keyType, stored.keyType)
        return T.MapType(keys, _type_as_stored(given.valueType, stored.valueType), stored.valueContainsNull)
    return stored


def _nullable(kind: T.DataType) -> T.DataType:
    """At any depth, as Spark makes a table, since a later run may have nulls."""
    if isinstance(kind, T.StructType):
        return T.StructType([T.StructField(field.name, _nullable(field.dataType)) for field in kind])
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_nullable(kind.elementType))
    if isinstance(kind, T.MapType):
        return T.MapType(_nullable(kind.keyType), _nullable(kind.valueType))
    return kind


def _values_at(values: pa.Array, path: Path) -> pa.Array:
    for step in path:
        if isinstance(step, str):
            values = pc.struct_field(values, [step])
        elif step is Inside.ELEMENT:
            values = values.flatten()
        else:
            values = values.keys if step is Inside.KEY else values.items
    return values


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """PyArrow refuses to cut, round or wrap a number."""
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    return values if values.type == kind else values.cast(_with_long_decimals(kind)).cast(kind)


def _with_long_decimals(kind: pa.DataType) -> pa.DataType:
    """PyArrow casts a whole number only to a decimal that could hold any of its type."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_long_decimals(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_long_decimals(kind.key_type), _with_long_decimals(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_with_long_decimals(kind.value_type))
    return pa.decimal256(76, kind.scale) if pa.types.is_decimal(kind) else kind
