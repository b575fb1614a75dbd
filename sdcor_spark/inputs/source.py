"""From what the user named to a DataFrame."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.catalog import is_table, table_locations
from sdcor_spark.inputs.columnar import read_columnar
from sdcor_spark.inputs.failures import (
    SPARK_ERRORS,
    explain_read_errors,
    first_line,
    full_text,
    resolved,
    suspect,
)
from sdcor_spark.inputs.files import FORMAT_OF_EXTENSION, list_files
from sdcor_spark.inputs.matrices import LABEL, read_matrix
from sdcor_spark.inputs.table_formats import missing_connector, refuse_files_of_tables, table_format_at
from sdcor_spark.inputs.text.csv_files import read_csv
from sdcor_spark.inputs.text.json_files import read_json
from sdcor_spark.redact import redact
from sdcor_spark.spark.storage import storage_for

_FILE_FORMATS = {*FORMAT_OF_EXTENSION.values(), "xml", "text", "libsvm"}
_READ_ERRORS: tuple[type[Exception], ...] = (*SPARK_ERRORS, OSError)
_TRIED_ROWS = 100
_BAD_VALUE = re.compile(r"CAST_INVALID_INPUT|CANNOT_PARSE|DIVIDE_BY_ZERO")


@dataclass(frozen=True)
class Input:
    frame: DataFrame
    format: str
    # Ordinary Parquet files that `frame` at most filters, so that a faster reader may stand in for Spark's.
    plain_parquet: bool = False
    # The paths or URIs that hold the input.
    locations: tuple[str, ...] = ()
    # The label column, where the format itself names one.
    label: str | None = None
    # Where opening has already counted them.
    rows: int | None = None


def read_input(
    spark: SparkSession,
    source: str,
    *,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    where: str | None = None,
) -> Input:
    """Open a file, folder, glob, catalog table or Spark data source, or raise InputError."""
    if not source.strip():
        raise InputError("The input is blank. Give a file, a folder, a glob or a table name.")
    # Spark takes option and format names in any letter case, and so do the readers here.
    options = {name.lower(): str(value) for name, value in (options or {}).items()}
    if format:
        format = _usual_name(format)
    try:
        with explain_read_errors():
            opened = _open(spark, source, format, options, where)
    except _READ_ERRORS as error:
        raise InputError(f"Cannot read {redact(source)}: {first_line(error)}.") from None
    if not where:
        return opened
    return replace(opened, frame=_filtered(opened.frame, where), rows=None)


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
        return Input(resolved(spark.read.format("jdbc").options(**{"url": source, **options}).load()), "jdbc")
    if format and format not in ("table", *_FILE_FORMATS):
        return Input(_load(spark, format, source, options), format, locations=(source,))
    paths = [] if format == "table" else storage_for(spark, source).glob(source)
    if paths:
        return _open_files(spark, source, tuple(paths), format, options, where)
    if is_table(spark, source):
        frame = spark.read.options(**options).table(source)
        return Input(frame, "table", locations=table_locations(spark, source, frame))
    raise InputError(f"No file, folder or table matches {redact(source)}. Check the name.")


def _open_files(
    spark: SparkSession,
    source: str,
    paths: tuple[str, ...],
    format: str | None,
    options: Mapping[str, str],
    where: str | None,
) -> Input:
    storage = storage_for(spark, source)
    if len(paths) == 1 and storage.is_dir(paths[0]) and (table := table_format_at(storage, paths[0])):
        return Input(_load(spark, table, paths[0], options), table, locations=paths)
    files = list_files(spark, storage, source, options)
    refuse_files_of_tables(storage, files.source, paths, files.uris)
    if not files.uris:
        raise InputError(f"{files.source} holds no data. Spark skips names that start with _ or a dot.")
    format = format or files.format()
    files = files.of_format(format)
    if len(files.uris) == 1 and not storage.is_dir(paths[0]) and not storage.read_bytes(paths[0], 1):
        raise InputError(f"{files.source} is empty (0 bytes). Export it again.")
    suspect(files.uris, partial(files.read_through, format))
    if format in ("parquet", "orc"):
        frame, unchanged = read_columnar(files, format, options)
        return Input(frame, format, format == "parquet" and unchanged and not options, paths)
    if format in ("mat", "npz"):
        frame = read_matrix(storage, files, format)
        return Input(frame, format, locations=paths, label=LABEL if LABEL in frame.columns else None)
    if format == "csv":
        frame, rows = read_csv(files, options, where)
        return Input(frame, format, locations=paths, rows=rows)
    if format == "json":
        return Input(read_json(files, options), format, locations=paths)
    return Input(_load(spark, format, files.pattern, files.spark_options(options)), format, locations=paths)


def _load(spark: SparkSession, format: str, source: str, options: Mapping[str, str]) -> DataFrame:
    try:
        return resolved(spark.read.format(format).options(**options).load(source))
    except SPARK_ERRORS as error:
        if re.search(r"Failed to find (the )?data source", full_text(error)):
            raise missing_connector(format, redact(source), spark.version) from None
        raise


def _filtered(frame: DataFrame, where: str) -> DataFrame:
    try:
        # In ANSI mode, comparing text with a number fails only once there are rows.
        frame.limit(_TRIED_ROWS).where(where).count()
    except SPARK_ERRORS as error:
        if isinstance(error, AnalysisException | ParseException) or _BAD_VALUE.search(str(error)):
            raise InputError(f"--where {where!r} does not fit this input: {first_line(error)}.") from None
        # Anything else is the fault of a file, which the condition may well leave out.
    return frame.where(where)
