"""Parquet and ORC, with what Spark's reader refuses: nanosecond timestamps and types that differ by file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from os.path import isfile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DoubleType, FloatType, LongType, NumericType, TimestampType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import MARK, SPARK_ERRORS, full_text, resolved, shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.names import column
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.table.features import EXACT_IN_A_DOUBLE

_NEEDS_FOOTERS = re.compile(r"TIMESTAMP\(NANOS|CANNOT_MERGE|Failed (?:to merge|merging)")
_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
_FOOTER_BYTES = 16 << 20


def read_columnar(files: Files, format: str, options: Mapping[str, str]) -> tuple[DataFrame, bool]:
    """The table, and whether its rows are just those of the files, with no column's types reconciled."""
    # Once set, Spark takes nanosecond timestamps for numbers without complaint, so only footers can tell.
    if format == "orc" or not _reads_nanos_as_long(files):
        try:
            return resolved(files.load(format, {"mergeschema": "true", **options})), True
        except SPARK_ERRORS as error:
            if format == "orc" or not _NEEDS_FOOTERS.search(full_text(error)):
                raise
    groups: dict[pa.Schema, list[str]] = {}
    for uri, schema in _schemas(files):
        groups.setdefault(schema.remove_metadata(), []).append(uri)
    nanos = [field.name for schema in groups for field in schema if _holds_nanos(field.type)]
    if nanos and not _reads_nanos_as_long(files):
        files = replace(files, spark=_session_for_nanos(files, nanos[0]))
    frames = {schema: files.load("parquet", options, only=uris) for schema, uris in groups.items()}
    fine = {name for schema, frame in frames.items() for name in _finer_than_micros(frame, schema)}
    parts = {groups[schema][0]: _retyped(frame, schema, fine) for schema, frame in frames.items()}
    return _union(parts), len(groups) == 1


def _reads_nanos_as_long(files: Files) -> bool:
    try:
        return files.spark.conf.get(_NANOS_AS_LONG, "false") == "true"
    except PySparkException:  # Serverless hides most settings.
        return False


def _schemas(files: Files) -> Iterator[tuple[str, pa.Schema]]:
    sources: Iterator[tuple[str, str | pa.BufferReader]]
    if all(uri.startswith("file:") and isfile(shown(uri)) for uri in files.uris):
        sources = ((uri, shown(uri)) for uri in files.uris)
    else:
        tail = F.expr(f"substring(content, -least(length(content), {_FOOTER_BYTES}))")
        tails = files.load("binaryFile", {}).select("_metadata.file_path", tail)
        sources = ((uri, pa.BufferReader(bytes(data))) for uri, data in tails.toLocalIterator())
    for uri, source in sources:
        try:
            # INT96 is Spark's own timestamp, which it reads unaided.
            yield uri, pq.ParquetFile(source, coerce_int96_timestamp_unit="us").schema_arrow
        except (pa.ArrowException, OSError):
            raise InputError(
                f"{shown(uri)} is truncated, corrupt or not Parquet. Restore or remove it."
            ) from None


def _is_nanos(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.unit == "ns"


def _holds_nanos(kind: pa.DataType) -> bool:
    return _is_nanos(kind) or any(_holds_nanos(kind.field(n).type) for n in range(kind.num_fields))


def _session_for_nanos(files: Files, name: str) -> SparkSession:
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


def _finer_than_micros(frame: DataFrame, schema: pa.Schema) -> list[str]:
    """The columns that a Spark timestamp would cut. It costs a pass over the nanosecond columns."""
    names = [field.name for field in schema if _is_nanos(field.type)]
    found = frame.agg(*(F.bool_or(column(name) % 1000 != 0) for name in names)).head(1)[0] if names else ()
    return [name for name, is_finer in zip(names, found, strict=True) if is_finer]


def _retyped(frame: DataFrame, schema: pa.Schema, as_text: set[str]) -> DataFrame:
    changed = {}
    for field in schema:
        if pa.types.is_null(field.type):
            # pandas gives a column with no values a type of its own, which must not clash with other files'.
            changed[field.name] = F.lit(None)
        elif pa.types.is_timestamp(field.type) and field.name in as_text:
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
    time, nanos = column(field.name), F.lit(0)
    if _is_nanos(field.type):
        time, nanos = _in_utc(_instant(field)), F.pmod(time, 1000)
    elif frame.schema[field.name].dataType == TimestampType():
        time = _in_utc(time)
    # `date_format` would go by the session's time zone too.
    micros = F.to_json(F.array(time), {"timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS"}).substr(3, 26)
    digits = F.concat(micros, F.lpad(nanos.cast("string"), 3, "0"), F.lit("Z" if field.type.tz else ""))
    return F.when(time.isNotNull(), digits)


def _union(parts: Mapping[str, DataFrame]) -> DataFrame:
    """Numbers widen. Any other clash is refused, since Spark would settle it by turning numbers to text."""
    types: dict[str, list[tuple[DataType, str]]] = {}  # Lists, since Spark 3.5 cannot hash a vector's type.
    for uri, part in parts.items():
        for field in part.schema:
            if field.dataType.typeName() != "void":
                types.setdefault(field.name, []).append((field.dataType, uri))
    for name, seen in types.items():
        families = {_family(kind): f"{kind.simpleString()} in {shown(uri)}" for kind, uri in seen}
        if len(families) > 1:
            raise InputError(f"Column {name!r} is {' but '.join(families.values())}. Save it with one type.")
    fractional = {
        name
        for name, seen in types.items()
        if any(isinstance(kind, DoubleType | FloatType) for kind, _ in seen)
    }
    frames = [_widened(part, uri, fractional) for uri, part in parts.items()]
    union = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
    empty = {name: F.lit(None).cast("string") for name in union.columns if name not in types}
    return union.withColumns(empty) if empty else union


def _family(kind: DataType) -> str:
    return "number" if isinstance(kind, NumericType) else kind.typeName().removesuffix("_ntz")


def _widened(part: DataFrame, uri: str, fractional: set[str]) -> DataFrame:
    for field in part.schema:
        if field.name in fractional and field.dataType == LongType():
            value = column(field.name)
            complaint = (
                f"{MARK}Column {field.name!r} of {shown(uri)} holds whole numbers too long for the "
                "floating point of the other files. Save it with one type."
            )
            too_long = ~value.between(-EXACT_IN_A_DOUBLE, EXACT_IN_A_DOUBLE)
            part = part.withColumn(
                field.name, F.when(too_long, F.raise_error(complaint)).otherwise(value.cast("double"))
            )
    return part
