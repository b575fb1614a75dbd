"""A table as a model learns from it: a bounded sample on the driver, and a pass over every row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import pyarrow as pa

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.values import Rows, whole
from sdcor_spark.core.sums import States
from sdcor_spark.model.passes import Dataset, OnlySample, Reducer, reduced
from sdcor_spark.settings import Settings
from sdcor_spark.table.protocol import DRAWN, Draw, Table


@dataclass(frozen=True)
class Sample:
    table_rows: int
    draw: Draw
    rows: pa.Table  # in the table's order

    @classmethod
    def of(cls, table: Table, columns: Sequence[str], table_rows: int, size: int, seed: int) -> "Sample":
        draw = Draw(min(1.0, size / max(1, table_rows)), seed)
        return cls(table_rows, draw, table.sample(columns, draw))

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

    @classmethod
    def of(
        cls, table: Table, sample: Sample, layout: Features, group_by: tuple[str, ...], settings: Settings
    ) -> Dataset:
        shuffled = _cells(layout, group_by, sample.rows)[settings.random().permutation(sample.rows.num_rows)]
        if sample.is_whole:
            return OnlySample(sample.table_rows, shuffled)
        return cls(table, layout, group_by, settings, sample.table_rows, shuffled, sample.draw)

    def read(self, reducers: Sequence[Reducer]) -> Iterator[States]:
        task = partial(_reduce_partition, reducers, self.layout, self.group_by, self.settings)
        columns = list(dict.fromkeys([*self.layout.columns, *self.group_by]))
        return self.table.reduce(columns, task, add, self.draw)


def _reduce_partition(
    reducers: Sequence[Reducer],
    layout: Features,
    group_by: tuple[str, ...],
    settings: Settings,
    partition: int,
    batches: Iterator[pa.RecordBatch],
) -> States:
    marked = (
        (_cells(layout, group_by, each), each[DRAWN].to_numpy(zero_copy_only=False)) for each in batches
    )
    return reduced(reducers, settings, partition, marked)


def _cells(layout: Features, group_by: tuple[str, ...], rows: Rows) -> Cells:
    """The group keys follow the model's own columns, for the fingerprint."""
    cells = Cells.of(layout, rows)
    keys = {place: whole(rows, name) for place, name in enumerate(group_by, cells.width)}
    return replace(cells, arrow={**cells.arrow, **keys})
