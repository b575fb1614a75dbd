"""Text that is missing, stands for a missing value, or was read in the wrong encoding."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import Failure, Problem, beyond, rarity
from sdcor_spark.checks.nulls import NULL
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.formats import is_garbled, is_placeholder
from sdcor_spark.columns.values import is_text
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import (
    ARRAY,
    Codec,
    by_place,
    record,
)
from sdcor_spark.core.sums import ByKey, Counts

PLACEHOLDER = Problem("placeholder", "{column} is blank or a placeholder; it almost never is")
GARBLED = Problem("garbled", "{column} looks like text in the wrong encoding")
PROBLEMS = NULL, PLACEHOLDER, GARBLED

# Unlike a gap, these are faults in any column, so they stay flagged until they recur.
_TIMES_AS_RARE = np.array([1.0, 3.0, 3.0])


@dataclass(frozen=True)
class Placeholders(Check):
    name: ClassVar = "placeholders"
    reads_text: ClassVar = True
    counts_every_row: ClassVar = False

    seen: dict[int, Floats] = field(default_factory=dict)  # rows with each of PROBLEMS, and then all rows

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, seen=by_place(ARRAY))

    def count(self, cells: Cells) -> ByKey:
        sizes = {
            column: [*map(len, rows_with_problems(cells, column)), len(cells)]
            for column in cells.text_columns
        }
        return ByKey({column: Counts(np.array(each, float)) for column, each in sizes.items()})

    @property
    def counts(self) -> ByKey:
        return ByKey({column: Counts(each) for column, each in self.seen.items()})

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        return type(self)({column: each.values for column, each in counts.items()})

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column in filter(self.seen.__contains__, cells.text_columns):
            nulls, placeholders, garbled, rows = self.seen[column]
            # Where placeholders are usual, a null is only another way to say the same.
            times = rarity(np.array([nulls + placeholders, placeholders, garbled]), rows) * _TIMES_AS_RARE
            for problem, found, each in zip(PROBLEMS, rows_with_problems(cells, column), times, strict=True):
                if len(found) and each > 1:
                    yield Failure(problem, column, found, beyond(each), is_telling=True)


def rows_with_problems(cells: Cells, column: int) -> tuple[Ints, Ints, Ints]:
    """For each of PROBLEMS. A category's gaps and rare words are for other checks."""
    none, values = np.empty(0, int), cells.arrow[column]
    is_category = column < cells.layout.first_text
    nulls = none
    if not is_category and (values.null_count or pa.types.is_floating(values.type)):
        nulls = np.flatnonzero(values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    text = cells.text(column) if is_text(values.type) else None
    if text is None:
        return nulls, none, none
    placeholders = none if is_category else text.rows_where(is_placeholder(text.distinct))
    return nulls, placeholders, text.rows_where(is_garbled(text.distinct))
