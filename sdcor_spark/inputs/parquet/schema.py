"""The table's columns as Spark sees them, and how each is made from the columns of one file."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from sdcor_spark.inputs.parquet.footers import FileFormat
from sdcor_spark.inputs.parquet.types import Convert, Identities, converter, matched, nulls
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.direct.refusals import NeedsSpark

_PLAIN_TYPES = (
    T.NumericType,
    T.BooleanType,
    T.StringType,
    T.BinaryType,
    T.DateType,
    T.TimestampType,
    T.TimestampNTZType,
)
_BY_ID = "spark.sql.parquet.fieldId.read.enabled"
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
            if _is_changed_on_reading(field) or not all(_plain_leaves(field.dataType)):
                raise NeedsSpark(f"Only Spark reads the type of column {field.name!r}.")
        if not identities and '"parquet.field.id"' in schema.json() and setting_of(spark, _BY_ID) == "true":
            raise NeedsSpark("The session finds the files' columns by their ids.")
        return cls(arrow_schema(schema), identities or {}, _assumes_legacy_calendar(spark))

    def sources(self, stored: pa.Schema, fields: list[pa.Field]) -> dict[str, tuple[str, Convert]]:
        """For each of the `fields` that a file has, its name there and the way from its values.

        Its `misfits` must be known to hold no value.
        """
        found = {}
        for own, field in self._paired(stored, fields):
            try:
                convert = converter(own.type, field.type, self.identities, (field.name,))
            except NeedsSpark:
                convert = partial(nulls, field.type)
            found[field.name] = own.name, convert
        return found

    def misfits(self, format: FileFormat, keys: Collection[str]) -> dict[str, NeedsSpark]:
        """The files' columns whose values might not come out as Spark's. Raises if none of them would."""
        if not self.is_only_reader and self.has_legacy_times(format):
            raise NeedsSpark("Dates or timestamps are in Spark's legacy calendar.")
        found = {}
        for own, field in self._paired(
            format.columns, [each for each in self.schema if each.name not in keys]
        ):
            try:
                converter(own.type, field.type, self.identities, (field.name,))
            except NeedsSpark as reason:
                found[own.name] = reason
        return found

    def has_legacy_times(self, format: FileFormat) -> bool:
        """Spark shifts old dates that were written in the Julian calendar, and PyArrow does not."""
        notes = dict(format.sparks_notes)
        version = notes.get(b"org.apache.spark.version")
        marked = b"org.apache.spark.legacyDateTime" in notes or b"org.apache.spark.legacyINT96" in notes
        legacy = self.assumes_legacy_calendar if version is None else marked or version < b"3.1"
        return legacy and any(map(holds_times, format.columns.types))

    def _paired(self, stored: pa.Schema, fields: list[pa.Field]) -> list[tuple[pa.Field, pa.Field]]:
        found = matched(stored, (field.name for field in fields), self.identities)
        return [(own, field) for own, field in zip(found, fields, strict=True) if own is not None]


def _is_changed_on_reading(field: T.StructField) -> bool:
    """Spark pads a CHAR column, and gives older files a column's default."""
    declared = field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "")
    is_padded = "char(" in declared.replace("varchar", "")
    return is_padded or "EXISTS_DEFAULT" in field.metadata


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
