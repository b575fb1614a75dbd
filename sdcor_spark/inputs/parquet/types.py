"""From the type that a file stores to the type of the table's column."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from sdcor_spark.columns.schema import Path
from sdcor_spark.spark.direct.refusals import NeedsSpark

Convert = Callable[[pa.Array], pa.Array]

FIELD_ID = b"PARQUET:field_id"
# Stored types that are read as another type with the same values.
_READ_AS = {
    pa.null(): pa.string(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.large_string(): pa.string(),
    pa.large_binary(): pa.binary(),
}


class Identity(NamedTuple):
    """How the files know a column that may have been renamed: by its id, or where they have none, by name."""

    id: int | None
    names: tuple[str, ...]
    ignores_case: bool = False


# By the names that lead to a field. Arrays and maps add the steps "element", "key" and "value".
Identities = Mapping[Path, Identity]


def only_arrow_reads(kind: pa.DataType) -> bool:
    """Spark refuses a whole file for a UUID, a time of day or a half-precision number."""
    inside = (kind.field(index).type for index in range(kind.num_fields))
    return (
        _is_uuid(kind) or pa.types.is_time(kind) or kind == pa.float16() or any(map(only_arrow_reads, inside))
    )


def spark_type(kind: pa.DataType) -> T.DataType:
    """The type in which Spark can hold these values."""
    kind = _read_as(kind)
    if isinstance(kind, pa.StructType):
        return T.StructType([T.StructField(field.name, spark_type(field.type)) for field in kind])
    if isinstance(kind, pa.MapType):
        return T.MapType(spark_type(kind.key_type), spark_type(kind.item_type))
    if isinstance(kind, pa.ListType | pa.LargeListType):
        return T.ArrayType(spark_type(kind.value_type))
    return from_arrow_type(kind, prefer_timestamp_ntz=True)


def matched(
    stored: Iterable[pa.Field], names: Iterable[str], identities: Identities, path: Path = ()
) -> list[pa.Field | None]:
    """For each of the table's `names`, the file's field, if it has one."""
    fields = list(stored)
    by_name = {field.name: field for field in fields}
    by_id = {int(field.metadata[FIELD_ID]): field for field in fields if FIELD_ID in (field.metadata or ())}
    if len(by_name) < len(fields):
        raise NeedsSpark("A file has two columns of one name.")
    in_any_case: dict[str, list[pa.Field]] = {}
    for field in fields:
        in_any_case.setdefault(field.name.lower(), []).append(field)

    def match(name: str) -> pa.Field | None:
        if (identity := identities.get((*path, name))) is None:
            if name not in by_name and name.lower() in in_any_case:
                raise NeedsSpark(f"The files differ in the case of the name {name!r}.")
            return by_name.get(name)
        if identity.id is not None and by_id:
            return by_id.get(identity.id)
        if identity.ignores_case:
            found = [field for each in identity.names for field in in_any_case.get(each.lower(), ())]
        else:
            found = [by_name[each] for each in identity.names if each in by_name]
        if not identity.names or len(found) > 1:
            raise NeedsSpark(f"A file has no column ids, and its names do not tell which column is {name!r}.")
        return found[0] if found else None

    return list(map(match, names))


def converter(stored: pa.DataType, wanted: pa.DataType, identities: Identities, path: Path) -> Convert:
    """Raises NeedsSpark unless the values would be those that Spark reads."""

    def inner(kind: pa.DataType, to: pa.DataType, step: str) -> Convert:
        return converter(kind, to, identities, (*path, step))

    if pa.types.is_null(stored):
        return partial(nulls, wanted)
    if _is_uuid(stored) and wanted == pa.string():
        return _uuid_text
    if isinstance(stored, pa.BaseExtensionType):
        convert = converter(stored.storage_type, wanted, identities, path)
        return lambda values: convert(values.storage)
    if isinstance(stored, pa.StructType) and isinstance(wanted, pa.StructType):
        found = zip(matched(stored, (field.name for field in wanted), identities, path), wanted, strict=True)
        parts = [own and (own.name, inner(own.type, field.type, field.name)) for own, field in found]
        return partial(_struct, wanted, parts)
    if isinstance(stored, pa.MapType) and isinstance(wanted, pa.MapType):
        keys = (stored.key_field.name, inner(stored.key_type, wanted.key_type, "key"))
        items = (stored.item_field.name, inner(stored.item_type, wanted.item_type, "value"))
        return partial(_list, wanted, partial(_struct, wanted.field(0).type, [keys, items]))
    if type(stored) is type(wanted) is pa.ListType:
        elements = inner(stored.value_type, wanted.value_type, "element")
        return partial(_list, wanted, elements)
    # Nanoseconds too: they are given as a timestamp only once it is known that none would be cut.
    both_times = pa.types.is_timestamp(stored) and pa.types.is_timestamp(wanted)
    if both_times or _read_as(stored) == wanted or _widens(_read_as(stored), wanted):
        # Like Spark, this does not check that text is valid UTF-8 or that a decimal keeps its precision.
        return lambda values: values if values.type == wanted else values.cast(wanted, safe=False)
    # Iceberg's own writer leaves a UUID unmarked.
    if stored == pa.binary(16) and wanted == pa.string() and identities:
        return _uuid_text
    raise NeedsSpark(f"PyArrow and Spark may read the type of column {path[0]!r} differently.")


def nulls(kind: pa.DataType, like: pa.Array | pa.RecordBatch) -> pa.Array:
    return pa.nulls(len(like), kind)


def _read_as(kind: pa.DataType) -> pa.DataType:
    if _is_uuid(kind) or pa.types.is_time(kind):
        return pa.string()
    if isinstance(kind, pa.BaseExtensionType):
        return _read_as(kind.storage_type)
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.int64()
    return pa.binary() if type(kind) is pa.FixedSizeBinaryType else _READ_AS.get(kind, kind)


def _widens(stored: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether `wanted` holds every value of `stored`, as after a table's column was widened."""
    if pa.types.is_decimal(stored) and pa.types.is_decimal(wanted):
        return 0 <= wanted.scale - stored.scale <= wanted.precision - stored.precision
    if pa.types.is_integer(stored) and pa.types.is_decimal(wanted):
        return wanted.precision - wanted.scale >= len(str(2**stored.bit_width))
    if stored == pa.date32():
        return wanted == pa.timestamp("us")
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        fits = pa.types.is_floating(wanted) or (pa.types.is_integer(stored) and pa.types.is_integer(wanted))
        return fits and stored.bit_width < wanted.bit_width
    return False


def _struct(wanted: pa.StructType, parts: list[tuple[str, Convert] | None], values: pa.Array) -> pa.Array:
    children = [
        part[1](values.field(part[0])) if part else nulls(field.type, values)
        for part, field in zip(parts, wanted, strict=True)
    ]
    mask = values.is_null() if values.null_count else None
    return pa.StructArray.from_arrays(children, fields=list(wanted), mask=mask)


def _list(wanted: pa.DataType, convert: Convert, values: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(
        wanted, len(values), values.buffers()[:2], offset=values.offset, children=[convert(values.values)]
    )


def _is_uuid(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.uuid"


def _uuid_text(values: pa.Array) -> pa.Array:
    raw = getattr(values, "storage", values).buffers()[1].slice(16 * values.offset, 16 * len(values))
    digits = np.frombuffer(raw.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    dashed = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    text = pa.array(dashed.view("S36").ravel(), pa.binary()).cast(pa.string())
    return pc.if_else(values.is_valid(), text, None)
