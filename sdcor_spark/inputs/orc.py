"""ORC files' stripes as the direct reader's pieces."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from operator import add, attrgetter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.orc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input, only_spark
from sdcor_spark.inputs.data_files import DataFile, kept_files
from sdcor_spark.inputs.files import CHOOSING_OPTIONS, Files
from sdcor_spark.inputs.parquet.footers import OPENING_BYTES
from sdcor_spark.inputs.parquet.opening import read_columnar
from sdcor_spark.inputs.parquet.row_groups import in_folders
from sdcor_spark.inputs.parquet.schema import ParquetSchema, holds_times
from sdcor_spark.inputs.parquet.types import converter, matched
from sdcor_spark.spark.direct.files import NeedsSpark, blaming, may_have_own_endpoint, open_file
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.names import column
from sdcor_spark.storage.paths import Address

# PyArrow reads a stripe whole.
_MOST_STRIPE_BYTES = 1 << 30
_PRIME = 1_000_003


class Stripe(NamedTuple):
    file: int
    number: int
    source: DataFile
    rows: int  # an even share of its file's, since PyArrow does not tell more
    weight: int


def open_orc(files: Files, options: Mapping[str, str]) -> Input:
    frame, parts = read_columnar(files, "orc", options)
    if options.keys() - CHOOSING_OPTIONS:
        return Input(frame, "orc", only_spark("A reader option may change the values."))
    if parts:
        return Input(frame, "orc", only_spark("The files' types differ."))
    return Input(frame, "orc", partial(_pieces, files))


def _pieces(files: Files, frame: DataFrame, where: str | None) -> tuple[StripeReader, list[Stripe]]:
    spark, keys = frame.sparkSession, files.keys_among(frame)
    layout = ParquetSchema.of(spark, frame.schema)
    sources = kept_files(frame, keys) if where else in_folders(files.uris, layout, keys)
    if sources and may_have_own_endpoint(spark, sources[0].uri):
        raise NeedsSpark("Spark may reach the bucket through an endpoint that PyArrow does not know.")
    reader = StripeReader(layout.schema)
    times = pa.schema(
        [each for each in layout.schema if pa.types.is_temporal(each.type) and each.name not in keys]
    )
    numbered = list(enumerate(sorted(sources, key=attrgetter("uri"))))
    # Reading the times is real work, where a footer is not.
    schedule = Schedule(spark, numbered, [OPENING_BYTES * (64 if times else 1)] * len(numbered))
    found = reduce(add, schedule.run(partial(_survey, reader, times), add))
    for doubt in found.doubts:
        raise doubt
    # ORC keeps wall-clock times, which Spark reads in its JVM's zone and calendar. PyArrow's end in 2262.
    if times and found.checksums != _checksums_by_spark(frame, times):
        raise NeedsSpark("PyArrow and Spark read the files' dates or times differently.")
    return reader, sorted(found.stripes, key=attrgetter("file", "number"))


@dataclass(frozen=True)
class StripeReader:
    schema: pa.Schema

    def read(self, stripes: Iterable[Stripe], schema: pa.Schema) -> Iterator[tuple[Stripe, pa.RecordBatch]]:
        for source, own in groupby(stripes, key=attrgetter("source")):
            with blaming(source.uri), open_file(source.uri) as file:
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


@dataclass(frozen=True)
class _Found:
    stripes: list[Stripe]
    checksums: Counter[str]
    doubts: list[NeedsSpark]

    def __add__(self, other: _Found) -> _Found:
        return _Found(
            self.stripes + other.stripes, self.checksums + other.checksums, self.doubts + other.doubts
        )


def _survey(
    reader: StripeReader, times: pa.Schema, partition: int, files: list[tuple[int, DataFile]]
) -> _Found:
    try:
        stripes = [stripe for file in files for stripe in _stripes(reader.schema, *file)]
        checksums: Counter[str] = Counter()
        for _, batch in reader.read(stripes, times) if times else ():
            for name, values in zip(times.names, batch.columns, strict=True):
                numbers = values.drop_null().view(pa.int32() if values.type == pa.date32() else pa.int64())
                checksums[name] += int((numbers.to_numpy() % _PRIME).sum(dtype=int))
    except NeedsSpark as doubt:
        return _Found([], Counter(), [doubt])
    except InputError:  # Such as a time zone that this machine lacks. Spark will name a damaged file.
        return _Found([], Counter(), [NeedsSpark("PyArrow cannot read the files' dates or times.")])
    return _Found(stripes, +checksums, [])


def _checksums_by_spark(frame: DataFrame, times: pa.Schema) -> Counter[str]:
    numbers = (
        (F.unix_date if each.type == pa.date32() else F.unix_micros)(column(each.name)) for each in times
    )
    sums = frame.agg(*(F.sum(F.pmod(each, _PRIME)) for each in numbers)).head(1)[0]
    return Counter({name: total for name, total in zip(times.names, sums, strict=True) if total})


def _stripes(schema: pa.Schema, place: int, source: DataFile) -> list[Stripe]:
    try:
        with open_file(source.uri) as file:
            orc = pyarrow.orc.ORCFile(file)
            stored, rows, count, size = orc.schema, orc.nrows, orc.nstripes, file.size()
    except (OSError, pa.ArrowException):
        raise NeedsSpark(
            f"PyArrow cannot open the files on {Address.of(source.uri).scheme}: storage."
        ) from None
    if source.rows not in (None, rows):
        raise NeedsSpark("The filter keeps only a part of some file.")
    for own, field in zip(matched(stored, schema.names, {}), schema, strict=True):
        if own is not None and field.name not in source.constants:
            converter(own.type, field.type, {}, (field.name,))
            if own.type.num_fields and holds_times(own.type):
                raise NeedsSpark(f"Only Spark reads the dates or times inside column {field.name!r}.")
    weight = max(size, 8 * rows * len(stored)) // max(count, 1)
    if weight > _MOST_STRIPE_BYTES:
        raise NeedsSpark("A stripe is too large to read whole.")
    shares = (rows * (number + 1) // count - rows * number // count for number in range(count))
    return [
        Stripe(place, number, source, share, weight + OPENING_BYTES) for number, share in enumerate(shares)
    ]
