"""One snapshot of a table as an `Input`. Only a connector or a library ever reads the table's log."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, IntegerType, StructField, StructType

from sdcor_spark.columns.schema import Path
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import FoundInput, Input, only_spark
from sdcor_spark.inputs.changes import row_checksum
from sdcor_spark.inputs.data_files import DataFile, FileVersion, counted_versions, plain_values
from sdcor_spark.inputs.parquet.row_groups import ParquetFiles, RowGroups
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.inputs.parquet.types import Identities, Identity
from sdcor_spark.inputs.plans import NOT_BARE, Plan, at_one_snapshot, scan_node
from sdcor_spark.inputs.pruning import Bound, bounds_of, kept_partitions
from sdcor_spark.inputs.table_formats import how_to_connect
from sdcor_spark.redact import logger_for
from sdcor_spark.spark.direct.frame import frame_of
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import root_cause
from sdcor_spark.storage.filesystems import Locate
from sdcor_spark.storage.paths import Address

log = logger_for(__name__)

_LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg"}
_PLACE = "sdcor_place"


class ListedFile(NamedTuple):
    data: DataFile
    size: int
    # What tells it from the same file with other rows deleted.
    stamp: str


@dataclass(frozen=True)
class Snapshot:
    """As the format's library sees it."""

    version: int | None
    location: str
    schema: StructType
    identities: Identities
    keys: list[str]
    # At least the files that have rows within the bounds. It may raise NeedsSpark.
    files: Callable[[Sequence[Bound]], list[ListedFile]]
    locate: Locate


@dataclass(frozen=True)
class Connector:
    """What a format's connector can tell in a library's place. Each may raise NeedsSpark."""

    locate: Callable[[], Locate]
    # From the Java object of the table in Spark's plan.
    identities: Callable[[Any], Identities]
    # Spark counts the rows that a filtered frame has in each file.
    counted_files: Callable[[DataFrame], list[DataFile]]


def with_connector(
    opened: Input, snapshot: Snapshot | None, connector: Connector, where: str | None
) -> Input:
    """`opened` is the connector's bare scan of one snapshot.

    A library lists its files without a Spark job, and knows their deleted rows.
    """
    spark = opened.frame.sparkSession

    @cache
    def listed() -> _Listing | None:
        with suppress(NeedsSpark):
            return _listing(spark, snapshot, where) if snapshot else None
        return None

    def pieces(frame: DataFrame, _: str | None) -> RowGroups:
        parquet = ParquetFiles(spark, connector.locate())
        identities = snapshot.identities if snapshot else _identities_in_plan(opened, connector)
        layout = ParquetSchema.of(spark, frame.schema, identities)
        listing = listed()
        if listing and not listing.unsettled:
            return parquet.row_groups(layout, listing.data_files)
        deleted = {Address.of(file.uri): file.deleted for file in listing.data_files} if listing else {}
        counted = connector.counted_files(frame)
        return parquet.row_groups(
            layout, [file._replace(deleted=deleted.get(Address.of(file.uri))) for file in counted]
        )

    def files() -> list[FileVersion] | None:
        listing = listed()
        return (
            listing.versions
            if listing
            else counted_versions(partial(connector.counted_files, filtered.frame))
        )

    listing = listed() if where else None
    if where and listing and not listing.unsettled:  # Spark has just run it on every partition's values.
        filtered = replace(opened, frame=opened.frame.where(where), where=where)
    else:
        filtered = opened.filtered(where, skips_files=True)
    return replace(filtered, pieces=pieces, files=files)


def under_a_rule(pinned: Input, live: DataFrame, where: str | None) -> Input | None:
    """For a table of which Spark's plan is no bare scan. `live` is the table as the user would read it."""
    plan = Plan(live)
    if plan.is_bare_scan:
        return None
    if Plan(pinned.frame).steps == plan.steps:
        return replace(pinned, pieces=only_spark(NOT_BARE)).filtered(where, skips_files=True)
    # The rule does not know the table when a version is named.
    return unnumbered(live, pinned.format, pinned.locations[0], NOT_BARE, where)


def unnumbered(frame: DataFrame, format: str, location: str, why: str, where: str | None) -> Input:
    """For a table that cannot be read by the number of a version."""
    locations = (location,) if location else ()
    opened = Input(frame, format, only_spark(why), locations=locations, fingerprint=row_checksum)
    opened = opened.filtered(where, skips_files=True)
    return replace(opened, frame=at_one_snapshot(opened.frame))


