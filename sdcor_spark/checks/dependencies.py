"""One column settles another, as a product's code settles its name and price.

The sample shows which columns do. Every row then votes on its key's values, and those that lose are flagged.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import LONGEST_ODDS, Failure, Problem, beyond
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Bools, Floats, Ints, has_gaps
from sdcor_spark.core.hash_index import HashIndex
from sdcor_spark.core.records import (
    ARRAY,
    INTEGER,
    Codec,
    many,
    record,
)
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.stats.votes import Lines, Votes
from sdcor_spark.core.sums import Counts, States

DEPENDENCY = Problem("dependency", "{column} differs from that of the other rows with this {other}")

# Of the pairs of rows that share a key, at most this share may differ, and many times fewer than by chance.
MOST_DIFFERING, _BEYOND_CHANCE = 0.02, 20
FEWEST_PAIRS, _MOST_PAIRS = 50, 4_000
# These bound the work.
MOST_COLUMNS, _MOST_KEYS, _MOST_SETTLED = 80, 12, 12
_MANY_KEYS = 100_000
# A value wins with this many times the rows of all the others. Slips seldom repeat, so a row weighs the
# square of its value's rows, up to these.
_MAJORITY, _MOST_REPEATS = 3, 8
# The odds are even where this share of all rows lose, for a key of so many rows.
# More rows raise them, to a point.
LOSING_SHARE, _TELLING_ROWS, _MOST_TELLING = 0.003, 5, 4
_UNSETTLED, _GAP = np.uint64(0), np.uint64(1)


@dataclass(frozen=True)
class Dependency:
    key: int
    columns: tuple[int, ...]  # that it settles
    keys: Ints = field(default_factory=lambda: np.empty(0, np.uint64))  # hashes
    # For each column and key: a number's bits or a text's hash, as `_values` gives them.
    winners: Ints = field(default_factory=lambda: np.empty((0, 0), np.uint64))
    rows: Floats = field(default_factory=lambda: np.empty(0))  # of each key
    losing: Floats = field(default_factory=lambda: np.empty(0))  # each column's share of losing rows

    def votes(self, cells: Cells) -> Votes | None:
        if not _has_columns(cells, (self.key, *self.columns)):
            return None
        keys, values = _keys(cells, self.key), np.array([_values(cells, each) for each in self.columns])
        if not keys.all():
            given = np.flatnonzero(keys)
            keys, values = keys[given], values.take(given, axis=1)
        return Votes.of(keys, values)

    @property
    def won(self) -> Votes | None:
        """Votes that would give the same winners again."""
        return Votes((Lines(self.keys, self.winners, self.rows).in_order(),)) if len(self.keys) else None

    @property
    def lost(self) -> Counts | None:
        """Each column's losing rows. They have no votes in `won`, and still show how weak the rule is."""
        return Counts((self.losing * (self.rows - 1).sum() - 1).clip(0)) if len(self.keys) else None

    def elected(self, votes: Votes, lost: Counts | None) -> "Dependency":
        (lines,) = votes.merged().parts
        place, keys = pd.factorize(lines.key)
        rows = np.bincount(place, lines.rows, len(keys))
        winners = np.zeros((len(self.columns), len(keys)), np.uint64)
        winners[:, place] = lines.values
        # Most keys have one line, and need no count.
        disputed = np.flatnonzero(np.bincount(place)[place] > 1)
        losers = np.ones(len(self.columns)) + (lost.values if lost else 0)
        for number, values in enumerate(lines.values):
            own, _ = pd.factorize(together([lines.key[disputed], values[disputed]], len(disputed)))
            support = np.bincount(own, lines.rows[disputed])[own]
            weight = lines.rows[disputed] * np.minimum(support, _MOST_REPEATS) ** 2
            others = (
                np.bincount(place[disputed], weight, len(keys))[place[disputed]]
                - np.bincount(own, weight)[own]
            )
            wins = support >= _MAJORITY * others.round(3)
            winners[number, place[disputed]] = _UNSETTLED
            winners[number, place[disputed][wins]] = values[disputed][wins]
            # A key with no clear winner shows the rule to be weak, too.
            most = np.zeros(len(keys))
            np.maximum.at(most, place[disputed], support)
            losers[number] += (rows - most)[most > 0].sum()
        losing = losers / max((rows - 1).clip(0).sum(), 1)
        # A key with no winner is kept too, or an update's first few rows of it would settle it.
        kept = np.flatnonzero(rows >= _MAJORITY)
        sizes = rows[kept].astype(np.float32)
        return Dependency(self.key, self.columns, keys[kept], winners.take(kept, axis=1), sizes, losing)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        if not (len(self.keys) and _has_columns(cells, (self.key,))):
            return
        place = self._index.places(_keys(cells, self.key))
        for column, winners, losing in zip(self.columns, self.winners, self.losing, strict=True):
            if not _has_columns(cells, (column,)):
                continue
            winner = winners.take(place)
            rows = np.flatnonzero(winner != _values(cells, column))
            rows = rows[(place[rows] >= 0) & (winner[rows] != _UNSETTLED)]
            odds = LOSING_SHARE / losing * np.minimum(self.rows[place[rows]] / _TELLING_ROWS, _MOST_TELLING)
            rows, odds = rows[odds > LONGEST_ODDS], odds[odds > LONGEST_ODDS]
            if len(rows):
                expected = _numbers(winner[rows]) if column < cells.layout.first_text else None
                yield Failure(DEPENDENCY, column, rows, beyond(odds), self.key, expected)

    def __getstate__(self) -> dict:
        return {name: each for name, each in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> HashIndex:
        return HashIndex(self.keys)


@dataclass(frozen=True)
class Dependencies(Check):
    name: ClassVar = "dependencies"
    compares_cells: ClassVar = True
    reads_text: ClassVar = True
    gives_odds: ClassVar = True
    counts_flagged_rows: ClassVar = True

    dependencies: tuple[Dependency, ...] = ()

    @classmethod
    def saved(cls) -> Codec:
        each = record(
            Dependency,
            key=INTEGER,
            columns=many(INTEGER),
            keys=ARRAY,
            winners=ARRAY,
            rows=ARRAY,
            losing=ARRAY,
        )
        return record(cls, dependencies=many(each))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        """The keys that settle the most columns which no key before them does."""
        values = {column: _values(sample, column) for column in sample.single_columns[::-1][:MOST_COLUMNS]}
        codes = {column: _coded(each) for column, each in values.items() if _repeats(each) >= FEWEST_PAIRS}
        by_chance = {
            column: float(1 - np.sum((np.bincount(each) / len(each)) ** 2)) for column, each in codes.items()
        }
        settled = {key: _settled_by(key, _keys(sample, key) > 0, codes, by_chance) for key in codes}

        chosen: list[Dependency] = []
        covered: set[int] = set()
        for _ in range(_MOST_KEYS):
            key = max(
                settled,
                key=lambda each: (len(set(settled[each]) - covered), len(settled[each]), -each),
                default=None,
            )
            if key is None or not settled[key]:
                break
            is_large = 1 / max(1 - by_chance[key] - 1 / len(sample), 1e-12) > _MANY_KEYS
            # In rows that were loaded twice, any varied column seems to settle all the others.
            adds_nothing = key in covered or len(settled[key]) == len(codes) - 1
            columns = settled.pop(key)[:_MOST_SETTLED]
            if not (is_large and adds_nothing):
                chosen.append(Dependency(key, tuple(columns)))
                covered.update(columns)
        return cls(tuple(chosen))

    def count(self, cells: Cells) -> States:
        return States(States((each.votes(cells), None)) for each in self.dependencies)

    @property
    def counts(self) -> States:
        return States(States((each.won, each.lost)) for each in self.dependencies)

    def learn(self, evidence: Evidence, counts: States) -> Self:
        pairs = zip(self.dependencies, counts, strict=True)
        return type(self)(
            tuple(each.elected(votes, lost) if votes else each for each, (votes, lost) in pairs)
        )

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for dependency in self.dependencies:
            yield from dependency.failures(cells)


def _repeats(values: Ints) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _coded(values: Ints) -> Ints:
    """In the smallest type, which NumPy sorts by radix."""
    codes, distinct = pd.factorize(values)
    return codes.astype(np.min_scalar_type(len(distinct)))


def _settled_by(key: int, is_given: Bools, codes: dict[int, Ints], by_chance: dict[int, float]) -> list[int]:
    """Each row is compared with the next that has its key."""
    rows = np.flatnonzero(is_given)
    rows = rows[np.argsort(codes[key][rows], kind="stable")]
    pairs = np.flatnonzero(codes[key][rows[1:]] == codes[key][rows[:-1]])
    pairs = pairs[:: max(1, len(pairs) // _MOST_PAIRS)]
    if len(pairs) < FEWEST_PAIRS:
        return []
    first, second = rows[pairs], rows[pairs + 1]
    found = []
    for column, values in codes.items():
        differing = (np.count_nonzero(values[first] != values[second]) + 1) / len(pairs)
        # A key that is mostly one value says little of the others' rows.
        paired = 1 - np.sum((np.bincount(values[first]) / len(pairs)) ** 2)
        if column != key and differing <= min(
            MOST_DIFFERING, min(paired, by_chance[column]) / _BEYOND_CHANCE
        ):
            found.append((differing, column))
    return [column for _, column in sorted(found)]


def _has_columns(cells: Cells, columns: tuple[int, ...]) -> bool:
    return all(column in cells.arrow for column in columns)


def _keys(cells: Cells, column: int) -> Ints:
    """0 for a gap, and for a category that has no code."""
    hashes = cells.hashes(column)
    is_category = cells.layout.first_category <= column < cells.layout.first_text
    return hashes * (cells.matrix[:, column] > 0) if is_category else hashes


def _values(cells: Cells, column: int) -> Ints:
    """Never `_UNSETTLED`, but for a category that has no code. A gap is a value like any other."""
    if column >= cells.layout.first_text:
        return cells.hashes(column) | _GAP
    numbers = cells.matrix[:, column]
    bits = ~(numbers + 0.0).view(np.uint64)
    if has_gaps(numbers):
        bits[np.isnan(numbers)] = _GAP
    return bits * (numbers != 0) if column >= cells.layout.first_category else bits


def _numbers(values: Ints) -> Floats:
    return (~values).view(np.float64)
