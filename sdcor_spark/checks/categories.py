"""One category at a time: a value that the column does not otherwise have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import RARE_SHARE, THRESHOLD, Failure, Problem, beyond, rarity
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import ARRAY, Codec, by_place, record
from sdcor_spark.core.recurring import RECURRING_SHARE

RARE = Problem("rare", "{column} has a value that is hardly ever seen")

# The next rarest category is this many times as common as a stray value that came once. Slips seldom repeat,
# so one that does must be further below it, up to the second figure.
_LEAP, _LONGEST_LEAP = 8, 60


@dataclass(frozen=True)
class Levels:
    """Of one column. Each array has a place for each code."""

    counts: Floats
    scores: Floats  # 0 for an ordinary category

    @classmethod
    def of(cls, counts: Floats) -> Self:
        rows, scores = counts.sum(), np.zeros(len(counts))
        # Where categories keep turning up once, another new one is no surprise (Good and Turing).
        if (times := rarity(counts[0] + counts[1:][counts[1:] <= 1].sum() + 1, rows)) > 1:
            scores[counts == 0] = scores[0] = beyond(times)
        # Small countries come in all sizes. Stray values lie below a leap in the sizes.
        ordered = np.sort(counts[counts > 0])
        times = RECURRING_SHARE / RARE_SHARE * rarity(ordered.cumsum()[:-1], rows)
        needed = np.clip(_LEAP * ordered[:-1], _LEAP, _LONGEST_LEAP)
        leaps = np.flatnonzero((ordered[1:] >= needed * ordered[:-1]) & (times > 1))
        if len(leaps):
            scores[(counts > 0) & (counts <= ordered[leaps[-1]])] = beyond(times[leaps[-1]])
        return cls(counts, scores)

    def failures(self, column: int, codes: Floats) -> Iterator[Failure]:
        # After the known codes come one place for all that are newer than these counts, and one for gaps.
        scores = np.append(self.scores, [self.scores[0], 0.0])
        places = np.fmin(np.minimum(codes, len(scores) - 2), len(scores) - 1).astype(np.intp)
        rows = np.flatnonzero((scores > THRESHOLD).take(places))
        if len(rows):
            yield Failure(RARE, column, rows, scores[places[rows]])


@dataclass(frozen=True)
class Categories(Check):
    name: ClassVar = "categories"

    columns: dict[int, Levels] = field(default_factory=dict)

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, columns=by_place(record(Levels, counts=ARRAY, scores=ARRAY)))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        layout, columns = evidence.layout, {}
        for column, each in enumerate(layout.categorical, layout.first_category):
            columns[column] = Levels.of(each.rows_by_code(evidence.profile.columns[column]))
        return type(self)(columns)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, levels in self.columns.items():
            yield from levels.failures(column, cells.matrix[:, column])

    def make_possible(self, expected: Floats) -> None:
        for column, levels in self.columns.items():
            expected[np.isnan(expected[:, column]), column] = levels.counts.argmax()
