"""A table as a model learns from it: a bounded sample on the driver, and a pass over every row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import add, itemgetter

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import clipped
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.values import Rows, as_read
from sdcor_spark.core.sums import States
from sdcor_spark.model.passes import Batch, Dataset, OnlySample, Reducer, reduced
from sdcor_spark.settings import Settings
from sdcor_spark.table.protocol import DRAWN, Draw, Table

# Batches, by the number of their partition.
SampledRows = list[tuple[int, list[pa.RecordBatch]]]


@dataclass(frozen=True)
class Sample:
    table_rows: int
    draw: Draw
    rows: pa.Table  # in the table's order
    is_pilot: bool = False  # If so, its rows only stand in for those of the draw, which a pass will bring.

    @classmethod
    def of(cls, table: Table, columns: Sequence[str], table_rows: int, size: int, seed: int) -> "Sample":
        draw = Draw(min(1.0, size / max(1, table_rows)), seed)
        return cls(table_rows, draw, table.sample(columns, draw))

    @classmethod
    def pilot(cls, table: Table, columns: Sequence[str], table_rows: int, size: int, seed: int) -> "Sample":
        """Or the uniform sample, where the table has no cheaper way."""
        if (rows := table.pilot(columns, size, seed)) is None:
            return cls.of(table, columns, table_rows, size, seed)
        return cls(table_rows, Draw(size / table_rows, seed), rows, is_pilot=True)

    def drawn(self, parts: SampledRows) -> "Sample":
        """From the total of the reducer `drawn_rows`."""
        rows = gathered([parts], self.rows.schema).select(self.rows.column_names)
        return Sample(self.table_rows, self.draw, rows)

    def cells(self, layout: Features, group_by: tuple[str, ...], settings: Settings) -> Cells:
        """Shuffled."""
        return _cells(layout, group_by, self.rows)[settings.random().permutation(self.rows.num_rows)]

    @property
    def is_whole(self) -> bool:
        return self.draw.fraction >= 1


@dataclass(frozen=True)
class TableDataset:
    table: Table
    layout: Features
    group_by: tuple[str, ...]
    settings: Settings
    rows: int
    sample: Cells
    draw: Draw
    columns: Sequence[str]

    @classmethod
    def of(
        cls, table: Table, sample: Sample, layout: Features, group_by: tuple[str, ...], settings: Settings
    ) -> Dataset:
        shuffled = sample.cells(layout, group_by, settings)
        if sample.is_whole:
            return OnlySample(sample.table_rows, shuffled)
        columns = sample.rows.column_names if sample.is_pilot else dict.fromkeys([*layout.columns, *group_by])
        return cls(table, layout, group_by, settings, sample.table_rows, shuffled, sample.draw, list(columns))

    def read(self, reducers: Sequence[Reducer]) -> Iterator[States]:
        task = partial(_reduce_partition, reducers, self.layout, self.group_by, self.settings)
        return self.table.reduce(self.columns, task, add, self.draw)


def gathered(results: Iterable[SampledRows], schema: pa.Schema) -> pa.Table:
    """In the order of their partitions. `schema` serves when there are none."""
    parts = sorted(chain.from_iterable(results), key=itemgetter(0))
    batches = [batch for _, kept in parts for batch in kept]
    return pa.Table.from_batches(batches).combine_chunks() if batches else schema.empty_table()


def drawn_rows(batch: Batch) -> SampledRows:
    """The reducer that brings the uniform sample."""
    assert batch.rows is not None
    return [(batch.partition, [clipped(batch.rows.take(np.flatnonzero(batch.sampled)))])]


def _reduce_partition(
    reducers: Sequence[Reducer],
    layout: Features,
    group_by: tuple[str, ...],
    settings: Settings,
    partition: int,
    batches: Iterator[pa.RecordBatch],
) -> States:
    marked = (
        (_cells(layout, group_by, each), each[DRAWN].to_numpy(zero_copy_only=False), each) for each in batches
    )
    return reduced(reducers, settings, partition, marked)


def _cells(layout: Features, group_by: tuple[str, ...], rows: Rows) -> Cells:
    """The group keys follow the model's own columns, for the fingerprint."""
    cells = Cells.of(layout, rows)
    keys = {place: as_read(rows, name) for place, name in enumerate(group_by, cells.width)}
    return replace(cells, arrow={**cells.arrow, **keys})
