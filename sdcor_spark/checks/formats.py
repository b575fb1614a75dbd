"""Text whose format hardly any other value of its column has: a lost prefix, a cut code, a stray sign."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import Failure, Problem, scores_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.formats import Grain, exact_formats, formats
from sdcor_spark.columns.profile import VALUE_COUNTS, ValueCounts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.records import (
    ARRAY,
    NUMBER,
    Codec,
    by_place,
    record,
)
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.sums import ByKey

FORMAT = Problem("format", "{column} has a format that is hardly ever seen")

# Names have a long tail of formats. Stray formats together are this many times as rare as the next one.
_LEAP = 20
_MOST_FORMATS = 200
# Fewer different values show nothing of the next one's format.
_FEWEST_VALUES = 20
_RARE_CATEGORY = 0.0005


@dataclass(frozen=True)
class FormatCounts:
    """Of one column at one grain."""

    formats: ValueCounts
    rows: float  # more than those of its formats, if it has too many to keep

    def __add__(self, other: "FormatCounts") -> "FormatCounts":
        return FormatCounts(self.formats + other.formats, self.rows + other.rows)

    def weighted(self, weight: float) -> "FormatCounts":
        return FormatCounts(self.formats.weighted(weight), self.rows * weight)

    @cached_property
    def verdicts(self) -> tuple[pa.Array, Floats]:
        """The known formats, and the score of each and then of any other. 0 is for an ordinary one."""
        known = self.formats.counts
        names = sorted(known, key=lambda each: (known[each], each))
        sizes = np.array([known[each] for each in names])
        # A cut just below each format leaves so many stray rows.
        strays = self.rows - sizes.sum() + sizes.cumsum() - sizes
        odds = np.minimum(sizes / (strays + 0.5) / _LEAP, RECURRING_SHARE * self.rows / np.maximum(strays, 1))
        best_above = np.maximum.accumulate(np.append(odds, 0)[::-1])[::-1]
        unseen, *scores = scores_of(best_above)
        # Where numbers already vary in length, one more digit is only a matter of time.
        growing = (
            each for each in names if each.endswith("99") and _LEAP * known.get(each[:-1], 0) > known[each]
        )
        longer = [each + "9" for each in growing if each + "9" not in known]
        return pa.array(names + longer, pa.string()), np.array([*scores, *np.zeros(len(longer)), unseen])


@dataclass(frozen=True)
class Formats(Check):
    name: ClassVar = "formats"
    reads_text: ClassVar = True
    gives_odds: ClassVar = True
    counts_every_row: ClassVar = False

    # By column and grain, where nearly all values have one of a few formats. None before it has learnt.
    regular: dict[int, dict[int, FormatCounts]] | None = None
    common_codes: dict[int, Ints] = field(default_factory=dict)  # of each column of categories

    @classmethod
    def saved(cls) -> Codec:
        each = record(FormatCounts, formats=VALUE_COUNTS, rows=NUMBER)
        return record(cls, regular=by_place(by_place(each)), common_codes=by_place(ARRAY))

    def count(self, cells: Cells) -> ByKey:
        found = ByKey()
        for column in cells.text_columns:
            grains = list(Grain) if self.regular is None else list(self.regular.get(column, ()))
            text = cells.text(column)
            if not (grains and text) or (self.regular is None and len(text.distinct) < _FEWEST_VALUES):
                continue
            exact = exact_formats(CodedText.apart(text.distinct))
            rows, found[column] = text.counts * ~is_blank(text.distinct), ByKey()
            for grain in grains:
                coarse = exact.mapped(formats(exact.distinct, Grain(grain)))
                sizes = ValueCounts.of(coarse.distinct, np.bincount(coarse.places, rows), _MOST_FORMATS)
                found[column][int(grain)] = FormatCounts(sizes, float(rows.sum()))
        return found

    @property
    def counts(self) -> ByKey:
        return ByKey({column: ByKey(grains) for column, grains in (self.regular or {}).items()})

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        regular = {
            column: {grain: each for grain, each in grains.items() if each.verdicts[1].any()}
            for column, grains in counts.items()
        }
        layout, common = evidence.layout, dict[int, Ints]()
        for column, each in enumerate(layout.categorical, layout.first_category):
            rows = each.rows_by_code(evidence.profile.columns[column])
            common[column] = 1 + np.flatnonzero(rows[1:] > np.clip(rows.sum() * _RARE_CATEGORY, 2, None))
        return type(self)({column: grains for column, grains in regular.items() if grains}, common)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column in cells.text_columns:
            if not (grains := (self.regular or {}).get(column)):
                continue
            integers = cells.integers(column)
            exact = exact_formats(cells.text(column) if integers is None else integers)
            scores = np.zeros(len(exact.distinct))
            for grain, each in grains.items():
                known, by_format = each.verdicts
                places = pc.index_in(formats(exact.distinct, Grain(grain)), known).fill_null(len(known))
                scores = np.maximum(scores, by_format[places.to_numpy()])
            rows = exact.rows_where((scores > 0) & ~is_blank(exact.distinct))
            if column < cells.layout.first_text:
                rows = rows[self._is_rare_category(cells, column, rows)]
            if len(rows):
                yield Failure(FORMAT, column, rows, scores[exact.places[rows]])

    def _is_rare_category(self, cells: Cells, column: int, rows: Ints) -> Bools:
        """Another spelling of a common category is that category."""
        return ~np.isin(cells.matrix[rows, column], self.common_codes[column])


def is_blank(texts: pa.Array) -> Bools:
    return pc.equal(pc.ascii_trim_whitespace(texts), "").to_numpy(zero_copy_only=False)
