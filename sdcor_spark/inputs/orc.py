"""ORC files' stripes as the direct reader's pieces."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from operator import add, attrgetter
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.orc
from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.data_files import DataFile, counted_files, in_folders
from sdcor_spark.inputs.files import CHOOSING_OPTIONS, Files
from sdcor_spark.inputs.merging import merged_files
from sdcor_spark.inputs.parquet.schema import ParquetSchema, holds_times
from sdcor_spark.inputs.parquet.types import converter, matched
from sdcor_spark.inputs.plans import require_bare_scan
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark, blaming
from sdcor_spark.spark.direct.scheduling import OPENING_BYTES, Schedule
from sdcor_spark.spark.store_settings import HadoopSettings
from sdcor_spark.storage.filesystems import Stores

# PyArrow reads a stripe whole.
_MOST_STRIPE_BYTES = 1 << 30
_BY_PLACE = "orc.force.positional.evolution"


class Stripe(NamedTuple):
    file: int
    number: int
    source: DataFile
    rows: int  # an even share of its file's, since PyArrow does not tell more
    weight: int


def open_orc(files: Files, options: Mapping[str, str]) -> Input:
    frame, _, parts = merged_files(files, "orc", options)
    if options.keys() - CHOOSING_OPTIONS:
        return Input(frame, "orc", only_spark("A reader option may change the values."))
    if parts:
        return Input(frame, "orc", only_spark("The files' types differ."))
    return Input(frame, "orc", partial(_pieces, files, frame))


def _pieces(
    files: Files, scan: DataFrame, frame: DataFrame, where: str | None
) -> tuple[StripeReader, list[Stripe]]:
    require_bare_scan(scan)
    spark, keys = frame.sparkSession, files.keys_among(frame)
    schema = ParquetSchema.of(spark, frame.schema).schema
    # ORC keeps wall-clock times, which Spark reads in its JVM's zone and calendar.
    if any(holds_times(field.type) for field in schema if field.name not in keys):
        raise NeedsSpark("Only Spark reads the dates or times of ORC files.")
    if HadoopSettings(spark).get(_BY_PLACE) == "true":
        raise NeedsSpark(f"PyArrow does not follow the setting {_BY_PLACE}.")
    stores = Stores(map(unquote, files.uris), StoreAccess(spark).locate)
    sources = (
        counted_files(frame, keys) if where else in_folders(files.uris, pa.schema(map(schema.field, keys)))
    )
    reader = StripeReader(schema, stores)
    numbered = list(enumerate(sorted(sources, key=attrgetter("uri"))))
    schedule = Schedule(spark, numbered, [OPENING_BYTES] * len(numbered))
    stripes = []
    for found in chain.from_iterable(schedule.run(partial(_stripes_of_share, reader), add)):
        if isinstance(found, NeedsSpark):
            raise found
        stripes.append(found)
    return reader, sorted(stripes, key=attrgetter("file", "number"))


@dataclass(frozen=True)
class StripeReader:
    schema: pa.Schema
    stores: Stores

    def read(self, stripes: Iterable[Stripe], schema: pa.Schema) -> Iterator[tuple[Stripe, pa.RecordBatch]]:
        for source, own in groupby(stripes, key=attrgetter("source")):
            with blaming(source.uri), self.stores.open(source.uri) as file:
                orc = pyarrow.orc.ORCFile(file)
                names = [name for name in schema.names if name in orc.schema.names]
                for stripe in own:
                    if stripe.number >= orc.nstripes:
                        raise InputError(
                            f"{source.uri} changed during the scan. Scan again when it is whole."
                        )
                    # PyArrow takes a dot in a name for a step into a struct.
                    stored = orc.read_stripe(stripe.number, None if "." in "".join(names) else names or None)
                    arrays = [_values(field, stored, source) for field in schema]
                    yield stripe, pa.RecordBatch.from_arrays(arrays, schema=schema)


def _values(field: pa.Field, stored: pa.RecordBatch, source: DataFile) -> pa.Array:
    if field.name in source.constants:
        return pa.repeat(source.constants[field.name].cast(field.type), len(stored))
    if field.name not in stored.schema.names:
        return pa.nulls(len(stored), field.type)
    values = stored[field.name]
    return converter(values.type, field.type, {}, (field.name,))(values)


def _stripes_of_share(
    reader: StripeReader, partition: int, files: list[tuple[int, DataFile]]
) -> list[Stripe | NeedsSpark]:
    try:
        return [stripe for place, source in files for stripe in _stripes(reader, place, source)]
    except NeedsSpark as reason:
        return [reason]


def _stripes(reader: StripeReader, place: int, source: DataFile) -> list[Stripe]:
    schema = reader.schema
    try:
        with reader.stores.open(source.uri) as file:
            orc = pyarrow.orc.ORCFile(file)
            stored, rows, count, size = orc.schema, orc.nrows, orc.nstripes, file.size()
    except (OSError, pa.ArrowException):  # Spark will name a damaged file.
        raise NeedsSpark.to_reach(source.uri) from None
    # Spark matches the columns of old Hive files, which have no names, by their places.
    if all(name.startswith("_col") for name in stored.names):
        raise NeedsSpark("A file's columns have no names.")
    if source.rows not in (None, rows):
        raise NeedsSpark("The filter keeps only a part of some file.")
    for own, field in zip(matched(stored, schema.names, {}), schema, strict=True):
        if own is not None and field.name not in source.constants:
            converter(own.type, field.type, {}, (field.name,))
    weight = max(size, 8 * rows * len(stored)) // max(count, 1)
    if weight > _MOST_STRIPE_BYTES:
        raise NeedsSpark("A stripe is too large to read whole.")
    shares = (rows * (number + 1) // count - rows * number // count for number in range(count))
    return [
        Stripe(place, number, source, share, weight + OPENING_BYTES) for number, share in enumerate(shares)
    ]
