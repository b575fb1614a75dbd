"""The form in which a column crosses between the JVM and Python."""

from __future__ import annotations

import inspect
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import (
    ArrayType,
    BooleanType,
    DataType,
    DecimalType,
    IntegralType,
    StructField,
    StructType,
    UserDefinedType,
)

from sdcor_spark.spark.fields import flattened, reached


def arrow_schema(schema: StructType) -> pa.Schema:
    """Spark's types in Arrow, with timestamps in UTC and a vector as its struct."""
    # Older versions always take UTC. Newer ones must be told.
    zone = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}
    return pa.schema((field.name, to_arrow_type(field.dataType, **zone)) for field in schema)  # type: ignore[arg-type]


def cheapest(df: DataFrame, columns: Sequence[str]) -> list[Column]:
    """These columns as Python gets them at least cost: vectors as their structs, decimals as doubles."""
    kinds = {field.name: field.dataType for field in flattened(df.schema)}
    return list(map(_cheapest, reached(df.schema, columns), map(kinds.get, columns)))


def _cheapest(values: Column, kind: DataType | None) -> Column:
    if isinstance(kind, UserDefinedType) and isinstance(stored := kind.sqlType(), StructType):
        # A null vector's fields are all null, which Arrow refuses unless each is declared nullable.
        fields = [StructField(field.name, field.dataType) for field in stored]
        return F.unwrap_udt(values).cast(StructType(fields))
    if isinstance(kind, DecimalType):
        return values.cast("double")
    # pandas turns an array of integers with a null into floats, which would not convert back.
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, DecimalType | IntegralType | BooleanType):
        return values.cast("array<double>")
    return values
