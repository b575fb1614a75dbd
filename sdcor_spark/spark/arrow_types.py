"""Spark's types in Arrow, with timestamps in UTC and a vector as its struct."""

import inspect

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType

# Older versions always take UTC. Newer ones must be told.
_ZONE = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}


def arrow_type(kind: DataType) -> pa.DataType:
    return to_arrow_type(kind, **_ZONE)  # type: ignore[arg-type]


def arrow_schema(schema: StructType) -> pa.Schema:
    return pa.schema((field.name, arrow_type(field.dataType)) for field in schema)
