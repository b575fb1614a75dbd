"""An Arrow table in this process as a `Table`: the whole fit, update and score with no JVM."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import BATCH_ROWS, clipped, resized
from sdcor_spark.columns.schema import flat_schema, path_of
from sdcor_spark.columns.values import lengths, plain_decimals
from sdcor_spark.core.streams import stream
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, T, Task


class ArrowTable:
    """It is one partition, and draws the rows that the job draws from a Parquet file of one row group."""

    def __init__(self, rows: pa.Table, partition_keys: Collection[str] = ()) -> None:
        self._rows = rows
        flat = flat_schema(rows.schema, partition_keys)
        self.schema = pa.schema(field.with_type(_plain_type(field.type)) for field in flat)

    def count(self) -> int:
        return self._rows.num_rows

    def has_values(self, column: str) -> bool:
        return not pc.all(self._column(column).is_null(nan_is_null=True), min_count=0).as_py()

    def typical_length(self, column: str) -> int:
        for batch in self.batches([column]):
            if (sizes := lengths(batch.column(0))).any():
                return int(np.median(sizes[sizes > 0]))
        return 0

    def batches(
        self, columns: Sequence[str], marking: Draw | None = None, most_rows: int = BATCH_ROWS
    ) -> Iterator[pa.RecordBatch]:
        kinds = [self.schema.field(name).type for name in columns]
        lots = marking and stream(marking.seed, 0, 0, 0)
        stored = pa.Table.from_arrays([self._column(name) for name in columns], list(columns))
        for batch in resized(stored.to_batches(), most_rows):
            arrays, names = list(map(_plain, batch.columns, kinds)), list(columns)
            if marking and lots:
                arrays.append(pa.array(lots.random(batch.num_rows) < marking.fraction))
                names.append(DRAWN)
            yield pa.RecordBatch.from_arrays(arrays, names)

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        drawn = [clipped(batch.filter(batch[DRAWN])) for batch in self.batches(columns, draw)]
        rows = pa.Table.from_batches(drawn) if drawn else self.schema.empty_table()
        return rows.select(list(columns))

    def pilot(self, columns: Sequence[str], size: int, seed: int) -> None:
        return None

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        if self.count():
            yield task(0, self.batches(columns, marking))

    def map(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        return [function(item) for item in items]

    def _column(self, name: str) -> pa.ChunkedArray:
        root, *inner = path_of(self.schema.field(name))
        return pc.struct_field(self._rows[root], inner) if inner else self._rows[root]


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """The type that Spark would give, where Arrow has several for the same values."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if str(kind) in ("large_string", "string_view"):
        return pa.string()
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_type)
    return kind


def _plain(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type != kind:
        values = values.cast(kind)
    return plain_decimals(values) if pa.types.is_decimal(kind) else values