def with_library(
    spark: SparkSession, format: str, source: str, load: Callable[[], Snapshot], where: str | None
) -> FoundInput:
    """For a session with no connector. Even Spark's reader then gets its rows from PyArrow."""
    advice = how_to_connect(format, source, spark.version)
    if not find_spec(_LIBRARIES[format]):
        raise InputError(f'{advice} Or, with no jars: pip install "sdcor-spark[{format}]".')
    with _refusing(advice):
        snapshot = load()
        listing = _listing(spark, snapshot, where)

    def open() -> Input:
        parquet = ParquetFiles(spark, snapshot.locate)
        with _refusing(advice):
            groups = parquet.row_groups(_only_layout(spark, snapshot, snapshot.schema), listing.data_files)
        opened = Input(
            frame_of(spark, *groups, snapshot.schema),
            format,
            partial(_library_pieces, snapshot, parquet, listing.data_files, groups),
            partition_keys=snapshot.keys,
            locations=(snapshot.location,),
            version=snapshot.version,
            files=lambda: listing.versions,
        )
        return opened.filtered(listing.unsettled)

    return FoundInput(open, lambda: listing.versions)


@contextmanager
def _refusing(advice: str) -> Iterator[None]:
    try:
        yield
    except NeedsSpark as reason:
        raise InputError(f"{reason} {advice}") from None


def beside_connector(format: str, load: Callable[[], Snapshot]) -> Snapshot | None:
    """The library's view too, where it reaches the table as Spark does."""
    if not find_spec(_LIBRARIES[format]):
        return None
    try:
        return load()
    except (NeedsSpark, InputError) as refusal:
        log.debug(f"Only the connector lists the table's files. {refusal}")
        return None


@contextmanager
def using_library(format: str) -> Iterator[None]:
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


def _identities_in_plan(opened: Input, connector: Connector) -> Identities:
    if (node := scan_node(opened.frame)) is not None:
        from py4j.protocol import Py4JError

        with suppress(Py4JError):  # A vendor's connector has other classes.
            return connector.identities(node)
    raise NeedsSpark(
        f"This session does not show how the files name the table's columns, and {_LIBRARIES[opened.format]} "
        "is not installed or cannot read the table."
    )


def _only_layout(spark: SparkSession, snapshot: Snapshot, schema: StructType) -> ParquetSchema:
    return replace(ParquetSchema.of(spark, schema, snapshot.identities), is_only_reader=True)


class _Listing(NamedTuple):
    """The files that may have rows that a condition keeps."""

    files: list[ListedFile]
    # The condition, unless it keeps all their rows.
    unsettled: str | None

    @property
    def data_files(self) -> list[DataFile]:
        return [file.data for file in self.files]

    @property
    def versions(self) -> list[FileVersion]:
        return [
            FileVersion(data.uri, size, stamp, plain_values(data.constants))
            for data, size, stamp in self.files
        ]


def _listing(spark: SparkSession, snapshot: Snapshot, where: str | None) -> _Listing:
    if not where:
        return _Listing(snapshot.files([]), None)
    files = snapshot.files(bounds_of(spark, snapshot.schema, where))
    constants = [file.data.constants for file in files]
    keys = [
        field
        for field in snapshot.schema
        if field.dataType != BinaryType() and files and all(field.name in own for own in constants)
    ]
    texts = [tuple(own[key.name].cast(pa.string()).as_py() for key in keys) for own in constants]
    partitions = list(dict.fromkeys(texts))
    named = [{key.name: text for key, text in zip(keys, each, strict=True)} for each in partitions]
    places, settled = kept_partitions(spark, StructType(keys), named, where)
    kept = {partitions[place] for place in places}
    return _Listing(
        [file for file, own in zip(files, texts, strict=True) if own in kept], None if settled else where
    )


def _library_pieces(
    snapshot: Snapshot,
    parquet: ParquetFiles,
    files: list[DataFile],
    groups: RowGroups,
    frame: DataFrame,
    where: str | None,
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
    narrow = parquet.row_groups(_only_layout(spark, snapshot, schema), placed)
    try:
        counts = frame_of(spark, *narrow, schema).where(where).groupBy(_PLACE).count().collect()
    except AnalysisException:
        raise NeedsSpark("Spark does not say which files the rows come from.") from None
    return parquet.row_groups(groups[0].layout, [files[place]._replace(rows=rows) for place, rows in counts])
