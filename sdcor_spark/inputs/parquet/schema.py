"""The table's columns as Spark sees them, and how each is made from the columns of one file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from sdcor_spark.inputs.parquet.types import Convert, Identities, converter, matched, nulls
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.files import NeedsSpark

_PLAIN_TYPES = (
    T.NumericType,
    T.BooleanType,
    T.StringType,
    T.BinaryType,
    T.DateType,
    T.TimestampType,
    T.TimestampNTZType,
)
# With one of these, Spark changes the times that it reads from files of other writers.
_LEGACY_SETTINGS = {
    "spark.sql.parquet.datetimeRebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInRead": "LEGACY",
    "spark.sql.parquet.int96TimestampConversion": "TRUE",
}


@dataclass(frozen=True)
class ParquetSchema:
    schema: pa.Schema
    identities: Identities
    # Whether the session reads files that do not say which calendar they use in the legacy one.
    assumes_legacy_calendar: bool
    # With no other reader to turn to, a file in that calendar is read as long as its times are modern.
    is_only_reader: bool = False

    @classmethod
    def of(
        cls, spark: SparkSession, schema: T.StructType, identities: Identities | None = None
    ) -> ParquetSchema:
        for field in schema:
            # Spark pads a CHAR column, and gives older files a column's default, as it reads.
            padded = "char(" in field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "").replace("varchar", "")
            if padded or "EXISTS_DEFAULT" in field.metadata or not all(_plain_leaves(field.dataType)):
                raise NeedsSpark(f"Only Spark reads the type of column {field.name!r}.")
        return cls(arrow_schema(schema), identities or {}, _assumes_legacy_calendar(spark))

    def sources(self, parquet: pq.ParquetFile, fields: list[pa.Field]) -> dict[str, tuple[str, Convert]]:
        """For each of the `fields` that the file has, its name there and the way from its values."""
        found = {}
        stored = matched(parquet.schema_arrow, (field.name for field in fields), self.identities)
        for own, field in zip(stored, fields, strict=True):
            if own is not None:
                try:
                    convert = converter(own.type, field.type, self.identities, (field.name,))
                except NeedsSpark:
                    if not _holds_no_value(parquet, own.name):
                        raise
                    convert = partial(nulls, field.type)
                found[field.name] = own.name, convert
        return found

    def has_legacy_times(self, parquet: pq.ParquetFile) -> bool:
        """Spark shifts old dates that were written in the Julian calendar, and PyArrow does not."""
        notes = parquet.metadata.metadata or {}
        version = notes.get(b"org.apache.spark.version")
        marked = b"org.apache.spark.legacyDateTime" in notes or b"org.apache.spark.legacyINT96" in notes
        legacy = self.assumes_legacy_calendar if version is None else marked or version < b"3.1"
        return legacy and any(map(holds_times, parquet.schema_arrow.types))


def _holds_no_value(parquet: pq.ParquetFile, name: str) -> bool:
    if [name] not in (paths := parquet.reader.column_paths):
        return False
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    chunks = (group.column(paths.index([name])) for group in groups if group.num_rows)
    return all(chunk.is_stats_set and chunk.statistics.null_count == chunk.num_values for chunk in chunks)


def _plain_leaves(kind: T.DataType) -> Iterator[bool]:
    if isinstance(kind, T.UserDefinedType):
        yield from _plain_leaves(kind.sqlType())
    elif isinstance(kind, T.ArrayType):
        yield from _plain_leaves(kind.elementType)
    elif isinstance(kind, T.MapType):
        yield from _plain_leaves(kind.keyType)
        yield from _plain_leaves(kind.valueType)
    elif isinstance(kind, T.StructType):
        for field in kind:
            yield from _plain_leaves(field.dataType)
    else:
        yield isinstance(kind, _PLAIN_TYPES)


def holds_times(kind: pa.DataType) -> bool:
    return pa.types.is_temporal(kind) or any(holds_times(kind.field(n).type) for n in range(kind.num_fields))


def _assumes_legacy_calendar(spark: SparkSession) -> bool:
    # A serverless session hides its settings.
    with suppress(PySparkException):
        return any(str(spark.conf.get(name)).upper() == value for name, value in _LEGACY_SETTINGS.items())
    return True
