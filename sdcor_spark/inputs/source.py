"""From what the user named to an `Input`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, InputSource
from sdcor_spark.inputs.catalog import described, is_table, open_frame, open_table
from sdcor_spark.inputs.changes import FileGuard
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.inputs.files import FORMAT_OF_EXTENSION, Files, list_files
from sdcor_spark.inputs.lakes.delta import open_delta
from sdcor_spark.inputs.lakes.iceberg import is_metadata_file, open_iceberg
from sdcor_spark.inputs.matrices import open_matrix
from sdcor_spark.inputs.orc import open_orc
from sdcor_spark.inputs.parquet.opening import open_parquet
from sdcor_spark.inputs.table_formats import (
    STREAM,
    connected,
    needing_connector,
    safe_to_read,
    table_format_at,
)
from sdcor_spark.inputs.text.opening import open_csv, open_json
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address

_FILE_FORMATS = {*FORMAT_OF_EXTENSION.values(), "xml", "text", "libsvm"}
_LAKES = {"delta": open_delta, "iceberg": open_iceberg}
_READ_ERRORS: tuple[type[Exception], ...] = (*SPARK_ERRORS, OSError)
_PROBE_ERRORS: tuple[type[Exception], ...] = (*_READ_ERRORS, InputError)


# The formats that need more than Spark's own reader.
_OPENERS: dict[str, Callable[[Files, Mapping[str, str]], Input]] = {
    "parquet": open_parquet,
    "orc": open_orc,
    "csv": open_csv,
    "json": open_json,
    "mat": lambda files, _: open_matrix(files, "mat"),
    "npz": lambda files, _: open_matrix(files, "npz"),
}


def read_input(
    spark: SparkSession,
    source: InputSource,
    *,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    where: str | None = None,
) -> Input:
    """Open a file, folder, glob, table, DataFrame or Spark data source, or raise InputError."""
    if not isinstance(source, str | os.PathLike):
        if format or options:
            raise InputError(
                "A DataFrame has been read already, so it takes no format and no reader options."
            )
        return open_frame(source, where)
    if not (source := os.fspath(source)).strip():
        raise InputError("The input is blank. Give a file, a folder, a glob or a table name.")
    # Spark takes option and format names in any letter case, and so do the readers here.
    options = {name.lower(): str(value) for name, value in (options or {}).items()}
    try:
        return _open(spark, source, format and _usual_name(format), options, where)
    except _READ_ERRORS as error:
        raise InputError(f"Cannot read {source}: {root_cause(error)}.") from None


def _usual_name(format: str) -> str:
    """Spark also knows Parquet by its class names, and those must meet the same checks."""
    name = format.lower()
    if name.startswith("org.apache.spark.") and "parquet" in name:
        return "parquet"
    return FORMAT_OF_EXTENSION.get(name, format if "." in format else name)


def _open(
    spark: SparkSession, source: str, format: str | None, options: Mapping[str, str], where: str | None
) -> Input:
    if source.startswith("jdbc:"):
        frame = resolved(spark.read.format("jdbc").options(**{"url": source, **options}).load())
        return Input(frame, "jdbc").filtered(where)
    if format and format not in ("table", *_FILE_FORMATS, *_LAKES):
        return Input(connected(spark, format, source, options), format, locations=(source,)).filtered(where)
    try:
        paths = () if format == "table" else tuple(storage_for(spark, source).glob(source))
    except _PROBE_ERRORS:
        # A workspace may close its file systems to all but the catalog and the connectors.
        if format not in _LAKES and not is_table(spark, source):
            raise
        paths = ()
    if not paths:
        if is_table(spark, source):
            table = described(spark, source)
            return _LAKES.get(table.provider, open_table)(spark, table, options, where)
        if (format in _LAKES and Address.of(source).scheme) or (format == "iceberg" and "/" not in source):
            return _LAKES[format](spark, source, options, where)
        raise InputError(f"No file, folder or table matches {source}. Check the name.")
    storage = storage_for(spark, source)
    if len(paths) == 1:
        kind = table_format_at(storage, paths[0]) if storage.is_dir(paths[0]) else None
        kind = "iceberg" if is_metadata_file(paths[0]) and format != "json" else kind
        if kind in _LAKES:
            return _LAKES[kind](spark, paths[0], options, where)
        if kind and kind != STREAM:
            return Input(connected(spark, kind, paths[0], options), kind, locations=paths).filtered(where)
    if format in _LAKES:
        raise InputError(f"{source} is not a table's folder, so it cannot be read as {format}.")
    files = list_files(spark, storage, source, options, where)
    files = safe_to_read(storage, files, files.listed or paths)
    if not files.uris:
        raise InputError(f"{files.source} holds no data. Spark skips names that start with _ or a dot.")
    format = format or files.format()
    files = files.of_format(format)
    if len(files.uris) == 1 and not storage.is_dir(paths[0]) and not storage.read_bytes(paths[0], 1):
        raise InputError(f"{files.source} is empty (0 bytes). Export it again.")
    return replace(_open_files(files, format, options, where), locations=paths)


def _open_files(files: Files, format: str, options: Mapping[str, str], where: str | None) -> Input:
    if where:
        kept, settled = files.kept_by(where)
        # A condition that keeps nothing still needs a file, for the table's columns.
        files, where = (
            (kept, None if settled else where) if kept.uris else (files.only(files.uris[-1:]), "false")
        )
    guard = FileGuard(files, format)
    with guard.explaining():
        if format in _OPENERS:
            opened = _OPENERS[format](files, options)
        else:
            with needing_connector(files.spark, format, files.source):
                opened = Input(resolved(files.load(format, options)), format)
        return replace(opened, partition_keys=files.keys_among(opened.frame), guard=guard).filtered(where)
