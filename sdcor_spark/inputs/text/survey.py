"""What the cells of a text file hold, counted over the whole table in one Spark pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame

from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.groups import members
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.text.cell_kinds import PADDING, Kind, are_plain, units_and_kinds
from sdcor_spark.inputs.text.cells import FILE, REMARK
from sdcor_spark.spark.conf import ARROW_BATCH_ROWS, configured
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.table.batches import rows_per_batch
from sdcor_spark.table.protocol import combined

# With more distinct values than this, a column is no list of categories.
FEW_VALUES = 10
_CELLS = "sdcor_cells"
_KEPT_LENGTH = 80
_CELL_BYTES = 32


class Sort(NamedTuple):
    """Cells that are alike for the choice of their column's type."""

    position: int
    kind: Kind
    unit: str
    plain: bool


@dataclass(frozen=True)
class Seen:
    cells: int
    values: list[str]  # distinct, and at most one more than a few
    file: str  # of the first value

    def __add__(self, other: Seen) -> Seen:
        values = list(dict.fromkeys(self.values + other.values))[: FEW_VALUES + 1]
        return Seen(self.cells + other.cells, values, self.file)


@dataclass
class Tally:
    """One column's cells by kind. Empty cells are not counted, and `distinct` stops just above a few."""

    cells: Counter[Kind] = field(default_factory=Counter)
    distinct: Counter[Kind] = field(default_factory=Counter)
    # Cells by their currency or percent sign, which `kind` disregards. Most have none.
    units: Counter[str] = field(default_factory=Counter)
    # Its numbers can be cast as they are, which is several times faster than cleaning them first.
    plain: bool = True


@dataclass(frozen=True)
class Survey:
    """Files go by their `shown` names."""

    seen: dict[Sort, Seen] = field(default_factory=dict)
    rows: Counter[tuple[str, int]] = field(default_factory=Counter)  # by file and remark, with 0 for none
    undecoded_files: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rows: DataFrame, cells: Column, width: int) -> Survey:
        """`cells` is null, or an array with a cell or an array of cells for each column.

        One array keeps the query as small for a thousand columns as for two.
        """
        table, task = FrameTable(rows.select(FILE, REMARK, cells.alias(_CELLS))), partial(_survey, width)
        # Spark 3.5 would send 10,000 rows at once, however wide.
        with configured(
            rows.sparkSession, {ARROW_BATCH_ROWS: str(rows_per_batch(_CELL_BYTES * width, 10_000))}
        ):
            return combined(table.reduce([FILE, REMARK, _CELLS], task, add), add, task)

    def __add__(self, other: Survey) -> Survey:
        both = {sort: self.seen[sort] + other.seen[sort] for sort in self.seen.keys() & other.seen.keys()}
        undecoded = self.undecoded_files | other.undecoded_files
        return Survey(self.seen | other.seen | both, self.rows + other.rows, undecoded)

    def remarks(self) -> dict[str, set[int]]:
        """For each file that has rows, the remarks on them."""
        found: dict[str, set[int]] = {}
        for file, remark in self.rows:
            found.setdefault(file, set()).update({remark} - {0})
        return found

    def tallies(self) -> dict[int, Tally]:
        tallies: dict[int, Tally] = defaultdict(Tally)
        for (position, kind, unit, plain), seen in self.seen.items():
            tally = tallies[position]
            tally.cells[kind] += seen.cells
            tally.distinct[kind] = max(tally.distinct[kind], len(seen.values))
            tally.units[unit] += seen.cells * (kind != Kind.MISSING)
            tally.plain &= plain or kind == Kind.MISSING
        return tallies

    def example(self, position: int, kinds: Collection[Kind], but_unit: str | None = None) -> tuple[str, str]:
        """A value of one of these kinds, and its file."""
        return next(
            (seen.values[0], seen.file)
            for sort, seen in self.seen.items()
            if sort.position == position and sort.kind in kinds and sort.unit != but_unit
        )


def _survey(width: int, partition: int, batches: Iterator[pa.RecordBatch]) -> Survey:
    return reduce(add, map(partial(_of_batch, width), batches), Survey())


def _of_batch(width: int, batch: pa.RecordBatch) -> Survey:
    uris = batch[FILE].dictionary_encode()
    files, file = list(map(shown, uris.dictionary.to_pylist())), uris.indices.to_numpy()
    rows: Counter[tuple[str, int]] = Counter()
    for remark, own in members(batch[REMARK].fill_null(0).to_numpy()):
        rows.update({(files[number], remark): len(its) for number, its in members(file[own])})

    # Each distinct text is classified once, whatever columns hold it.
    cells, row, position = _filled_cells(batch[_CELLS], width)
    coded = cells.dictionary_encode()
    written, plain = pc.utf8_trim(coded.dictionary, PADDING), are_plain(coded.dictionary)
    units, kinds = units_and_kinds(written, plain)
    text, unit = coded.indices.to_numpy(), units.dictionary_encode().indices.to_numpy()
    traits = (unit.astype(np.int64) * (max(Kind) + 1) + kinds) * 2 + plain
    seen = {}
    for _, own in members(pa.array(traits[text] * width + position).dictionary_encode().indices.to_numpy()):
        first, some = text[own[0]], written.take(pa.array(text[own]).unique()[: FEW_VALUES + 1])
        sort = Sort(int(position[own[0]]), Kind(kinds[first]), units[first].as_py(), bool(plain[first]))
        seen[sort] = Seen(
            len(own), [each[:_KEPT_LENGTH] for each in some.to_pylist()], files[file[row[own[0]]]]
        )
    undecoded = np.unique(file[row[kinds[text] == Kind.UNDECODED]])
    return Survey(seen, rows, frozenset(files[number] for number in undecoded))


def _filled_cells(lists: pa.Array, width: int) -> tuple[pa.Array, Ints, Ints]:
    """With the row of each, and its column's position."""
    cells, row = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    position = np.arange(len(cells)) % width
    if pa.types.is_list(cells.type):
        parent = pc.list_parent_indices(cells).to_numpy()
        cells, row, position = cells.flatten(), row[parent], position[parent]
    filled = cells.is_valid().to_numpy(zero_copy_only=False)
    return cells.drop_null(), row[filled], position[filled]
