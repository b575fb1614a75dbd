"""A value that two rows share, in a column of numbers or dates that is otherwise unique by design.

It is a fact about one table and no rule for others. So only a scan learns it, and a saved model forgets it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.meanings import repeats_by_chance
from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE, floats
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import (
    Codec,
    record,
)
from sdcor_spark.core.stats.votes import MOST_LINES
from sdcor_spark.core.sums import ByKey

REPEATED = Problem("repeated", "{column} is in more than one row; its other values are each in one")

_MOST_REPEATED = 0.01
_BEYOND_CHANCE = 10
_MOST_COLUMNS = 3
_NO_LIMIT = np.uint64(2**64 - 1)
# One of each two rows is sound.
_SCORE = THRESHOLD + 1


@dataclass(frozen=True)
class _LowestHashes:
    """Every row's hash, or past the limit the lowest of them. So a value that is kept has all its rows."""

    parts: tuple[Ints, ...]
    limit: np.uint64 = _NO_LIMIT

    def __add__(self, other: "_LowestHashes") -> "_LowestHashes":
        limit = min(self.limit, other.limit)
        both = _LowestHashes(self._under(limit) + other._under(limit), limit)
        return both.cut() if sum(map(len, both.parts)) > 1.5 * MOST_LINES else both

    def _under(self, limit: np.uint64) -> tuple[Ints, ...]:
        return self.parts if limit == self.limit else tuple(each[each < limit] for each in self.parts)

    def __reduce__(self) -> tuple:
        cut = self.cut()
        return _LowestHashes, (cut.parts, cut.limit)

    def cut(self) -> "_LowestHashes":
        hashes = np.concatenate(self.parts)
        if len(hashes) <= MOST_LINES:
            return _LowestHashes((hashes,), self.limit)
        hashes.partition(MOST_LINES)
        lowest, limit = hashes[:MOST_LINES], hashes[MOST_LINES]
        return _LowestHashes((lowest[lowest < limit],), limit)


@dataclass(frozen=True)
class Repeats(Check):
    name: ClassVar = "repeats"
    reads_text: ClassVar = True

    repeated: dict[int, Ints] = field(default_factory=dict)  # hashes, by column

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, "repeated")

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        layout = sample.layout
        columns = [
            *filter(layout.is_date, range(layout.first_category)),
            *range(layout.first_text, layout.first_item),
        ]
        unique = [column for column in columns if _is_unique_by_design(_numbers(sample, column))]
        return cls({column: np.empty(0, np.uint64) for column in unique[:_MOST_COLUMNS]})

    def count(self, cells: Cells) -> ByKey:
        found = ByKey()
        for column in self.repeated:
            keys = cells.hashes(column)
            found[column] = _LowestHashes((keys[keys > 0],))
        return found

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        repeated = {}
        for column, seen in counts.items():
            hashes = np.sort(seen.cut().parts[0])
            later = hashes[1:][hashes[1:] == hashes[:-1]]
            values = np.unique(later)
            if 0 < len(values) + len(later) <= _MOST_REPEATED * len(hashes):
                repeated[column] = values
        return type(self)(repeated)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, hashes in self.repeated.items():
            if column in cells.arrow:
                yield Failure(
                    REPEATED,
                    column,
                    np.flatnonzero(np.isin(cells.hashes(column), hashes)),
                    _SCORE,
                    is_telling=True,
                )


def _numbers(sample: Cells, column: int) -> Floats:
    """An identifier's digits stand for it."""
    if column < sample.layout.first_text:
        return sample.matrix[:, column]
    if (integers := sample.integers(column)) is not None:
        return floats(integers)
    text = sample.text(column)
    if not text or len(text.distinct.unique()) < (1 - _MOST_REPEATED) * text.counts.sum():
        return np.empty(0)
    digits = pc.struct_field(pc.extract_regex(text.distinct, r"^\D*(?P<digits>\d{1,15})(?:\.0)?$"), "digits")
    return text.by_row(floats(digits.cast(pa.int64())), np.nan)


def _is_unique_by_design(numbers: Floats) -> bool:
    numbers = numbers[np.abs(numbers) < EXACT_IN_A_DOUBLE].round()
    distinct = np.unique(numbers)
    repeats = len(numbers) - len(distinct)
    return repeats <= _MOST_REPEATED * len(numbers) and repeats_by_chance(distinct) > _BEYOND_CHANCE * (
        repeats + 1
    )
