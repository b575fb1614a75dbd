"""Leaving out the loose Parquet files whose statistics show that a condition keeps none of their rows."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from sdcor_spark.inputs.parquet.footers import FileFormat, Footer
from sdcor_spark.inputs.parquet.types import spark_type
from sdcor_spark.inputs.pruning import Bound, bounds_of

_PLAIN = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.string(), pa.date32())
_NANOS = {"ms": 1_000_000, "us": 1_000, "ns": 1}


def bounds_on(
    spark: SparkSession, formats: Iterable[FileFormat], keys: Sequence[str], where: str
) -> list[Bound]:
    """On the columns that have one name and one type in all files, and that no folder's name overrules."""
    spellings: dict[str, set[tuple[str, pa.DataType]]] = {}
    for format in formats:
        for field in format.columns:
            kind = pa.timestamp("us", field.type.tz) if pa.types.is_timestamp(field.type) else field.type
            spellings.setdefault(field.name.lower(), set()).add((field.name, kind))
    for key in keys:
        spellings.pop(key.lower(), None)
    agreed = [next(iter(own)) for own in spellings.values() if len(own) == 1]
    ordered = [(name, kind) for name, kind in agreed if kind in _PLAIN or pa.types.is_timestamp(kind)]
    return bounds_of(
        spark, StructType([StructField(name, spark_type(kind)) for name, kind in ordered]), where
    )


def may_hold(footer: Footer, bound: Bound) -> bool:
    if bound.column not in footer.statistics:
        return True
    low, high, is_all_null = footer.statistics[bound.column]
    kind = footer.format.columns.field(bound.column).type
    if pa.types.is_timestamp(kind) and low is not None:
        low, high = (value * _NANOS[kind.unit] // 1000 for value in (low, high))
    return not is_all_null and bound.admits(low, high)
