"""A DataFrame's columns as a `Table` describes them, and the way back from a name to Spark's column."""

from collections.abc import Collection, Iterable
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from sdcor_spark.columns.schema import Path, flat_schema, noted, path_of
from sdcor_spark.columns.values import decimal_as
from sdcor_spark.spark.arrow_types import arrow_type
from sdcor_spark.spark.names import column

# In a field's metadata: how a column that a reader has left as text writes its numbers.
NUMBER_STYLE = "sdcor.number_style"


def flattened(schema: T.StructType, partition_keys: Collection[str] = ()) -> pa.Schema:
    return flat_schema(pa.schema(map(_described, schema)), partition_keys)


def nested_paths(schema: T.StructType) -> dict[str, Path]:
    """The way to each name in `flattened(schema)` that is not a column of its own."""
    if not any(isinstance(field.dataType, T.StructType) for field in schema):
        return {}
    return {field.name: path for field in flattened(schema) if len(path := path_of(field)) > 1}


def cheapest(df: DataFrame, columns: Iterable[str]) -> list[Column]:
    """These columns as Python gets them at least cost: vectors as their structs, and no decimals."""
    paths, kinds = nested_paths(df.schema), {field.name: field.dataType for field in df.schema}
    chosen = []
    for root, *inner in (paths.get(name, (name,)) for name in columns):
        values = reduce(lambda outer, step: outer.getField(step), inner, column(root))
        kind = reduce(lambda outer, step: outer[step].dataType, inner, kinds.get(root))
        chosen.append(_cheapest(values, kind))
    return chosen


def _cheapest(values: Column, kind: T.DataType | None) -> Column:
    stored = kind.sqlType() if isinstance(kind, T.UserDefinedType) else None
    if isinstance(stored, T.StructType):
        # A null vector's fields are all null, which Arrow refuses unless each is declared nullable.
        fields = [T.StructField(field.name, field.dataType) for field in stored]
        return F.unwrap_udt(values).cast(T.StructType(fields))
    if isinstance(kind, T.DecimalType):
        return values.cast(from_arrow_type(decimal_as(arrow_type(kind))))
    # pandas turns an array of integers with a null into floats, which would not convert back.
    inexact = T.DecimalType | T.IntegralType | T.BooleanType
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, inexact):
        return values.cast("array<double>")
    if isinstance(kind, T.ArrayType | T.MapType) and (plain := _with_plain_items(kind)) != kind:
        return values.cast(plain)
    return values


def _with_plain_items(kind: T.DataType) -> T.DataType:
    """Inside an array or a map, pandas would shift or refuse a time, and Arrow lacks the rarer types."""
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_with_plain_items(kind.elementType))
    if isinstance(kind, T.MapType):
        return T.MapType(kind.keyType, _with_plain_items(kind.valueType))
    if isinstance(kind, T.StructType):
        return T.StructType([T.StructField(each.name, _with_plain_items(each.dataType)) for each in kind])
    if isinstance(kind, T.DecimalType):
        return T.DoubleType()
    is_plain = isinstance(kind, T.NumericType | T.BooleanType | T.BinaryType | T.DateType)
    return kind if is_plain else T.StringType()


def _described(field: T.StructField) -> pa.Field:
    kinds = field.metadata.get("ml_attr", {}).get("attrs", {})
    slots = {each["idx"]: each.get("name") for attributes in kinds.values() for each in attributes}
    described = pa.field(field.name, _seen_as(field.dataType))
    return noted(
        described,
        type_name=field.dataType.simpleString(),
        slots=slots,
        number_style=field.metadata.get(NUMBER_STYLE),
    )


def _seen_as(kind: T.DataType) -> pa.DataType:
    """A type that can never be a feature or a key is just bytes: Arrow has no name for some of them."""
    if isinstance(kind, T.StructType):
        return pa.struct(map(_described, kind))
    if isinstance(kind, T.ArrayType):
        return pa.list_(_seen_as(kind.elementType))
    if isinstance(kind, T.MapType):
        return pa.map_(_seen_as(kind.keyType), _seen_as(kind.valueType))
    if isinstance(kind, T.StringType | T.VarcharType | T.CharType):
        return pa.string()
    plain = T.NumericType | T.BooleanType | T.DateType | T.TimestampType | T.TimestampNTZType | T.NullType
    return arrow_type(kind) if isinstance(kind, plain) or kind.simpleString() == "vector" else pa.binary()
