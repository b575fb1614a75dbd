"""A cell that its column cannot read: a word among numbers, or a date that cannot be."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.formats import Grain, exact_formats, formats
from sdcor_spark.columns.profile import VALUE_COUNTS, ValueCounts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.records import (
    TEXT,
    Codec,
    by_place,
    many,
    record,
)
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE
from sdcor_spark.core.sums import ByKey

NOT_A_NUMBER = Problem("unreadable", "{column} is not a number like the others")
NOT_A_DATE = Problem("unreadable", "{column} is not a date like the others")
OTHER_LENGTH = Problem("unreadable", "{column} is in an array of another length than the others")

_SCORE = 3 * THRESHOLD
# However many formats the unreadable cells have, more than this share of them is a fault in bulk.
_MOST_FLAGGED = 0.01
_FEW = 3


@dataclass(frozen=True)
class Unreadable(Check):
    name: ClassVar = "unreadable"
    reads_text: ClassVar = True

    seen: dict[int, ValueCounts] = field(
        default_factory=dict
    )  # the formats of each column's unreadable cells
    usual: dict[int, tuple[str, ...]] = field(default_factory=dict)  # those that recur, such as <0.5

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, seen=by_place(VALUE_COUNTS), usual=by_place(many(TEXT)))

    def count(self, cells: Cells) -> ByKey:
        found = {column: _formats(cells, column, rows) for column, rows in unreadable_cells(cells)}
        return ByKey({column: ValueCounts.of(each.distinct, each.counts) for column, each in found.items()})

    @property
    def counts(self) -> ByKey:
        return ByKey(self.seen)

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        rows, usual = evidence.profile.rows, {}
        recurring = max(RECURRING_SHARE * rows, RECURRING_ROWS)
        for column, seen in counts.items():
            names = sorted(seen.counts, key=lambda name: (seen.counts[name], name))
            sizes = np.array([seen.counts[name] for name in names])
            is_usual = (sizes >= recurring) | (sizes.cumsum() > max(_MOST_FLAGGED * rows, _FEW))
            usual[column] = tuple(name for name, each in zip(names, is_usual, strict=True) if each)
        return type(self)(dict(counts), usual)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, rows in unreadable_cells(cells):
            if usual := self.usual.get(column):
                found = _formats(cells, column, rows)
                is_usual = pc.is_in(found.distinct, pa.array(usual)).to_numpy(zero_copy_only=False)
                rows = rows[found.rows_where(~is_usual)]
            problem = NOT_A_DATE if cells.layout.is_date(column) else NOT_A_NUMBER
            is_array = cells.arrow[column].type.num_fields
            yield Failure(OTHER_LENGTH if is_array else problem, column, rows, _SCORE, is_telling=True)


def unreadable_cells(cells: Cells) -> Iterator[tuple[int, Ints]]:
    """Each column that has any, with their rows."""
    for column in cells.arrow:
        if column < cells.layout.first_category and len(rows := cells.unreadable(column)):
            yield column, rows


def _formats(cells: Cells, column: int, rows: Ints) -> CodedText:
    values = cells.arrow[column].take(rows)
    exact = exact_formats(
        CodedText.of(pa.repeat("[]", len(rows)) if values.type.num_fields else texts(values))
    )
    return exact.mapped(formats(exact.distinct, Grain.RUNS))
