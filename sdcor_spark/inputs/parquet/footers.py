"""What Parquet files' footers say, read once and where the tasks will run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import add, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.spark.direct.refusals import NeedsSpark, blaming
from sdcor_spark.spark.direct.scheduling import OPENING_BYTES, Schedule
from sdcor_spark.storage.filesystems import Stores

_CODECS = {"UNCOMPRESSED", "SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4", "LZ4_RAW"}
# Every column that is read gets a buffer. Large ones save requests to a store. Small ones spare a copy.
_ALL_BUFFERS = 32 << 20
_SMALLEST_BUFFER = 32 << 10
_LARGEST_BUFFER = 4 << 20
_CAN_VERIFY = int(pa.__version__.split(".")[0]) >= 15
_USUAL_FOOTER_BYTES = 64 << 10
_REQUESTS_AT_ONCE = 16
_SPARKS_NOTES = b"org.apache.spark."


def as_parquet(
    file: pa.NativeFile,
    columns: int,
    verify: bool = True,
    metadata: pq.FileMetaData | None = None,
    coded: Sequence[int] = (),
) -> pq.ParquetFile:
    """A reader that streams `columns` columns page by page, however large a row group is.

    The `coded` leaves come as dictionaries.
    """
    is_remote = isinstance(file, pa.PythonFile)
    share = min(max(_ALL_BUFFERS // max(columns, 1), _SMALLEST_BUFFER), _LARGEST_BUFFER)
    return pq.ParquetFile(
        file,
        metadata=metadata or _metadata(file),
        read_dictionary=coded,
        buffer_size=share if is_remote else _SMALLEST_BUFFER,
        pre_buffer=False,
        # Nanoseconds, the default, overflow outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
        **({"page_checksum_verification": verify} if _CAN_VERIFY else {}),
    )


def _metadata(file: pa.NativeFile) -> pq.FileMetaData:
    """Without the Arrow types that the writer noted. Spark ignores them, and older PyArrows lack some."""
    size = file.size()
    tail = file.read_at(min(size, _USUAL_FOOTER_BYTES), max(size - _USUAL_FOOTER_BYTES, 0))
    if tail.endswith(b"PARE"):
        raise NeedsSpark("The files are encrypted.")
    length = int.from_bytes(tail[-8:-4], "little") + 8
    if tail.endswith(b"PAR1") and length <= size:
        tail = tail[-length:] if length <= len(tail) else file.read_at(length, size - length)
    # A name of the same length leaves the footer valid.
    return pq.read_metadata(pa.BufferReader(b"ARROW:unused".join(tail.rsplit(b"ARROW:schema", 1))))


@dataclass(frozen=True)
class FileFormat:
    """What files that were written alike share. Spark reads any of them as it reads the others."""

    parquet_schema: str
    sparks_notes: tuple[tuple[bytes, bytes], ...]
    columns: pa.Schema = field(compare=False)

    @classmethod
    def of(cls, parquet: pq.ParquetFile) -> FileFormat:
        notes = (parquet.metadata.metadata or {}).items()
        return cls(
            str(parquet.schema).partition("\n")[2],  # The first line is the object's address.
            tuple(sorted(note for note in notes if note[0].startswith(_SPARKS_NOTES))),
            parquet.schema_arrow.remove_metadata(),
        )


class ColumnStatistics(NamedTuple):
    """`low` and `high` are text, or whole numbers as the file stores them. None is unknown."""

    low: Any
    high: Any
    is_all_null: bool


class GroupSize(NamedTuple):
    number: int
    first_row: int  # In its file.
    rows: int  # Without the deleted ones.
    weight: int  # Roughly the bytes that it takes in memory.


class Footer(NamedTuple):
    format: FileFormat
    size: int  # Another file under the same name seldom has a footer of this size.
    groups: list[GroupSize]  # Those that have rows.
    statistics: dict[str, ColumnStatistics]


def read_footers(
    spark: SparkSession, stores: Stores, files: Sequence[DataFile], columns: Collection[str] = ()
) -> list[Footer]:
    """With the statistics of `columns`, in any letter case. It also shows that tasks reach the files."""
    schedule = Schedule(spark, list(enumerate(files)), [OPENING_BYTES] * len(files))
    work = partial(_read_share, stores, {name.lower() for name in columns})
    found = sorted(chain.from_iterable(schedule.run(work, add)), key=itemgetter(0))
    for _, footer in found:
        if isinstance(footer, NeedsSpark):
            raise footer
    return [footer for _, footer in found]


def _read_share(
    stores: Stores, columns: set[str], partition: int, files: list[tuple[int, DataFile]]
) -> list[tuple[int, Any]]:
    formats: dict[FileFormat, FileFormat] = {}

    def read(numbered: tuple[int, DataFile]) -> tuple[int, Footer]:
        footer = _footer(stores, columns, numbered[1])
        # Shared, so that it is pickled once.
        return numbered[0], footer._replace(format=formats.setdefault(footer.format, footer.format))

    try:
        if not stores.is_remote:
            return list(map(read, files))
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(read, files))
    except NeedsSpark as reason:
        return [(files[0][0], reason)]


def _footer(stores: Stores, columns: set[str], file: DataFile) -> Footer:
    try:
        opened = stores.open(file.uri)
    except (OSError, pa.ArrowException):
        raise NeedsSpark.to_reach(file.uri) from None
    with opened, blaming(file.uri):
        try:
            parquet = as_parquet(opened, 1)
            format = FileFormat.of(parquet)
        except NotImplementedError:
            raise NeedsSpark("The files use a part of Parquet that PyArrow lacks.") from None
        deleted = file.deleted() if file.deleted else np.empty(0, np.int64)
    groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
    sizes, start = [], 0
    for number, group in enumerate(groups):
        first, last = deleted.searchsorted([start, start + group.num_rows])
        if rows := group.num_rows - int(last - first):
            if group.num_columns and group.column(0).compression not in _CODECS:
                raise NeedsSpark("PyArrow lacks the files' compression codec.")
            weight = max(group.total_byte_size, 8 * group.num_rows * group.num_columns)
            sizes.append(GroupSize(number, start, rows, weight + (0 if number else OPENING_BYTES)))
        start += group.num_rows
    statistics = {
        path[0]: _statistics([group.column(leaf) for group in groups if group.num_rows])
        for leaf, path in enumerate(parquet.reader.column_paths if columns else ())
        if len(path) == 1 and path[0].lower() in columns
    }
    return Footer(format, parquet.metadata.serialized_size, sizes, statistics)


def _statistics(chunks: list[pq.ColumnChunkMetaData]) -> ColumnStatistics:
    if not all(chunk.is_stats_set for chunk in chunks):
        return ColumnStatistics(None, None, False)
    filled = [chunk.statistics for chunk in chunks if chunk.statistics.null_count != chunk.num_values]
    low = high = None
    if filled and all(each.has_min_max for each in filled):
        low, high = min(each.min_raw for each in filled), max(each.max_raw for each in filled)
    if isinstance(low, bytes) and isinstance(high, bytes):
        with suppress(UnicodeDecodeError):  # A writer may cut a long value anywhere.
            return ColumnStatistics(low.decode(), high.decode(), False)
        low = high = None
    return ColumnStatistics(low, high, not filled)
