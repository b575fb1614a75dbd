"""The table's columns as Spark sees them, and whether PyArrow would read a file's columns alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.files import Doubt

_PLAIN_TYPES = (
    T.NumericType,
    T.BooleanType,
    T.StringType,
    T.BinaryType,
    T.DateType,
    T.TimestampType,
    T.TimestampNTZType,
)
# Stored types that Spark reads as another type with the same values.
_READ_AS = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.large_string(): pa.string(),
    pa.large_binary(): pa.binary(),
}
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetSchema:
    schema: pa.Schema
    # Whether the session reads files that do not say which calendar they use in the legacy one.
    assumes_legacy_calendar: bool

    @classmethod
    def of(cls, schema: T.StructType, assumes_legacy_calendar: bool) -> ParquetSchema:
        for field in schema:
            if not all(isinstance(leaf, _PLAIN_TYPES) for leaf in _leaves(field.dataType)):
                raise Doubt(f"Only Spark reads the type of column {field.name!r}.")
        return cls(arrow_schema(schema), assumes_legacy_calendar)

    def check_types(self, stored: pa.Schema) -> None:
        wanted = {field.name: field.type for field in self.schema}
        if len(set(stored.names)) < len(stored):
            raise Doubt("A file has two columns of one name.")
        in_any_case = {name.lower() for name in wanted}
        for field in stored:
            if field.name not in wanted:
                if field.name.lower() in in_any_case:
                    raise Doubt(f"The files differ in the case of the name {field.name!r}.")
            elif not _reads_as(field.type, wanted[field.name]):
                raise Doubt(f"PyArrow and Spark may read the type of column {field.name!r} differently.")

    def check_calendar(self, stored: pa.Schema, notes: dict[bytes, bytes]) -> None:
        """Spark shifts old dates that were written in the Julian calendar, and PyArrow does not."""
        version = notes.get(b"org.apache.spark.version")
        marked = b"org.apache.spark.legacyDateTime" in notes or b"org.apache.spark.legacyINT96" in notes
        legacy = self.assumes_legacy_calendar if version is None else marked or version < b"3.1"
        if legacy and any(_holds_times(field.type) for field in stored):
            raise Doubt("Dates or timestamps are in Spark's legacy calendar.")

    def folder_values(self, uri: str) -> dict[str, pa.Scalar]:
        """The Hive partition columns, which the folders above a file spell as `name=value`."""
        folders = (folder.partition("=") for folder in uri.split("/")[:-1] if "=" in folder)
        texts = {_unescaped(name).lower(): text for name, _, text in folders}
        if not texts:
            return {}
        named = (field for field in self.schema if field.name.lower() in texts)
        return {field.name: _parsed(texts[field.name.lower()], field) for field in named}


def _unescaped(text: str) -> str:
    # Spark takes each escape for one character, not for a byte of UTF-8.
    return unquote(text, encoding="latin-1")


def _parsed(text: str, field: pa.Field) -> pa.Scalar:
    if text == _NULL_FOLDER:
        return pa.scalar(None, field.type)
    doubt = Doubt(f"Only Spark reads the folder names of partition column {field.name!r}.")
    if pa.types.is_timestamp(field.type):  # They are in the session's time zone.
        raise doubt
    try:
        return pa.array([_unescaped(text)]).cast(field.type)[0]
    except pa.ArrowException:
        raise doubt from None


def _leaves(kind: T.DataType) -> Iterator[T.DataType]:
    if isinstance(kind, T.UserDefinedType):
        yield from _leaves(kind.sqlType())
    elif isinstance(kind, T.ArrayType):
        yield from _leaves(kind.elementType)
    elif isinstance(kind, T.MapType):
        yield from _leaves(kind.keyType)
        yield from _leaves(kind.valueType)
    elif isinstance(kind, T.StructType):
        for field in kind:
            yield from _leaves(field.dataType)
    else:
        yield kind


def _children(kind: pa.DataType) -> list[pa.Field]:
    return [kind.field(index) for index in range(kind.num_fields)]


def _holds_times(kind: pa.DataType) -> bool:
    return pa.types.is_temporal(kind) or any(_holds_times(child.type) for child in _children(kind))


def _reads_as(stored: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether a cast from `stored` to `wanted` gives the values that Spark reads."""
    if pa.types.is_dictionary(stored):
        return _reads_as(stored.value_type, wanted)
    if pa.types.is_timestamp(stored):
        # Nanoseconds too: they are given as a timestamp only once it is known that none would be cut.
        return pa.types.is_timestamp(wanted)
    if pa.types.is_fixed_size_binary(stored) and wanted == pa.binary():
        return True
    if isinstance(stored, pa.MapType) and isinstance(wanted, pa.MapType):
        return _reads_as(stored.key_type, wanted.key_type) and _reads_as(stored.item_type, wanted.item_type)
    if type(stored) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType) and pa.types.is_list(wanted):
        return _reads_as(stored.value_type, wanted.value_type)
    if pa.types.is_struct(stored) and pa.types.is_struct(wanted):
        return len(stored) == len(wanted) and all(
            ours.name == theirs.name and _reads_as(ours.type, theirs.type)
            for ours, theirs in zip(stored, wanted, strict=True)
        )
    return not isinstance(stored, pa.BaseExtensionType) and _READ_AS.get(stored, stored) == wanted
