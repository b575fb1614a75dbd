"""Parquet or ORC files as one frame, even with types that Spark refuses or that differ by file."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.orc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.parquet.footers import FileFormat, Footer, as_parquet
from sdcor_spark.inputs.parquet.nanoseconds import (
    finer_than_micros,
    holds_nanos,
    reads_nanos_as_long,
    retyped,
    session_for_nanos,
)
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles
from sdcor_spark.inputs.parquet.types import only_arrow_reads, spark_type
from sdcor_spark.inputs.plans import require_bare_scan
from sdcor_spark.inputs.union import union_of
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.frame import frame_of
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS

_FOOTER_BYTES = 16 << 20
_PLAIN_TYPES = {pa.bool_(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.string(), pa.date32()}
_PLAIN_TYPES.add(pa.timestamp("us", "UTC"))
# Spark notes a file's schema in it, and goes by that note.
_SCHEMA_NOTE, _NOTED_TYPES = b"org.apache.spark.sql.parquet.row.metadata", {pa.timestamp("us")}


class Merged(NamedTuple):
    frame: DataFrame
    # Spark's own reads of the files, before any change of ours.
    scans: list[DataFrame]
    # The frames that were joined, if Spark could not merge the files' schemas.
    parts: list[DataFrame]


def one_of_each_format(footers: Mapping[str, Footer], uris: Sequence[str]) -> list[str]:
    firsts: dict[FileFormat, str] = {}
    for uri in uris:
        if uri in footers:
            firsts.setdefault(footers[uri].format, uri)
    return list(firsts.values())


def merged_files(
    files: Files,
    format: str,
    options: Mapping[str, str],
    footers: Mapping[str, Footer] | None = None,
) -> Merged:
    # Once set, Spark takes nanosecond timestamps for numbers without complaint, so only footers can tell.
    if format == "orc" or not reads_nanos_as_long(files):
        with suppress(*SPARK_ERRORS):
            frame = _merged_by_spark(files, format, options, footers or {})
            # Spark 4.1 and later name a time of day, but cannot read one.
            if "time(" not in frame.schema.simpleString():
                return Merged(frame, [frame], [])
    alike: dict[tuple[pa.Schema, object], list[str]] = {}
    for uri, kind in _schemas(files, format, footers or {}):
        alike.setdefault(kind, []).append(uri)
    groups = [(schema, uris) for (schema, _), uris in alike.items()]
    nanos = [field.name for schema, _ in groups for field in schema if holds_nanos(field.type)]
    if nanos and not reads_nanos_as_long(files):
        files = replace(files, spark=session_for_nanos(files, nanos[0]))
    loaded = [(schema, uris[0], *_load(files, format, options, schema, uris)) for schema, uris in groups]
    fine = {name for schema, _, frame, _ in loaded for name in finer_than_micros(frame, schema)}
    parts = {uri: retyped(frame, schema, fine) for schema, uri, frame, _ in loaded}
    return Merged(union_of(parts), [scan for *_, scan in loaded], list(parts.values()))


def _merged_by_spark(
    files: Files, format: str, options: Mapping[str, str], footers: Mapping[str, Footer]
) -> DataFrame:
    """Spark would read every footer again, where one file of each format tells as much."""
    options = {"mergeschema": "true", **options}
    telling = one_of_each_format(footers, files.uris) or files.uris
    if len(telling) == 1 and footers and (plain := _plain_schema(footers[telling[0]].format, files.keys)):
        return resolved(files.load(format, options, plain))
    frame = resolved(files.load(format, options, only=telling))
    return frame if len(telling) == len(files.uris) else files.load(format, options, frame.schema)


def _plain_schema(format: FileFormat, keys: StructType) -> StructType | None:
    """What Spark would find, where no setting of its own matters. To ask it takes a job."""
    names = [name.lower() for name in (*format.columns.names, *keys.names)]
    kinds, note = set(format.columns.types), dict(format.sparks_notes).get(_SCHEMA_NOTE)
    if len(set(names)) < len(names) or not kinds <= (_PLAIN_TYPES | _NOTED_TYPES if note else _PLAIN_TYPES):
        return None
    if not note:
        return StructType([StructField(field.name, spark_type(field.type)) for field in format.columns])
    with suppress(ValueError, KeyError, TypeError):
        return StructType.fromJson(json.loads(note))
    return None


def _load(
    files: Files, format: str, options: Mapping[str, str], stored: pa.Schema, uris: Sequence[str]
) -> tuple[DataFrame, DataFrame]:
    """The files' rows, and Spark's own read of them."""
    unreadable = [field for field in stored if only_arrow_reads(field.type)]
    if not unreadable:
        frame = resolved(files.load(format, options, only=uris))
        return frame, frame
    own = [field for field in stored if field.name not in files.keys.names]
    schema = StructType([*(StructField(field.name, spark_type(field.type)) for field in own), *files.keys])
    scan = files.load(format, options, schema, only=uris)
    try:
        require_bare_scan(scan)
        parquet = ParquetFiles(files.spark, StoreAccess(files.spark).locate)
        pieces = parquet.of_frame(scan, files.keys.names, uris)
    except NeedsSpark as reason:
        raise InputError(
            f"Spark cannot read column {unreadable[0].name!r} ({unreadable[0].type}) of {shown(uris[0])}. "
            f"{reason} Save the column with another type."
        ) from None
    return frame_of(files.spark, *pieces, scan.schema), scan


def _schemas(
    files: Files, format: str, footers: Mapping[str, Footer]
) -> Iterator[tuple[str, tuple[pa.Schema, object]]]:
    """Each file's columns as far as they need care, and something equal for files that Spark reads alike."""
    if footers:
        formats = ((uri, footers[uri].format) for uri in files.uris if uri in footers)
        yield from ((uri, (each.columns, each.parquet_schema)) for uri, each in formats)
        return
    for uri, source in _tails(files):
        try:
            with source:
                if format == "orc":
                    yield uri, (pa.schema([]), pa.orc.ORCFile(source).schema.remove_metadata())
                else:
                    stored = FileFormat.of(as_parquet(source, 1))
                    yield uri, (stored.columns, stored.parquet_schema)
        except (pa.ArrowException, OSError, NeedsSpark):
            yield uri, (pa.schema([]), None)  # Spark will say what is wrong with it.


def _tails(files: Files) -> Iterator[tuple[str, pa.NativeFile]]:
    """Each file, or its end. Spark must read a file whole to give that."""
    if all(map(_is_on_this_disk, files.uris)):
        return ((uri, pa.OSFile(shown(uri))) for uri in files.uris)
    tail = F.expr(f"substring(content, -least(length(content), {_FOOTER_BYTES}))")
    tails = files.load("binaryFile", {}).select("_metadata.file_path", tail)
    return ((uri, pa.BufferReader(bytes(data))) for uri, data in tails.toLocalIterator())


def _is_on_this_disk(uri: str) -> bool:
    return uri.startswith("file:") and os.access(shown(uri), os.R_OK)
