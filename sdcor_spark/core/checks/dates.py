"""Two dates of one row: which comes first, and how far apart they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.checks.failures import RECURRING_SHARE, THRESHOLD, Failure, Kind
from sdcor_spark.core.checks.tails import ENDLESS, Tail, tail_of

_MOST_DATES = 12
_DAY = 86_400.0


@dataclass(frozen=True)
class DateOrder:
    earlier: int
    later: int
    usual: float  # seconds between them
    tail: Tail  # of the seconds beyond that

    def failures(self, rows: Floats) -> Iterator[Failure]:
        apart = rows[:, self.later] - rows[:, self.earlier]
        backward, late = np.flatnonzero(apart < 0), np.flatnonzero(apart - self.usual > self.tail.end)
        for failed, kind, score in (
            (backward, Kind.ORDER, 2 * THRESHOLD),
            (late, Kind.INTERVAL, self.tail.score(apart[late] - self.usual)),
        ):
            if len(failed):
                expected = rows[failed, self.earlier] + self.usual
                yield Failure(kind, self.later, failed, score, self.earlier, expected)


def date_orders(sample: Floats, dates: list[int], false_share: float) -> Iterator[DateOrder]:
    for one, other in combinations(dates[:_MOST_DATES], 2):
        both = sample[:, [one, other]]
        both = both[~np.isnan(both).any(axis=1)]
        apart = both[:, 1] - both[:, 0]
        if RECURRING_SHARE * len(apart) < 1 / 2:
            continue
        if np.sum(apart < 0) > np.sum(apart > 0):
            one, other, apart = other, one, -apart
        if np.sum(apart < 0) > max(1, RECURRING_SHARE * len(apart)):
            continue
        apart = np.sort(apart[apart >= 0])
        usual = float(apart[len(apart) // 2])
        tail = tail_of(apart - usual, len(apart), false_share)
        # The time since a date of birth only grows. Dates that move together keep their distance.
        together = (
            np.quantile(apart, 0.9) - usual < np.ptp(np.quantile(both, [0.5, 0.9], axis=0), axis=0).min() / 2
        )
        whole_days = not (apart % _DAY).any()
        yield DateOrder(
            one, other, usual, replace(tail, end=tail.end + _DAY * whole_days) if together else ENDLESS
        )
