"""Columns through a pandas UDF's arguments and back to Arrow, exactly and at the least cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.packing import packed_places, unpacked

# pandas would round these through float64 in a batch with a null, shift them to the session's time zone,
# or refuse years after 2262. Each crosses as an integer that is never null, and whether the value was.
_AS_INTEGERS = (T.LongType, T.DateType, T.TimestampType, T.TimestampNTZType)


@dataclass(frozen=True)
class Arguments:
    """Columns of the types in `schema`, which a batch holds under `names`."""

    names: Sequence[str]
    schema: T.StructType

    def of(self, columns: Sequence[Column]) -> list[Column]:
        packed = packed_places(self.schema)
        arguments = [F.array(*(columns[place] for place in packed))] if packed else []
        for place, (values, field) in enumerate(zip(columns, self.schema, strict=True)):
            if isinstance(field.dataType, _AS_INTEGERS):
                arguments += [F.coalesce(_as_integer(values, field.dataType), F.lit(0)), values.isNull()]
            elif place not in packed:
                arguments.append(values)
        return arguments

    def batches(self, given: Iterator[Any]) -> Iterator[pa.RecordBatch]:
        packed, kinds = packed_places(self.schema), arrow_schema(self.schema).types
        for arguments in given:
            parts = iter(arguments if isinstance(arguments, tuple) else [arguments])
            doubles = dict(zip(packed, _columns(next(parts), len(packed)), strict=True)) if packed else {}
            arrays = []
            for place, (field, kind) in enumerate(zip(self.schema, kinds, strict=True)):
                if place in doubles:
                    arrays.append(doubles[place])
                elif isinstance(field.dataType, _AS_INTEGERS):
                    arrays.append(
                        pa.array(next(parts).to_numpy(), mask=next(parts).to_numpy(bool)).view(kind)
                    )
                else:
                    arrays.append(_to_arrow(next(parts), kind))
            yield pa.RecordBatch.from_arrays(arrays, list(self.names))


def row_wise(df: DataFrame) -> DataFrame:
    """The same rows, behind a step that the optimiser cannot remove and that filters can pass.

    Straight after a scan, recent Spark feeds a UDF by a columnar route. That route sends small batches,
    which is slower, and it fails on a table with a vector column.
    """
    once = f"once_{uuid4().hex}"
    return df.select("*", F.explode(F.array(F.lit(True))).alias(once)).drop(once)


def as_pandas(batch: pa.RecordBatch) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(batch.schema.names, map(_Converted, batch.columns), strict=True)), copy=False
    )


class _Converted(pd.arrays.ArrowExtensionArray):
    """Values that already have their Arrow type, so that they pass through pandas as they are."""

    def map(self, *converter: object, **options: object) -> "_Converted":
        # Spark prepares a nested result for Arrow with one Python call for every row, null or not.
        return self


def _as_integer(values: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.DateType):
        return F.unix_date(values)
    if isinstance(kind, T.TimestampNTZType):
        # A cast to an instant would move the hour that the session's time zone skips.
        seconds = (values - F.lit("1970-01-01").cast(kind)).cast("decimal(18, 6)")
        return (seconds * 1_000_000).cast("long")
    return F.unix_micros(values) if isinstance(kind, T.TimestampType) else values


def _columns(rows: pd.Series, width: int) -> list[pa.Array]:
    return unpacked(pa.array(np.concatenate(rows.to_numpy(), dtype=float)), width)


def _to_arrow(values: pd.Series | pd.DataFrame, kind: pa.DataType) -> pa.Array:
    if isinstance(values, pd.DataFrame):
        children = [_to_arrow(values[field.name], field.type) for field in kind]
        missing = pa.array(values.isna().all(axis=1).to_numpy())
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=missing)
    if pa.types.is_floating(kind):
        return pa.array(values.to_numpy(), kind)
    return pa.array(values, kind, from_pandas=True)
