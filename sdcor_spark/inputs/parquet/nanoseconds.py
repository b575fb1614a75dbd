"""Timestamps in nanoseconds, as pandas writes them. Spark reads them only as numbers."""

from typing import Any

import pyarrow as pa
import pyarrow.orc
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import TimestampType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.names import column
from sdcor_spark.spark.shipping import is_connect

_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"


def reads_nanos_as_long(files: Files) -> bool:
    return setting_of(files.spark, _NANOS_AS_LONG) == "true"


def _is_nanos(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.unit == "ns"


def holds_nanos(kind: pa.DataType) -> bool:
    return _is_nanos(kind) or any(holds_nanos(kind.field(n).type) for n in range(kind.num_fields))


def session_for_nanos(files: Files, name: str) -> SparkSession:
    """A copy: the setting must last as long as the DataFrame, and must not reach the user's own reads."""
    spark: Any = files.spark
    try:
        if is_connect(spark):
            copy = spark.cloneSession()
        else:
            copy = SparkSession(spark.sparkContext, spark._jsparkSession.cloneSession())
        copy.conf.set(_NANOS_AS_LONG, "true")
    except (AttributeError, PySparkException):  # Connect copies sessions from Spark 4.1 on.
        raise InputError(
            f"This Spark cannot read the nanosecond timestamps in column {name!r} of {files.source}. "
            f"Set {_NANOS_AS_LONG} to true, or save it with to_parquet(coerce_timestamps='us')."
        ) from None
    return copy


def finer_than_micros(frame: DataFrame, schema: pa.Schema) -> list[str]:
    """The columns that a Spark timestamp would cut. It costs a pass over the nanosecond columns."""
    names = [field.name for field in schema if _is_nanos(field.type)]
    found = frame.agg(*(F.bool_or(column(name) % 1000 != 0) for name in names)).head(1)[0] if names else ()
    return [name for name, is_finer in zip(names, found, strict=True) if is_finer]


def retyped(frame: DataFrame, schema: pa.Schema, as_text: set[str]) -> DataFrame:
    changed = {}
    for field in schema:
        if pa.types.is_timestamp(field.type) and field.name in as_text:
            changed[field.name] = _time_text(frame, field)
        elif _is_nanos(field.type):
            changed[field.name] = _instant(field) if field.type.tz else _in_utc(_instant(field))
    return frame.withColumns(changed) if changed else frame


def _instant(field: pa.Field) -> Column:
    nanos = column(field.name)
    return F.timestamp_micros(F.call_function("div", nanos - F.pmod(nanos, 1000), F.lit(1000)))


def _in_utc(instant: Column) -> Column:
    # Going by the session's time zone would shift the hour that a change of clocks repeats or skips.
    seconds = F.unix_micros(instant).cast("decimal(20, 0)") / 1_000_000
    return F.lit("1970-01-01").cast("timestamp_ntz") + seconds.cast("interval second")


def _time_text(frame: DataFrame, field: pa.Field) -> Column:
    """With all nine digits, so that it sorts and compares as the times do."""
    time, nanos, zoned = column(field.name), F.lit(0), bool(field.type.tz)
    if _is_nanos(field.type):
        time, nanos = _in_utc(_instant(field)), F.pmod(time, 1000)
    elif frame.schema[field.name].dataType == TimestampType():
        time, zoned = _in_utc(time), True
    # `date_format` would go by the session's time zone too.
    micros = F.to_json(F.array(time), {"timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS"}).substr(3, 26)
    digits = F.concat(micros, F.lpad(nanos.cast("string"), 3, "0"), F.lit("Z" if zoned else ""))
    return F.when(time.isNotNull(), digits)
