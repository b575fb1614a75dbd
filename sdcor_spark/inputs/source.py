"""From what the user named to an `Input`."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import FoundInput, Input, InputSource
from sdcor_spark.inputs.catalog import described, is_table, open_table
from sdcor_spark.inputs.changes import FileGuard
from sdcor_spark.inputs.data_files import FileVersion, has_rows
from sdcor_spark.inputs.dataframes import open_frame
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.files import FORMAT_OF_EXTENSION, Files, list_files
from sdcor_spark.inputs.lakes.delta import find_delta
from sdcor_spark.inputs.lakes.iceberg import find_iceberg, is_metadata_file
from sdcor_spark.inputs.lakes.snapshots import unnumbered
from sdcor_spark.inputs.matrices import open_matrix
from sdcor_spark.inputs.orc import open_orc
from sdcor_spark.inputs.parquet.opening import open_parquet
from sdcor_spark.inputs.plans import input_files
from sdcor_spark.inputs.table_formats import (
    STREAM,
    connected,
    needing_connector,
    safe_to_read,
    table_format_at,
)
from sdcor_spark.inputs.text.opening import open_csv, open_json
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.failures import READ_ERRORS, root_cause
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address

_FILE_FORMATS = {*FORMAT_OF_EXTENSION.values(), "xml", "text", "libsvm"}
_LAKES = {"delta": find_delta, "iceberg": find_iceberg}
_PROBE_ERRORS: tuple[type[Exception], ...] = (*READ_ERRORS, InputError)


# The formats that need more than Spark's own reader: (files, options, condition) -> the unfiltered input.
_OPENERS: dict[str, Callable[[Files, Mapping[str, str], str | None], Input]] = {
    "parquet": open_parquet,
    "orc": lambda files, options, _: open_orc(files, options),
    "csv": lambda files, options, _: open_csv(files, options),
    "json": lambda files, options, _: open_json(files, options),
    "mat": lambda files, *_: open_matrix(files, "mat"),
    "npz": lambda files, *_: open_matrix(files, "npz"),
}
# Spark lists each of up to 10,000 folders in a task of its own, which costs far more than the listing.
_LISTING_TASKS = "spark.sql.sources.parallelPartitionDiscovery.parallelism"
_FEWEST_LISTING_TASKS = 16


def read_input(
    spark: SparkSession,
    source: InputSource,
    *,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    where: str | None = None,
) -> Input:
    """Open a file, folder, glob, table, DataFrame or Spark data source, or raise InputError."""
    with _found(spark, source, format, options, where) as found:
        return found.open()


def files_of(
    spark: SparkSession,
    source: InputSource,
    *,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    where: str | None = None,
) -> list[FileVersion] | None:
    """`read_input(...).files()`, without the work of opening the files: a damaged one is listed too."""
    with _found(spark, source, format, options, where) as found:
        return found.files()


@contextmanager
def _found(
    spark: SparkSession,
    source: InputSource,
    format: str | None,
    options: Mapping[str, str] | None,
    where: str | None,
) -> Iterator[FoundInput]:
    if not isinstance(source, str | os.PathLike):
        if format or options:
            raise InputError(
                "A DataFrame has been read already, so it takes no format and no reader options."
            )
        yield FoundInput.of(open_frame(source, where))
        return
    source = os.fspath(source)
    if not source.strip():
        raise InputError("The input is blank. Give a file, a folder, a glob or a table name.")
    # Spark takes option and format names in any letter case, and so do the readers here.
    options = {name.lower(): str(value) for name, value in (options or {}).items()}
    try:
        with _listing_in_few_tasks(spark):
            yield _find(spark, source, format and _usual_name(format), options, where)
    except READ_ERRORS as error:
        raise InputError(f"Cannot read {source}: {root_cause(error)}.") from None


def _listing_in_few_tasks(spark: SparkSession) -> AbstractContextManager[None]:
    cores = 0 if is_connect(spark) else spark.sparkContext.defaultParallelism
    return configured(spark, {_LISTING_TASKS: str(max(2 * cores, _FEWEST_LISTING_TASKS))})


def _usual_name(format: str) -> str:
    """Spark also knows Parquet by its class names, and those must meet the same checks."""
    name = format.lower()
    if name.startswith("org.apache.spark.") and "parquet" in name:
        return "parquet"
    return FORMAT_OF_EXTENSION.get(name, format if "." in format else name)


def _find(
    spark: SparkSession, source: str, format: str | None, options: Mapping[str, str], where: str | None
) -> FoundInput:
    if source.startswith("jdbc:"):
        frame = resolved(spark.read.format("jdbc").options(**{"url": source, **options}).load())
        return FoundInput.of(Input(frame, "jdbc").filtered(where))
    if format and format not in ("table", *_FILE_FORMATS, *_LAKES):
        return _through_connector(spark, format, source, options, where)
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
            if table.provider in _LAKES:
                return _LAKES[table.provider](spark, table, options, where)
            return FoundInput.of(open_table(spark, table, options, where))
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
            return _through_connector(spark, kind, paths[0], options, where)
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
    return _among_files(files, format, options, where, paths)


def _through_connector(
    spark: SparkSession, format: str, source: str, options: Mapping[str, str], where: str | None
) -> FoundInput:
    frame = connected(spark, format, source, options)
    if format == "hudi":
        return FoundInput.of(unnumbered(frame, format, source, "Only Spark reads a Hudi table.", where))
    return FoundInput.of(Input(frame, format, locations=(source,)).filtered(where))


def _among_files(
    files: Files, format: str, options: Mapping[str, str], where: str | None, locations: tuple[str, ...]
) -> FoundInput:
    kept, settled = files.kept_by(where) if where else (files, True)
    if kept.uris:
        files, where = kept, None if settled else where
    else:  # A condition that keeps nothing still needs a file, for the table's columns.
        files, where = files.only(files.uris[-1:]), "false"
    guard = FileGuard(files, format)

    def versions() -> list[FileVersion]:
        return guard.versions({shown(uri): files.key_values(uri) for uri in kept.uris if has_rows(uri)})

    def open() -> Input:
        with guard.explaining():
            if format in _OPENERS:
                opened = _OPENERS[format](files, options, where)
            else:
                with needing_connector(files.spark, format, files.source):
                    opened = Input(resolved(files.load(format, options)), format)
            opened = replace(
                opened,
                partition_keys=files.keys_among(opened.frame),
                locations=locations,
                guard=guard,
                fingerprint=input_files,
                files=versions,
            )
            return opened.filtered(where)

    return FoundInput(open, versions)
