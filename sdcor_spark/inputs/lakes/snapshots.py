"""One snapshot of a table as an `Input`. Only a connector or a library ever reads the table's log."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, IntegerType, StructField, StructType

from sdcor_spark.columns.schema import Path
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.parquet.row_groups import RowGroups, row_groups
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.inputs.parquet.types import Identities, Identity
from sdcor_spark.inputs.plans import at_one_snapshot
from sdcor_spark.inputs.pruning import Bound, bounds_of, kept_partitions
from sdcor_spark.inputs.table_formats import how_to_connect
from sdcor_spark.redact import logger_for
from sdcor_spark.spark.direct.files import NeedsSpark, may_have_own_endpoint
from sdcor_spark.spark.direct.frame import frame_of
from sdcor_spark.spark.failures import root_cause
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.storage.filesystems import S3_SCHEMES
from sdcor_spark.storage.paths import Address

log = logger_for(__name__)

_LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg"}
_PLACE = "sdcor_place"


@dataclass(frozen=True)
class Snapshot:
    """As the format's library sees it."""

    version: int | None
    location: str
    schema: StructType
    identities: Identities
    keys: list[str]
    # At least the files that have rows within the bounds. It may raise NeedsSpark.
    files: Callable[[Sequence[Bound]], list[DataFile]]


def with_connector(
    opened: Input,
    snapshot: Snapshot | None,
    mapping: Callable[[Any], Identities],
    kept: Callable[[DataFrame], list[DataFile]],
) -> Input:
    """`opened` is the connector's reading of one snapshot.

    A library lists its files without a Spark job, and knows their deleted rows. Failing that, `kept` has the
    connector count each file's rows, and `mapping` takes the columns' identities from Spark's plan.
    """

    def pieces(frame: DataFrame, where: str | None) -> RowGroups:
        spark = frame.sparkSession
        identities = snapshot.identities if snapshot else _from_plan(opened, mapping)
        layout = ParquetSchema.of(spark, frame.schema, identities)
        files = None
        if snapshot:
            with suppress(NeedsSpark):
                listed, unsettled = _pruned(spark, snapshot, where)
                files = None if unsettled else listed
        return row_groups(spark, layout, kept(frame) if files is None else files)

    return replace(opened, pieces=pieces)


def unnumbered(frame: DataFrame, format: str, location: str, why: str, where: str | None) -> Input:
    """For a table whose versions cannot be told."""
    if is_connect(frame.sparkSession):
        log.warning(f"{why} Each pass may see another snapshot of the table.")
    opened = Input(frame, format, only_spark(why), locations=(location,) if location else ()).filtered(where)
    return replace(opened, frame=at_one_snapshot(opened.frame))


def with_library(
    spark: SparkSession, format: str, source: str, load: Callable[[], Snapshot], where: str | None
) -> Input:
    """For a session with no connector. Even Spark's reader then gets its rows from PyArrow."""
    advice = how_to_connect(format, source, spark.version)
    if not find_spec(_LIBRARIES[format]):
        raise InputError(f'{advice} Or, with no jars: pip install "sdcor-spark[{format}]".')
    try:
        snapshot = load()
        files, unsettled = _pruned(spark, snapshot, where)
        groups = row_groups(spark, _only_layout(spark, snapshot, snapshot.schema), files)
    except NeedsSpark as doubt:
        raise InputError(f"{doubt} {advice}") from None
    opened = Input(
        frame_of(spark, *groups, snapshot.schema),
        format,
        partial(_library_pieces, snapshot, files, groups),
        partition_keys=snapshot.keys,
        locations=(snapshot.location,),
        version=snapshot.version,
    )
    return opened.filtered(unsettled)


def beside_connector(
    spark: SparkSession, format: str, location: str, load: Callable[[], Snapshot]
) -> Snapshot | None:
    """The library's view too, where it reaches the table as Spark does."""
    if not find_spec(_LIBRARIES[format]) or Address.of(location).scheme not in ("", "file", *S3_SCHEMES):
        return None
    try:
        return load()
    except (NeedsSpark, InputError) as refusal:
        log.debug(f"Only the connector lists the table's files. {refusal}")
        return None


