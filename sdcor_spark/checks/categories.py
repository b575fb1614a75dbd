"""One category at a time: a slip of the keyboard, or a value that the column does not otherwise have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem, beyond, rarity
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import ARRAY, Codec, by_place, record

MISSPELT = Problem("misspelt", "{column} looks like a misspelling of a common value")
RARE = Problem("rare", "{column} has a value that is hardly ever seen")

# A slip is this many times as rare as the spelling that was meant, or as the next rarest category.
_RARER = 60
# Shorter names are one letter from each other by design.
_SHORTEST = 4


@dataclass(frozen=True)
class Levels:
    """Of one column. Each array has a place for each code."""

    counts: Floats
    scores: Floats  # 0 for an ordinary category
    meant: Ints  # the code that a misspelt one stands for, or 0

    @classmethod
    def of(cls, levels: Sequence[str], counts: Floats) -> Self:
        rows, scores = counts.sum(), np.zeros(len(counts))
        # Where categories keep turning up once, another new one is no surprise (Good and Turing).
        if (times := rarity(counts[0] + counts[1:][counts[1:] <= 1].sum() + 1, rows)) > 1:
            scores[counts == 0] = scores[0] = beyond(times)
        # Small countries come in all sizes. Stray values lie below a leap in the sizes.
        ordered = np.sort(counts[counts > 0])
        leaps = (ordered[1:] >= _RARER * ordered[:-1]) & (rarity(ordered.cumsum()[:-1], rows) > 1)
        if leaps.any():
            last = np.flatnonzero(leaps)[-1]
            strays = (counts > 0) & (counts <= ordered[last])
            scores[strays] = beyond(rarity(ordered[: last + 1].sum(), rows))
        meant = meant_codes(levels, counts)
        as_slips = beyond(counts[meant].clip(1) / counts.clip(1) / _RARER)
        scores = np.where(meant > 0, np.maximum(scores, as_slips), scores)
        return cls(counts, scores, meant)

    def failures(self, column: int, codes: Floats) -> Iterator[Failure]:
        # After the known codes come one place for all that are newer than these counts, and one for gaps.
        scores = np.append(self.scores, [self.scores[0], 0.0])
        places = np.fmin(np.minimum(codes, len(scores) - 2), len(scores) - 1).astype(np.intp)
        rows = np.flatnonzero((scores > THRESHOLD).take(places))
        meant = np.append(self.meant, 0)[places[rows]]
        for problem, own in (MISSPELT, meant > 0), (RARE, meant == 0):
            if own.any():
                expected = np.where(meant[own] > 0, meant[own], self.counts.argmax())
                yield Failure(problem, column, rows[own], scores[places[rows[own]]], expected=expected)


@dataclass(frozen=True)
class Categories(Check):
    name: ClassVar = "categories"

    columns: dict[int, Levels] = field(default_factory=dict)

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, columns=by_place(record(Levels, counts=ARRAY, scores=ARRAY, meant=ARRAY)))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        layout, columns = evidence.layout, {}
        for column, each in enumerate(layout.categorical, layout.first_category):
            columns[column] = Levels.of(each.levels, each.rows_by_code(evidence.profile.columns[column]))
        return type(self)(columns)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, levels in self.columns.items():
            yield from levels.failures(column, cells.matrix[:, column])

    def make_possible(self, expected: Floats) -> None:
        for column, levels in self.columns.items():
            expected[np.isnan(expected[:, column]), column] = levels.counts.argmax()


def meant_codes(levels: Sequence[str], counts: Floats) -> Ints:
    """Two names are one slip apart if dropping a letter from either or both makes them equal."""
    meant, commonest = np.zeros(len(counts), np.int64), {}
    rare = np.flatnonzero((rarity(counts, counts.sum()) > 1) & (_RARER * counts <= counts.max()))
    if not rare.any():
        return meant
    for code in np.argsort(counts[1:], kind="stable") + 1:
        if len(name := levels[code - 1]) >= _SHORTEST and counts[code] >= _RARER:
            commonest.update(dict.fromkeys(_shortened(name), code))
    for code in rare[rare > 0]:
        near = [commonest[each] for each in _shortened(levels[code - 1]) if each in commonest]
        if near and counts[best := max(sorted(near), key=counts.__getitem__)] > _RARER * max(counts[code], 1):
            meant[code] = best
    return meant


def _shortened(name: str) -> set[str]:
    """Digits and lone letters stay: shop 12 is no slip for shop 1, nor plan D for plan A."""
    name = name.casefold()
    kept = {label.start() for label in re.finditer(r"\d|(?<![^\W_])[^\W_](?![^\W_])", name)}
    return {name} | {name[:at] + name[at + 1 :] for at in range(len(name)) if at not in kept}
