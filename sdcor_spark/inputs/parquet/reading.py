"""Stream row groups as batches with the columns and types that Spark would give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sdcor_spark.columns.batches import batch_of, longest, rows_per_batch
from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.data_files import DataFile
from sdcor_spark.inputs.parquet.footers import FileFormat, as_parquet
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.inputs.parquet.types import Convert, nulls
from sdcor_spark.spark.direct.pieces import Manner
from sdcor_spark.spark.direct.refusals import blaming
from sdcor_spark.storage.filesystems import Stores

# From this year on, Spark's two calendars agree on every date and time.
_ALIKE_FROM = 1900
_PROBE_ROWS = 64
_PROBE_BYTES = 1 << 20
_LENGTH_BYTES = 4  # before each text that is stored plainly


class RowGroup(NamedTuple):
    file: int  # Its file's place among the table's files.
    source: DataFile
    footer_bytes: int
    # The rest is its `GroupSize`.
    number: int
    first_row: int
    rows: int
    weight: int


@dataclass(frozen=True)
class RowGroupReader:
    layout: ParquetSchema
    stores: Stores
    manner: Manner

    def heeding(self, manner: Manner) -> RowGroupReader:
        return replace(self, manner=manner)

    @property
    def schema(self) -> pa.Schema:
        return self.layout.schema

    def read(
        self, groups: Iterable[RowGroup], schema: pa.Schema
    ) -> Iterator[tuple[RowGroup, pa.RecordBatch]]:
        for _, in_file in groupby(groups, key=attrgetter("file")):
            yield from self._read_file(list(in_file), schema)

    def _read_file(
        self, groups: list[RowGroup], schema: pa.Schema
    ) -> Iterator[tuple[RowGroup, pa.RecordBatch]]:
        uri, constants, _, find_deleted = groups[0].source
        changed = InputError(f"{uri} is damaged, or changed during the scan. Scan again when it is whole.")
        with blaming(uri), self.stores.open(uri) as file:
            parquet = as_parquet(file, len(schema), self.manner.verifies)
            if parquet.metadata.serialized_size != groups[0].footer_bytes:
                raise changed
            format = FileFormat.of(parquet)
            own = [field for field in schema if field.name not in constants]
            sources = self.layout.sources(format.columns, own)
            names = {name for name, _ in sources.values()}
            # By number, since PyArrow takes a dot in a name for a step into a struct.
            leaves = [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in names]
            if self.manner.keeps_dictionaries:
                texts = {name for to, (name, _) in sources.items() if schema.field(to).type == pa.string()}
                coded = _coded(parquet, format, texts, groups)
                parquet = as_parquet(file, len(schema), self.manner.verifies, parquet.metadata, coded)
            deleted = find_deleted() if find_deleted else np.empty(0, np.int64)
            legacy = self.layout.has_legacy_times(format)
            for group in groups:
                start, rows = group.first_row, 0
                for stored in _stream(file, parquet, group.number, leaves, self.manner.batch_rows):
                    batch = _without(deleted, start, _conformed(stored, schema, sources, dict(constants)))
                    if legacy and any(map(_holds_old_times, stored.columns)):
                        raise InputError(
                            f"{uri} holds a time before {_ALIKE_FROM} in Spark's legacy calendar, "
                            "which only the table's connector can read. Add it with spark-submit --packages."
                        )
                    start, rows = start + stored.num_rows, rows + batch.num_rows
                    yield group, batch
                if rows != group.rows:
                    raise changed


def _coded(parquet: pq.ParquetFile, format: FileFormat, texts: set[str], groups: list[RowGroup]) -> list[int]:
    """The leaves of those texts that take too few bytes to be anything but codes in a small dictionary."""
    stored = [parquet.metadata.row_group(group.number) for group in groups]
    most_bytes = _LENGTH_BYTES * sum(each.num_rows for each in stored)
    return [
        leaf
        for leaf, (name, *_) in enumerate(parquet.reader.column_paths)
        if name in texts
        and format.columns.field(name).type == pa.string()
        and sum(each.column(leaf).total_uncompressed_size for each in stored) < most_bytes
    ]


def _stream(
    file: pa.NativeFile, parquet: pq.ParquetFile, number: int, leaves: list[int], most_rows: int
) -> Iterator[pa.RecordBatch]:
    group, size = parquet.metadata.row_group(number), 0
    for leaf in leaves:
        chunk = group.column(leaf)
        coded = chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in chunk.encodings)
        value_bytes = _longest_coded_value(file, parquet, number, leaf) if coded else 0
        size += max(max(value_bytes, 8) * chunk.num_values, chunk.total_uncompressed_size)
    # Spark runs a task on every core, so more threads would only compete.
    return parquet.reader.iter_batches(
        rows_per_batch(size / group.num_rows, most_rows), [number], column_indices=leaves, use_threads=False
    )


def _longest_coded_value(file: pa.NativeFile, parquet: pq.ParquetFile, number: int, leaf: int) -> int:
    """The footer counts a repeated value once, and a batch holds it in every row. The dictionary tells."""
    probe = pq.ParquetReader()
    probe.open(file, metadata=parquet.metadata, read_dictionary=[leaf], buffer_size=_PROBE_BYTES)
    for batch in probe.iter_batches(_PROBE_ROWS, [number], column_indices=[leaf], use_threads=False):
        values = batch.column(0)
        while pa.types.is_nested(values.type):
            values = values.field(0) if isinstance(values, pa.StructArray) else values.values
        if not pa.types.is_dictionary(values.type):
            break
        if len(values.dictionary):
            return longest(values.dictionary)
        if len(values):
            break
    return 0


def _conformed(
    stored: pa.RecordBatch,
    schema: pa.Schema,
    sources: dict[str, tuple[str, Convert]],
    constants: dict[str, pa.Scalar],
) -> pa.RecordBatch:
    found = dict(zip(stored.schema.names, stored.columns, strict=True))
    arrays = []
    for field in schema:
        if field.name in constants:
            arrays.append(pa.repeat(constants[field.name].cast(field.type), stored.num_rows))
        elif field.name in sources:
            name, convert = sources[field.name]
            values = found[name]
            arrays.append(values if pa.types.is_dictionary(values.type) else convert(values))
        else:
            arrays.append(nulls(field.type, stored))
    return batch_of(arrays, schema)


def _holds_old_times(values: pa.Array) -> bool:
    if pa.types.is_nested(values.type):
        return any(
            map(_holds_old_times, values.flatten() if pa.types.is_struct(values.type) else [values.values])
        )
    is_time = pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)
    return is_time and bool(pc.any(pc.less(pc.year(values), _ALIKE_FROM)).as_py())


def _without(deleted: Ints, start: int, batch: pa.RecordBatch) -> pa.RecordBatch:
    first, last = deleted.searchsorted([start, start + batch.num_rows])
    if first == last:
        return batch
    kept = np.ones(batch.num_rows, bool)
    kept[deleted[first:last] - start] = False
    return batch.filter(kept)
