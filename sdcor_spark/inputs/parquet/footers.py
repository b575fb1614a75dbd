"""What the files' footers say: their row groups, and whether the direct reader may read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.spark.direct.files import NeedsSpark, as_parquet, blaming, open_file
from sdcor_spark.storage.paths import Address

_CODECS = {"UNCOMPRESSED", "SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4", "LZ4_RAW"}
# Opening a file costs about as much as reading this many bytes.
OPENING_BYTES = 256 << 10


class RowGroup(NamedTuple):
    file: int  # Its file's place among the table's files.
    number: int
    source: DataFile
    first_row: int  # In its file.
    rows: int  # Without the deleted ones.
    weight: int  # Roughly the bytes that it takes in memory.
    footer_bytes: int  # Another file under the same name seldom has a footer of this size.


def read_footers(layout: ParquetSchema, files: Iterable[tuple[int, DataFile]]) -> Iterator[RowGroup]:
    """The row groups that have rows. Raises NeedsSpark if Spark's reader must do the job."""
    for place, file in files:
        metadata = _checked_footer(layout, file)
        with blaming(file.uri):
            deleted = file.deleted() if file.deleted else np.empty(0, np.int64)
        if file.rows not in (None, metadata.num_rows - len(deleted)):
            raise NeedsSpark("A filter or a delete keeps only a part of some file.")
        start = 0
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            first, last = deleted.searchsorted([start, start + group.num_rows])
            if rows := group.num_rows - int(last - first):
                if group.num_columns and group.column(0).compression not in _CODECS:
                    raise NeedsSpark("PyArrow lacks the files' compression codec.")
                weight = max(group.total_byte_size, 8 * group.num_rows * group.num_columns)
                weight += 0 if number else OPENING_BYTES
                yield RowGroup(place, number, file, start, rows, weight, metadata.serialized_size)
            start += group.num_rows


def _checked_footer(layout: ParquetSchema, file: DataFile) -> pq.FileMetaData:
    try:
        opened = open_file(file.uri)
    except (OSError, pa.ArrowException):
        raise NeedsSpark(
            f"PyArrow cannot reach the files on {Address.of(file.uri).scheme}: storage."
        ) from None
    with opened, blaming(file.uri):
        try:
            parquet = as_parquet(opened, 1)
            layout.sources(parquet, [field for field in layout.schema if field.name not in file.constants])
        except (OSError, pa.ArrowException) as error:
            opened.seek(max(opened.size() - 4, 0))
            # PARE ends a file whose footer is encrypted.
            if isinstance(error, NotImplementedError) or opened.read() == b"PARE":
                raise NeedsSpark(
                    "The files are encrypted, or use a part of Parquet that PyArrow lacks."
                ) from None
            raise
        if not layout.is_only_reader and layout.has_legacy_times(parquet):
            raise NeedsSpark("Dates or timestamps are in Spark's legacy calendar.")
        return parquet.metadata
