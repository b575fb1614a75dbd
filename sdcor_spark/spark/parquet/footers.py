"""What the files' footers say: their row groups, and whether the direct reader may read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.spark.direct.files import Doubt, as_parquet, blaming, open_file
from sdcor_spark.spark.parquet.schema import ParquetSchema
from sdcor_spark.storage.paths import Address

_CODECS = {"UNCOMPRESSED", "SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4", "LZ4_RAW"}
# Opening a file costs about as much as reading this many bytes.
OPENING_BYTES = 256 << 10


class RowGroup(NamedTuple):
    file: int  # Its file's place among the table's files.
    number: int
    uri: str
    rows: int
    weight: int  # Roughly the bytes that it takes in memory.


def read_footers(layout: ParquetSchema, files: Iterable[tuple[int, str]]) -> Iterator[RowGroup]:
    """The row groups that have rows. Raises Doubt if Spark's reader must do the job."""
    checked = None
    for place, uri in files:
        metadata, stored = _footer(uri)
        if checked is None or not stored.equals(checked):
            layout.check_types(stored)
            checked = stored
        layout.check_calendar(stored, metadata.metadata or {})
        for name in layout.folder_values(uri).keys() & stored.names:
            raise Doubt(f"Column {name!r} is both in the files and in their folders' names.")
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            if not group.num_rows:
                continue
            if group.num_columns and group.column(0).compression not in _CODECS:
                raise Doubt("PyArrow lacks the files' compression codec.")
            weight = max(group.total_byte_size, 8 * group.num_rows * group.num_columns)
            yield RowGroup(place, number, uri, group.num_rows, weight + (0 if number else OPENING_BYTES))


def _footer(uri: str) -> tuple[pq.FileMetaData, pa.Schema]:
    try:
        file = open_file(uri)
    except (OSError, pa.ArrowException):
        raise Doubt(f"PyArrow cannot reach the files on {Address.of(uri).scheme}: storage.") from None
    with file, blaming(uri):
        try:
            parquet = as_parquet(file, 1)
            return parquet.metadata, parquet.schema_arrow
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, NotImplementedError) or "crypt" in str(error).lower():
                raise Doubt("The files are encrypted, or use a part of Parquet that PyArrow lacks.") from None
            raise
