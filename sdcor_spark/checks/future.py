"""A date ahead of today, in a column that is otherwise in the past."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.date_parts import DAY
from sdcor_spark.core.records import (
    NUMBER,
    Codec,
    by_place,
    record,
)
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

FUTURE = Problem("future", "{column} is in the future; it almost never is")

# For time zones, and for clocks that run fast.
_SLACK = 2 * DAY
_SCORE = THRESHOLD + 2


@dataclass(frozen=True)
class FutureDates(Check):
    """The one check that reads the clock as it scores."""

    name: ClassVar = "future dates"

    leads: dict[int, float] = field(default_factory=dict)  # how far ahead each such column may be, in seconds

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, leads=by_place(NUMBER))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        numbers, latest = evidence.sample.numbers, {}
        for column in filter(evidence.layout.is_date, range(numbers.shape[1])):
            given = np.sort(numbers[np.isfinite(numbers[:, column]), column])
            if len(given) > RECURRING_ROWS:
                latest[column] = float(given[-1 - max(1, int(RECURRING_SHARE * len(given)))])
        past = {column: end for column, end in latest.items() if end <= time.time() + _SLACK}
        # In old rows a due date is past too. It shows itself by ending later than the dates that it follows.
        first_end = min(past.values(), default=0.0)
        return type(self)({column: _SLACK + 2 * (end - first_end) for column, end in past.items()})

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, lead in self.leads.items():
            if len(rows := np.flatnonzero(cells.numbers[:, column] > time.time() + lead)):
                yield Failure(FUTURE, column, rows, _SCORE)