@contextmanager
def using_library(spark: SparkSession, format: str, location: str) -> Iterator[None]:
    if may_have_own_endpoint(spark, location):
        raise NeedsSpark(f"Spark may reach the bucket in a way that {_LIBRARIES[format]} does not know.")
    try:
        yield
    except (NeedsSpark, InputError):
        raise
    except Exception as error:  # Neither library has a base class for its errors.
        raise NeedsSpark(f"{_LIBRARIES[format]} cannot read the table ({root_cause(error)}).") from None


def identities_in(kind: Any, identify: Callable[[dict], Identity], path: Path = ()) -> dict[Path, Identity]:
    """Of every field in a type, given as the JSON in which both formats write their schemas."""
    found: dict[Path, Identity] = {}
    if isinstance(kind, dict):
        for field in kind.get("fields", ()):
            found[*path, field["name"]] = identify(field)
            found |= identities_in(field["type"], identify, (*path, field["name"]))
        for step in ("element", "key", "value"):
            found |= identities_in(kind.get(step) or kind.get(f"{step}Type"), identify, (*path, step))
    return found


def instant(spark: SparkSession, text: str) -> datetime:
    """A reader option's time, as Spark understands it in the session's time zone."""
    micros = spark.range(0, 1, 1, 1).select(F.unix_micros(F.try_to_timestamp(F.lit(text)))).collect()[0][0]
    if micros is None:
        raise InputError(f"timestampAsOf is {text!r}, which is not a time. Write it as 2026-03-01 18:00:00.")
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)


def only_choice(options: Mapping[str, str], names: Sequence[str]) -> tuple[str, str]:
    """The one of these options that chooses a snapshot, and its value. Both are blank if there is none."""
    given = [(name, options[name]) for name in names if name in options]
    if len(given) > 1:
        raise InputError(f"The options {given[0][0]} and {given[1][0]} both choose a snapshot. Give one.")
    return given[0] if given else ("", "")


def _from_plan(opened: Input, mapping: Callable[[Any], Identities]) -> Identities:
    if not is_connect(opened.frame.sparkSession):
        from py4j.protocol import Py4JError

        with suppress(Py4JError):  # A vendor's connector has other classes.
            return mapping(opened.frame._jdf.queryExecution().analyzed().collectLeaves().apply(0))
    raise NeedsSpark(
        f"This session does not show how the files name the table's columns, and {_LIBRARIES[opened.format]} "
        "is not installed or cannot read the table."
    )


def _only_layout(spark: SparkSession, snapshot: Snapshot, schema: StructType) -> ParquetSchema:
    return replace(ParquetSchema.of(spark, schema, snapshot.identities), is_only_reader=True)


def _pruned(spark: SparkSession, snapshot: Snapshot, where: str | None) -> tuple[list[DataFile], str | None]:
    """The files that may have rows that `where` keeps, and `where` itself unless it keeps all their rows."""
    if not where:
        return snapshot.files([]), None
    files = snapshot.files(bounds_of(spark, snapshot.schema, where))
    keys = [
        field
        for field in snapshot.schema
        if field.dataType != BinaryType() and files and all(field.name in file.constants for file in files)
    ]
    texts = [tuple(file.constants[key.name].cast(pa.string()).as_py() for key in keys) for file in files]
    partitions = list(dict.fromkeys(texts))
    named = [{key.name: text for key, text in zip(keys, each, strict=True)} for each in partitions]
    places, settled = kept_partitions(spark, StructType(keys), named, where)
    kept = {partitions[place] for place in places}
    return [file for file, own in zip(files, texts, strict=True) if own in kept], None if settled else where


def _library_pieces(
    snapshot: Snapshot, files: list[DataFile], groups: RowGroups, frame: DataFrame, where: str | None
) -> RowGroups:
    """Spark counts the rows that a condition keeps of each file, from the columns that it names."""
    if not where:
        return groups
    spark = frame.sparkSession
    named = [field for field in snapshot.schema if field.name.lower() in where.lower() or "*" in where]
    schema = StructType([*named, StructField(_PLACE, IntegerType())])
    placed = [
        file._replace(constants={**file.constants, _PLACE: pa.scalar(place)})
        for place, file in enumerate(files)
    ]
    narrow = row_groups(spark, _only_layout(spark, snapshot, schema), placed)
    try:
        counts = frame_of(spark, *narrow, schema).where(where).groupBy(_PLACE).count().collect()
    except AnalysisException:
        raise NeedsSpark("Spark does not say which files the rows come from.") from None
    return row_groups(spark, groups[0].layout, [files[place]._replace(rows=rows) for place, rows in counts])
