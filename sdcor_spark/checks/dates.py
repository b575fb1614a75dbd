"""Two dates of one row: which comes first, and how far apart they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem
from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.checks.tails import ENDLESS, SAVED_TAIL, Tail, tail_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Role
from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.records import INTEGER, NUMBER, Codec, many, record
from sdcor_spark.core.recurring import RECURRING_SHARE

ORDER = Problem("order", "{column} is before {other}")
INTERVAL = Problem("interval", "{column} is unusually long after {other}")
# The same two, where the date that should come first is the odd one.
ORDER_OF_EARLIER = Problem("order", "{column} is after {other}")
INTERVAL_OF_EARLIER = Problem("interval", "{column} is unusually long before {other}")

_MOST_DATES = 12
_DAY = 86_400.0
# An order is a rule if unrelated dates would break it this many times as often.
_BEYOND_CHANCE = 10


@dataclass(frozen=True)
class DateOrder:
    earlier: int
    later: int
    usual: float  # seconds between them
    tail: Tail  # of the seconds beyond that
    slack: float  # seconds by which the later may come first
    first: float  # the span that holds nearly all of the earlier dates
    last: float

    def failures(self, rows: Floats, orders: Sequence["DateOrder"]) -> Iterator[Failure]:
        """`orders` are all those of the table."""
        apart = rows[:, self.later] - rows[:, self.earlier]
        backward = np.flatnonzero(apart < -self.slack)
        late = np.flatnonzero(apart - self.usual > self.tail.end)
        for failed, of_later, of_earlier, score in (
            (backward, ORDER, ORDER_OF_EARLIER, np.full(len(backward), 2 * THRESHOLD)),
            (late, INTERVAL, INTERVAL_OF_EARLIER, self.tail.score(apart[late] - self.usual)),
        ):
            if not len(failed):
                continue
            earlier_is_odd = self._earlier_is_odd(rows[failed], orders)
            for own, problem, column, other, step in (
                (~earlier_is_odd, of_later, self.later, self.earlier, self.usual),
                (earlier_is_odd, of_earlier, self.earlier, self.later, -self.usual),
            ):
                if own.any():
                    expected = rows[failed[own], other] + step
                    yield Failure(problem, column, failed[own], score[own], other, expected)

    def _earlier_is_odd(self, rows: Floats, orders: Sequence["DateOrder"]) -> Bools:
        """The row's other dates decide. Failing that, it is odd if it alone lies outside its span."""
        of_earlier, of_later = (_misfits(rows, each, orders) for each in (self.earlier, self.later))
        leaning = np.zeros(len(rows))
        for third in of_earlier.keys() & of_later.keys():
            leaning += np.nan_to_num(of_earlier[third] - of_later[third])
        given, implied = rows[:, self.earlier], rows[:, self.later] - self.usual
        is_outside = (given < self.first) | (given > self.last)
        is_alone_outside = is_outside & (self.first <= implied) & (implied <= self.last)
        return np.where(leaning == 0, is_alone_outside, leaning > 0)


def _misfits(rows: Floats, column: int, orders: Sequence[DateOrder]) -> dict[int, Floats]:
    """For each date that is in an order with the column: how far their gap is from the usual one."""
    misfits = {}
    for order in orders:
        if column in (order.earlier, order.later):
            other = order.later if column == order.earlier else order.earlier
            misfits[other] = np.abs(rows[:, order.later] - rows[:, order.earlier] - order.usual)
    return misfits


@dataclass(frozen=True)
class DateOrders(Check):
    name: ClassVar = "date orders"
    compares_cells: ClassVar = True

    orders: tuple[DateOrder, ...] = ()

    @classmethod
    def saved(cls) -> Codec:
        each = record(
            DateOrder,
            earlier=INTEGER,
            later=INTEGER,
            usual=NUMBER,
            tail=SAVED_TAIL,
            slack=NUMBER,
            first=NUMBER,
            last=NUMBER,
        )
        return record(cls, orders=many(each))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        dates = [column for column, role in enumerate(evidence.layout.roles) if role is Role.DATE]
        if len(dates) < 2:
            return type(self)()
        return type(self)(tuple(_orders(evidence.passing(Ranges).numbers, dates, evidence.false_share)))

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for order in self.orders:
            yield from order.failures(cells.numbers, self.orders)


def _orders(sample: Floats, dates: list[int], false_share: float) -> Iterator[DateOrder]:
    for one, other in combinations(dates[:_MOST_DATES], 2):
        both = sample[:, [one, other]]
        both = both[~np.isnan(both).any(axis=1)]
        apart = both[:, 1] - both[:, 0]
        if RECURRING_SHARE * len(apart) < 1 / 2:
            continue
        if np.sum(apart < 0) > np.sum(apart > 0):
            one, other, apart, both = other, one, -apart, both[:, ::-1]
        # Beside a timestamp, a date is any time of its day, in any zone.
        slack = 1.5 * _DAY * ((both % _DAY).any(axis=0).sum() == 1)
        backward = np.sum(apart < -slack)
        by_chance = np.sort(both[:, 1]).searchsorted(both[:, 0] - slack).mean()
        if backward > max(1, RECURRING_SHARE * len(apart)) or by_chance < _BEYOND_CHANCE * (backward + 1):
            continue
        apart = np.sort(apart[apart >= -slack])
        usual = float(apart[len(apart) // 2])
        tail = tail_of(apart - usual, len(apart), false_share)
        # The time since a date of birth only grows. Dates that move together keep their distance.
        together = (
            np.quantile(apart, 0.9) - usual < np.ptp(np.quantile(both, [0.5, 0.9], axis=0), axis=0).min() / 2
        )
        whole_days = not (apart % _DAY).any()
        tail = replace(tail, end=tail.end + _DAY * whole_days) if together else ENDLESS
        first, last = np.quantile(both[:, 0], [RECURRING_SHARE, 1 - RECURRING_SHARE]).tolist()
        yield DateOrder(one, other, usual, tail, float(slack), first, last)
