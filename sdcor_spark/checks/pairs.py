"""Two values that are each common and never meet. A number counts by the eighth of its column."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem, beyond
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import ARRAY, INTEGER, Codec, by_place, many, record
from sdcor_spark.core.sums import Counts, States

PAIR = Problem("pair", "{column} has a value that hardly ever goes with this {other}")

BINS = 8
# A cell of the cross table is nearly empty with this share of the rows that chance would put in it.
_NEARLY_EMPTY = 0.01
# The limit: it has this many times fewer, and so have all the pair's nearly empty cells together.
_FEWER = 300
# These bound the work.
_MOST_COLUMNS, _MOST_PAIRS, _MOST_CELLS, _SEARCHED_ROWS = 80, 48, 20_000, 10_000


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    counts: Floats  # the cross table. Its last line and column are for gaps and for newer categories.

    @cached_property
    def scores(self) -> Floats:
        return np.pad(beyond(_times_fewer(self.counts[:-1, :-1]).clip(1) / _FEWER), (0, 1))


@dataclass(frozen=True)
class Pairs(Check):
    name: ClassVar = "pairs"
    compares_cells: ClassVar = True

    # Between the bins of each number. A category's code is its bin.
    edges: dict[int, Floats] = field(default_factory=dict)
    pairs: tuple[Pair, ...] = ()

    @classmethod
    def saved(cls) -> Codec:
        each = record(Pair, first=INTEGER, second=INTEGER, counts=ARRAY)
        return record(cls, edges=by_place(ARRAY), pairs=many(each))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        """The pairs worth counting. Two smooth numbers are left to the relations."""
        some, measures = sample.matrix[:_SEARCHED_ROWS], sample.layout.numeric_width
        first_category, levels = (
            sample.layout.first_category,
            [len(each.levels) for each in sample.layout.categorical],
        )
        sizes = {first_category + place: count + 2 for place, count in enumerate(levels[:_MOST_COLUMNS])}
        discrete, edges = set(sizes), {}
        for column in range(min(measures, _MOST_COLUMNS - len(sizes))):
            values = np.sort(some[:, column][np.isfinite(some[:, column])])
            distinct, counts = np.unique(values, return_counts=True)
            eighths = np.unique(values[len(values) * np.arange(1, BINS) // BINS]) if len(values) else distinct
            edges[column] = distinct[:-1] if len(distinct) <= BINS else eighths
            sizes[column] = len(edges[column]) + 2
            if BINS * counts.max(initial=0) > len(values):
                discrete.add(column)
        if not discrete:
            return cls()
        bins = {column: _binned(some[:, column], edges.get(column), size) for column, size in sizes.items()}
        found = []
        for first, second in combinations(sizes, 2):
            shape = sizes[first], sizes[second]
            if (
                discrete.intersection((first, second))
                and min(shape) > 2
                and shape[0] * shape[1] <= _MOST_CELLS
            ):
                table = _counted(bins[first] * shape[1] + bins[second], shape)
                # More rows may yet show the cells to be emptier.
                if (times := _times_fewer(table[:-1, :-1]).max()) > _FEWER / 3:
                    found.append((-times, first, second, table))
        pairs = tuple(Pair(*each[1:]) for each in sorted(found, key=lambda each: each[:3])[:_MOST_PAIRS])
        used = {column for pair in pairs for column in (pair.first, pair.second)}
        return cls({column: edges[column] for column in sorted(used & edges.keys())}, pairs)

    def count(self, cells: Cells) -> States:
        return States(
            Counts(_counted(places, pair.counts.shape)) for pair, places in self._places(cells.matrix)
        )

    @property
    def counts(self) -> States:
        return States(Counts(pair.counts) for pair in self.pairs)

    def learn(self, evidence: Evidence, counts: States) -> Self:
        pairs = (replace(pair, counts=table.values) for pair, table in zip(self.pairs, counts, strict=True))
        return replace(self, pairs=tuple(pair for pair in pairs if pair.scores.max() > THRESHOLD))

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for pair, places in self._places(cells.matrix):
            if len(failed := np.flatnonzero((pair.scores > THRESHOLD).take(places))):
                score = pair.scores.take(places[failed])
                one, other = np.divmod(places[failed], pair.counts.shape[1])
                for column, partner, table, given in (
                    (pair.first, pair.second, pair.counts.T, other),
                    (pair.second, pair.first, pair.counts, one),
                ):
                    usual = None if column in self.edges else table[:, :-1].argmax(axis=1)[given]
                    yield Failure(PAIR, column, failed, score, partner, usual)

    def _places(self, rows: Floats) -> Iterator[tuple[Pair, Ints]]:
        bins: dict[int, Ints] = {}
        for pair in self.pairs:
            for column, size in zip((pair.first, pair.second), pair.counts.shape, strict=True):
                if column not in bins:
                    bins[column] = _binned(rows[:, column], self.edges.get(column), size)
            yield pair, bins[pair.first] * pair.counts.shape[1] + bins[pair.second]


def _binned(values: Floats, edges: Floats | None, size: int) -> Ints:
    if edges is None:
        return np.fmin(values, size - 1).astype(np.int16)
    # So few comparisons are several times faster than a search.
    bins = np.isnan(values) * np.int8(size - 1)
    for edge in edges:
        bins += values > edge
    return bins.astype(np.int16)


def _counted(cells: Ints, shape: tuple[int, ...]) -> Floats:
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def _times_fewer(counts: Floats) -> Floats:
    """Than chance would give, as the geometric mean for the cell and for all nearly empty cells together."""
    by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    empty = (counts - 1 <= _NEARLY_EMPTY * by_chance) & (by_chance >= 1)
    together = by_chance[empty].sum() / (counts[empty].sum() + 1)
    return np.sqrt(together * by_chance / counts.clip(1)) * empty
