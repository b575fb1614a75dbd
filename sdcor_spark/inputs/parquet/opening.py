"""Loose Parquet files as an input."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField, StructType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.data_files import DataFile, has_rows
from sdcor_spark.inputs.files import CHOOSING_OPTIONS, Files
from sdcor_spark.inputs.merging import merged_files, one_of_each_format
from sdcor_spark.inputs.parquet.footers import Footer
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles, RowGroups
from sdcor_spark.inputs.parquet.skipping import bounds_on, may_hold
from sdcor_spark.inputs.parquet.types import only_arrow_reads, spark_type
from sdcor_spark.inputs.plans import Plan, require_bare_scan
from sdcor_spark.inputs.pruning import Bound, names_in
from sdcor_spark.inputs.union import zones_differ
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS


def open_parquet(files: Files, options: Mapping[str, str], where: str | None) -> Input:
    if options.keys() - CHOOSING_OPTIONS:
        frame = merged_files(files, "parquet", options).frame
        return Input(frame, "parquet", only_spark("A reader option may change the values."))
    parquet = ParquetFiles(files.spark, StoreAccess(files.spark).locate)
    footers = _footers(files, parquet, where)
    bounds = _bounds(files, footers, where)
    kept = _within(files, footers, bounds)
    merged = merged_files(kept, "parquet", options, footers)
    # Times that turn out finer than a microsecond are text, and compare as text.
    as_text = {field.name for field in merged.frame.schema if field.dataType == StringType()}
    if any(bound.column in as_text and not isinstance(bound.value, str) for bound in bounds):
        kept, merged = files, merged_files(files, "parquet", options, footers)
    if zones_differ(merged.frame, merged.parts):
        why = only_spark("A column of times has a zone in only some files.")
        return Input(merged.frame, "parquet", why, is_converted=True)

    def pieces(frame: DataFrame, where: str | None) -> RowGroups:
        for scan in merged.scans:
            require_bare_scan(scan)
        return parquet.of_frame(frame, kept.keys_among(frame), None if where else kept.uris)

    return Input(merged.frame, "parquet", pieces, is_converted=bool(merged.parts))


def _footers(files: Files, parquet: ParquetFiles, where: str | None) -> dict[str, Footer]:
    """By URI. With none, Spark reads them itself, and says what is wrong with any."""
    uris = [uri for uri in files.uris if has_rows(uri)]
    try:
        footers = parquet.footers([DataFile(unquote(uri), {}) for uri in uris], names_in(where or ""))
    except (NeedsSpark, InputError):
        return {}
    return dict(zip(uris, footers, strict=True))


def _bounds(files: Files, footers: Mapping[str, Footer], where: str | None) -> list[Bound]:
    """A rule may show other values than the files hold, so their statistics serve only a bare scan."""
    if not where or len(footers) < 2:
        return []
    first = next(iter(footers))
    own = [field for field in footers[first].format.columns if not only_arrow_reads(field.type)]
    columns = StructType([StructField(field.name, spark_type(field.type)) for field in own])
    with suppress(*SPARK_ERRORS):
        if Plan(files.load("parquet", {}, columns, only=[first])).is_bare_scan:
            return bounds_on(
                files.spark, {footer.format for footer in footers.values()}, files.keys.names, where
            )
    return []


def _within(files: Files, footers: Mapping[str, Footer], bounds: Sequence[Bound]) -> Files:
    """The files that may have rows within the bounds, and one of each format, so that no column is lost."""
    if not bounds:
        return files
    kept = {uri for uri, footer in footers.items() if all(may_hold(footer, bound) for bound in bounds)}
    kept.update(one_of_each_format(footers, files.uris))
    return files.only([uri for uri in files.uris if uri in kept])
