"""Parquet and ORC, with what Spark refuses: some of Parquet's types, and types that differ by file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os.path import isfile
from typing import Any

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType, TimestampType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.files import CHOOSING_OPTIONS, Files
from sdcor_spark.inputs.parquet.row_groups import RowGroups, in_folders, parquet_pieces, row_groups
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.inputs.parquet.types import only_arrow_reads, spark_type
from sdcor_spark.inputs.union import union_of, zones_differ
from sdcor_spark.spark.conf import setting_of
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.direct.frame import frame_of
from sdcor_spark.spark.failures import SPARK_ERRORS
from sdcor_spark.spark.names import column
from sdcor_spark.spark.shipping import is_connect

_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
_FOOTER_BYTES = 16 << 20


def open_parquet(files: Files, options: Mapping[str, str]) -> Input:
    frame, parts = read_columnar(files, "parquet", options)
    if options.keys() - CHOOSING_OPTIONS:
        return Input(frame, "parquet", only_spark("A reader option may change the values."))
    if zones_differ(frame, parts):
        return Input(frame, "parquet", only_spark("A column of times has a zone in only some files."))
    return Input(frame, "parquet", partial(_pieces, files))


def _pieces(files: Files, frame: DataFrame, where: str | None) -> RowGroups:
    return parquet_pieces(frame, files.keys_among(frame), None if where else files.uris)


def read_columnar(files: Files, format: str, options: Mapping[str, str]) -> tuple[DataFrame, list[DataFrame]]:
    """The table, and its parts if Spark could not merge the files' schemas."""
    # Once set, Spark takes nanosecond timestamps for numbers without complaint, so only footers can tell.
    if format == "orc" or not _reads_nanos_as_long(files):
        with suppress(*SPARK_ERRORS):
            frame = resolved(files.load(format, {"mergeschema": "true", **options}))
            # Spark 4.1 and later name a time of day, but cannot read one.
            if "time(" not in frame.schema.simpleString():
                return frame, []
    alike: dict[tuple[pa.Schema, object], list[str]] = {}
    for uri, kind in _schemas(files, format):
        alike.setdefault(kind, []).append(uri)
    groups = [(schema, uris) for (schema, _), uris in alike.items()]
    nanos = [field.name for schema, _ in groups for field in schema if _holds_nanos(field.type)]
    if nanos and not _reads_nanos_as_long(files):
        files = replace(files, spark=_session_for_nanos(files, nanos[0]))
    frames = [(schema, uris[0], _load(files, format, options, schema, uris)) for schema, uris in groups]
    fine = {name for schema, _, frame in frames for name in _finer_than_micros(frame, schema)}
    parts = {uri: _retyped(frame, schema, fine) for schema, uri, frame in frames}
    return union_of(parts), list(parts.values())


def _load(
    files: Files, format: str, options: Mapping[str, str], stored: pa.Schema, uris: Sequence[str]
) -> DataFrame:
    unreadable = [field for field in stored if only_arrow_reads(field.type)]
    if not unreadable:
        return resolved(files.load(format, options, only=uris))
    own = [field for field in stored if field.name not in files.keys.names]
    schema = StructType([*(StructField(field.name, spark_type(field.type)) for field in own), *files.keys])
    try:
        layout = ParquetSchema.of(files.spark, schema)
        pieces = row_groups(files.spark, layout, in_folders(uris, layout, files.keys.names))
    except NeedsSpark as doubt:
        raise InputError(
            f"Spark cannot read column {unreadable[0].name!r} ({unreadable[0].type}) of {shown(uris[0])}. "
            f"{doubt} Save the column with another type."
        ) from None
    return frame_of(files.spark, *pieces, schema)


def _reads_nanos_as_long(files: Files) -> bool:
    return setting_of(files.spark, _NANOS_AS_LONG) == "true"


def _schemas(files: Files, format: str) -> Iterator[tuple[str, tuple[pa.Schema, object]]]:
    """Each file's columns as far as they need care, and something equal for files that Spark reads alike."""
    sources: Iterator[tuple[str, str | pa.BufferReader]]
    if all(uri.startswith("file:") and isfile(shown(uri)) for uri in files.uris):
        sources = ((uri, shown(uri)) for uri in files.uris)
    else:
        tail = F.expr(f"substring(content, -least(length(content), {_FOOTER_BYTES}))")
        tails = files.load("binaryFile", {}).select("_metadata.file_path", tail)
        sources = ((uri, pa.BufferReader(bytes(data))) for uri, data in tails.toLocalIterator())
    for uri, source in sources:
        try:
            if format == "orc":
                yield uri, (pa.schema([]), pa.orc.ORCFile(source).schema.remove_metadata())
                continue
            # INT96 is Spark's own timestamp. Spark gives it a zone and PyArrow does not.
            file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
            yield (
                uri,
                (file.schema_arrow.remove_metadata(), tuple(leaf.physical_type for leaf in file.schema)),
            )
        except (pa.ArrowException, OSError):
            yield uri, (pa.schema([]), None)  # Spark will say what is wrong with it.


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
