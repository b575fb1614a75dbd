"""Stream row groups as batches with the columns and types that Spark would give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.errors import InputError
from sdcor_spark.redact import redact
from sdcor_spark.spark.direct.files import as_parquet, blaming, open_file
from sdcor_spark.spark.parquet.footers import RowGroup
from sdcor_spark.spark.parquet.schema import ParquetSchema
from sdcor_spark.table.batches import rows_per_batch


@dataclass(frozen=True)
class RowGroupReader:
    layout: ParquetSchema

    @property
    def schema(self) -> pa.Schema:
        return self.layout.schema

    def read(
        self, groups: Iterable[RowGroup], schema: pa.Schema
    ) -> Iterator[tuple[RowGroup, pa.RecordBatch]]:
        names = set(schema.names)
        for uri, in_file in groupby(groups, key=attrgetter("uri")):
            constants = self.layout.folder_values(uri)
            with blaming(uri), open_file(uri) as file:
                parquet = as_parquet(file, len(names))
                # By number, since PyArrow takes a dot in a name for a step into a struct.
                leaves = [leaf for leaf, path in enumerate(parquet.reader.column_paths) if path[0] in names]
                for group in in_file:
                    for stored in _stream(parquet, group, leaves):
                        yield group, _conformed(stored, schema, constants)


def _stream(parquet: pq.ParquetFile, group: RowGroup, leaves: list[int]) -> Iterator[pa.RecordBatch]:
    rows = 0
    if group.number < parquet.num_row_groups:
        chunks = map(parquet.metadata.row_group(group.number).column, leaves)
        size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        # Spark runs a task on every core, so more threads would only compete.
        for batch in parquet.reader.iter_batches(
            rows_per_batch(size / group.rows), [group.number], column_indices=leaves, use_threads=False
        ):
            rows += batch.num_rows
            yield batch
    if rows != group.rows:
        raise InputError(
            f"{redact(group.uri)} is damaged, or changed during the scan. Scan again when it is whole."
        )


def _conformed(stored: pa.RecordBatch, schema: pa.Schema, constants: dict[str, pa.Scalar]) -> pa.RecordBatch:
    found = dict(zip(stored.schema.names, stored.columns, strict=True))
    arrays = []
    for field in schema:
        if field.name in constants:
            arrays.append(pa.repeat(constants[field.name], stored.num_rows))
        elif (values := found.get(field.name)) is None:
            arrays.append(pa.nulls(stored.num_rows, field.type))
        else:
            # Like Spark, this does not check that text is valid UTF-8 or that a decimal keeps its precision.
            arrays.append(values if values.type == field.type else values.cast(field.type, safe=False))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
