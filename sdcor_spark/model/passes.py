"""A pass is a list of reducers, run over one read of the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from sdcor_spark.columns.batches import rows_per_batch
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.values import Rows
from sdcor_spark.core.arrays import Bools, Ints, Matrix, blocks
from sdcor_spark.core.source import require_rows, sample_size
from sdcor_spark.core.sums import States
from sdcor_spark.settings import Settings

_CHUNKS = 10
_PASS = 4  # the purpose of each partition's random stream


@dataclass(frozen=True)
class Batch:
    cells: Cells
    sampled: Bools  # the rows that are in the sample too
    random: np.random.Generator  # its partition's
    partition: int = 0
    rows: Rows | None = None  # as they were read, with any further columns that were asked for

    def only(self, kept: Bools) -> "Batch":
        return self if kept.all() else Batch(self.cells[kept], self.sampled[kept], self.random)


# Gives a small state, which merges with `+`, or None. It is pickled to executors.
Reducer = Callable[[Batch], Any]


class Dataset(Protocol):
    """A bounded sample in hand, and a way to read every row."""

    @property
    def rows(self) -> int: ...

    @property
    def sample(self) -> Cells:
        """Uniform, or a pilot. It is shuffled, so that any first rows of it are as good a sample."""

    def read(self, reducers: Sequence[Reducer]) -> Iterator[States]:
        """Each partition's states, in a fixed order. Those of several may come as one."""


def reduced(
    reducers: Sequence[Reducer],
    settings: Settings,
    partition: int,
    batches: Iterable[tuple[Cells, Bools, Rows | None]],
) -> States:
    """The task of a pass: one partition's states."""
    random, states = settings.random(_PASS, partition), States(None for _ in reducers)
    for cells, sampled, rows in batches:
        batch = Batch(cells, sampled, random, partition, rows)
        states += States(reducer(batch) for reducer in reducers)
    return states


def totals(data: Dataset, reducers: Sequence[Reducer]) -> States:
    return reduce(add, data.read(reducers)) if reducers else States()


@dataclass(frozen=True)
class OnlySample:
    """Rows of which the sample is all that there is to read."""

    rows: int
    sample: Cells

    def read(self, reducers: Sequence[Reducer]) -> Iterator[States]:
        yield reduced(reducers, Settings(), 0, [(self.sample, np.ones(len(self.sample), bool), None)])


@dataclass(frozen=True)
class ArrayDataset:
    """An array read chunk by chunk, so that a memory-mapped one is never loaded whole."""

    array: Matrix
    settings: Settings
    drawn: Ints
    sample: Cells

    @classmethod
    def of(cls, array: Matrix, settings: Settings) -> Dataset:
        rows, random = array.shape[0], settings.random()
        require_rows(rows)
        drawn = np.sort(random.choice(rows, sample_size(rows, _width(array), settings), replace=False))
        sample = Cells.of_numbers(array[drawn][random.permutation(len(drawn))].astype(np.float64, copy=False))
        return cls(array, settings, drawn, sample) if len(drawn) < rows else OnlySample(rows, sample)

    @property
    def rows(self) -> int:
        return self.array.shape[0]

    def read(self, reducers: Sequence[Reducer]) -> Iterator[States]:
        chunk_size = getattr(self.settings, "chunk_size", None) or -(-self.rows // _CHUNKS)
        for number, chunk in enumerate(blocks(self.rows, 1, chunk_size)):
            yield reduced(reducers, self.settings, number, self._batches(chunk))

    def _batches(self, chunk: slice) -> Iterator[tuple[Cells, Bools, None]]:
        for block in blocks(chunk.stop - chunk.start, 1, rows_per_batch(8 * _width(self.array))):
            first, last = chunk.start + block.start, chunk.start + block.stop
            sampled = np.zeros(last - first, bool)
            sampled[self.drawn[slice(*np.searchsorted(self.drawn, [first, last]))] - first] = True
            yield Cells(self.sample.layout, self.array[first:last]).by_column(), sampled, None


def _width(array: Matrix) -> int:
    return array.shape[1] if isinstance(array, np.ndarray) else 1
