"""A Parquet file of scored rows. Its first rows show how each column is cheapest to store."""

from inspect import signature
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP_BYTES = 64 << 20
_TRIED_ROWS = 4_096
_FEW_VALUES = 0.75  # as a share of those rows
_WORTH_COMPRESSING = 0.9
_ROWS_AT_ONCE = 32_768
# Later versions of PyArrow also end a page at 20,000 rows, which makes a fifth of the work on numbers.
_HAS_ROW_LIMIT = "max_rows_per_page" in signature(pq.ParquetWriter).parameters
_PAGES_BY_SIZE = {"max_rows_per_page": 8 * _ROWS_AT_ONCE} if _HAS_ROW_LIMIT else {}


class ScoresFile:
    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, added: list[str]) -> None:
        self._sink, self._schema, self._added = sink, schema, added
        self._held: list[pa.RecordBatch] = []
        self._bytes = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: pa.RecordBatch) -> None:
        if len(rows):
            self._held.append(rows)
            self._bytes += rows.nbytes
        if self._bytes >= ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush().close()

    def _flush(self) -> pq.ParquetWriter:
        rows = pa.Table.from_batches(self._held, self._schema)
        self._held, self._bytes = [], 0
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._sink, self._schema, **_options(rows, self._added))
        if len(rows):
            self._writer.write_table(rows)
        return self._writer


def _options(rows: pa.Table, added: list[str]) -> dict[str, Any]:
    some = rows[:_TRIED_ROWS].combine_chunks()
    single = [
        field for field in some.schema if pa.types.is_primitive(field.type) or field.type == pa.string()
    ]
    # A dictionary costs a hash for each value, which pays only where values repeat.
    plain = {field.name for field in single if len(some[field.name].unique()) > _FEW_VALUES * len(some)}
    options: dict[str, Any] = {"write_batch_size": _ROWS_AT_ONCE, **_PAGES_BY_SIZE}
    leaves = _leaves(some)
    options["use_dictionary"] = [path for path, _ in leaves if path not in plain]
    options["compression"] = {
        path: "snappy" if shrunk < _WORTH_COMPRESSING or path not in plain else "none"
        for path, shrunk in leaves
    }
    # Text and fractions are seldom filtered by range, and comparing text costs as much as writing it.
    exact = (
        field.name for field in single if not (pa.types.is_floating(field.type) or field.type == pa.string())
    )
    options["write_statistics"] = [*exact, *added]
    return options


def _leaves(rows: pa.Table) -> list[tuple[str, float]]:
    """Each stored column's path, and the share of its size that compression leaves."""
    found: list[pq.FileMetaData] = []
    pq.write_table(rows, pa.MockOutputStream(), metadata_collector=found, use_dictionary=False)
    group = found[0].row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return [
        (each.path_in_schema, each.total_compressed_size / max(1, each.total_uncompressed_size))
        for each in chunks
    ]
