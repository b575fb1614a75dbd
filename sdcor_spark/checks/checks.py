"""All of a table's checks. Their limits come from the sample, and their counts from every row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from sdcor_spark.checks.categories import CategoryCheck
from sdcor_spark.checks.ranges import Range, null_failures
from sdcor_spark.checks.dates import DateOrder, date_orders
from sdcor_spark.checks.failures import Failure
from sdcor_spark.checks.joint import Joint
from sdcor_spark.checks.log_scale import LogScale
from sdcor_spark.checks.pairs import Pairs
from sdcor_spark.checks.relations import Relation, relations_of
from sdcor_spark.core.arrays import Bools, Floats, has_gaps
from sdcor_spark.core.column_kinds import ColumnKinds, Role
from sdcor_spark.core.recurring import RECURRING_SHARE

# The share of sound rows that all of a table's tails may flag between them, however many they are.
_BUDGET = 0.001
_FEWEST_SHARES = 24
_RELATION_ROWS, _RELATION_VALUES = 50_000, 600_000


@dataclass(frozen=True)
class Census:
    """Counts over every row, for what a sample cannot tell: "never" from "seldom"."""

    rows: float
    nulls: Floats
    negatives: Floats

    @classmethod
    def of(cls, rows: Floats) -> Self:
        nulls = np.count_nonzero(np.isnan(rows), axis=0) if has_gaps(rows) else np.zeros(rows.shape[1])
        negatives = [np.count_nonzero(column < 0) for column in rows.T]
        return cls(float(len(rows)), nulls.astype(float), np.array(negatives, float))

    def __add__(self, other: "Census") -> "Census":
        return Census(self.rows + other.rows, self.nulls + other.nulls, self.negatives + other.negatives)

    def weighted(self, weight: float) -> "Census":
        return Census(self.rows * weight, self.nulls * weight, self.negatives * weight)


@dataclass(frozen=True)
class Checks:
    census: Census
    categories: tuple[CategoryCheck, ...]
    pairs: Pairs
    ranges: tuple[Range, ...] = ()
    orders: tuple[DateOrder, ...] = ()
    logs: LogScale | None = None
    relations: tuple[Relation, ...] = ()
    joint: Joint | None = None

    def with_limits(
        self, sample: Floats, kinds: ColumnKinds, cluster_errors: Floats, joint_too: bool
    ) -> Self:
        roles, measures = kinds.roles(sample.shape[1]), kinds.measures(sample.shape[1])
        # Each number has two tails and may have a relation.
        false_share = _BUDGET / max(3 * measures, _FEWEST_SHARES)
        sample = np.asfortranarray(sample)
        ranges = tuple(
            Range.of(column, role, false_share) for column, role in zip(sample.T, roles, strict=False)
        )
        cells = replace(self, ranges=ranges, orders=(), logs=None, relations=(), joint=None)
        sound = sample[~_failing(cells._range_failures(sample), len(sample))]
        dates = [column for column, role in enumerate(roles) if role is Role.DATE]
        cells = replace(cells, orders=tuple(date_orders(cells._without_fillers(sound), dates, false_share)))
        if measures < 2:
            return cells
        some = sound[: min(_RELATION_ROWS, max(_RELATION_VALUES // measures, 4 * measures)), :measures]
        numbers = cells._without_fillers(np.where(np.isfinite(some), some, np.nan))
        scale = LogScale.of(numbers)
        if (
            joint := joint_too
            and len(scale.columns) > 1
            and Joint.of(logs := scale.apply(numbers), scale.columns)
        ):
            numbers = numbers[~_failing(joint.failures(logs), len(logs))]
        relations = relations_of(numbers, scale, cluster_errors, false_share)
        return replace(cells, logs=scale, relations=relations, joint=joint or None)

    def failures(self, rows: Floats) -> Iterator[Failure]:
        """`rows` should lie column by column in memory."""
        return chain(self.failures_alone(rows), self.failures_together(rows))

    def failing(self, rows: Floats) -> Bools:
        return _failing(self.failures(np.asfortranarray(rows)), len(rows))

    def failures_alone(self, rows: Floats) -> Iterator[Failure]:
        yield from self._range_failures(rows)
        for column, check in enumerate(self.categories, len(self.ranges)):
            yield from check.failures(column, rows[:, column])
        if has_gaps(rows):
            yield from null_failures(rows, self.census.nulls, self.census.rows)

    def failures_together(self, rows: Floats) -> Iterator[Failure]:
        numbers = self._without_fillers(rows[:, : len(self.ranges)])
        yield from self.pairs.failures(rows)
        with np.errstate(invalid="ignore", over="ignore"):  # A row may hold an infinite value.
            found = [failure for order in self.orders for failure in order.failures(numbers)]
            if self.logs:
                logs = self.logs.apply(numbers) if self._needs_logs else numbers
                found += self.joint.failures(logs) if self.joint else ()
                for relation in self.relations:
                    found += relation.failures(logs if relation.in_logs else numbers, self.logs)
        yield from found

    def _range_failures(self, rows: Floats) -> list[Failure]:
        numbers = self._without_fillers(rows[:, : len(self.ranges)])
        floors, ceilings = self._bounds
        outside = (numbers < floors) | (numbers > ceilings)
        with np.errstate(over="ignore", divide="ignore"):
            return [
                failure
                for column in np.flatnonzero(outside.any(axis=0)).tolist()
                for failure in self.ranges[column].failures(
                    column, numbers[:, column], outside[:, column].nonzero()[0], self._seldom_negative[column]
                )
            ]

    @cached_property
    def _seldom_negative(self) -> Bools:
        return self.census.negatives <= max(1, RECURRING_SHARE * self.census.rows)

    @cached_property
    def _bounds(self) -> Floats:
        return np.reshape(list(map(Range.bounds, self.ranges, self._seldom_negative)), (-1, 2)).T

    @cached_property
    def _needs_logs(self) -> bool:
        return bool(self.joint) or any(relation.in_logs for relation in self.relations)

    def _without_fillers(self, numbers: Floats) -> Floats:
        filled = [
            (values, each) for values, each in enumerate(self.ranges[: numbers.shape[1]]) if each.fillers
        ]
        numbers = np.array(numbers, order="F") if filled else numbers
        for column, each in filled:
            numbers[np.isin(numbers[:, column], each.fillers), column] = np.nan
        return numbers


def _failing(failures: Iterable[Failure], rows: int) -> Bools:
    failed = np.zeros(rows, bool)
    for failure in failures:
        failed[failure.rows] = True
    return failed
