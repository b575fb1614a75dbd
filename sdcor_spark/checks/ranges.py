"""One number at a time: whether it may be negative, and how far its column reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem, rarity
from sdcor_spark.checks.tails import ENDLESS, SAVED_TAIL, Tail, middle_quantile, tail_with_levels
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Role
from sdcor_spark.columns.meanings import CALENDAR, words_of
from sdcor_spark.core.arrays import CACHED_VALUES, Floats, Ints, blocks
from sdcor_spark.core.records import FLAG, NUMBER, Codec, many, record
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

NEGATIVE = Problem("negative", "{column} is negative; it almost never is")
HIGH = Problem("high", "{column} is far above its usual range")
LOW = Problem("low", "{column} is far below its usual range")
DATE = Problem("date", "{column} is far from the table's other dates")

# A value in this share of the rows, as zero often is, says nothing of how far the others reach.
TIED_SHARE = 0.3
# Zero is a wall when this many times more values lie just above it than below it.
_WALL = 10
_YEAR = 365.25 * 86_400
_COUNTER_SPANS = 100
_FAR_OUTSIDE = 1e-5  # the share of the other values that would reach a filler


@dataclass(frozen=True)
class Range:
    middle: float
    low: Tail
    high: Tail
    tiny: Tail = ENDLESS  # the low side of a positive column on a log scale, where a hundredth shows
    fillers: tuple[float, ...] = ()  # repeated values far outside it, such as -999
    may_be_negative: bool = True
    may_be_zero: bool = True
    least: float = -np.inf  # of the sound values seen
    most: float = np.inf
    whole: bool = False
    is_date: bool = False

    @classmethod
    def of(cls, column: Floats, role: Role, false_share: float, part: str = "") -> Self:
        """`part` is the last word of the column's name, which says what part of a date it is."""
        values = np.sort(column[np.isfinite(column)])
        if not len(values) or role is Role.KEY:
            return cls(0.0, ENDLESS, ENDLESS)
        fillers = _fillers(values, len(column))
        values = values[~np.isin(values, fillers)] if fillers else values
        if role is Role.MEASURE:
            found = cls._of_measure(values, len(column), false_share)
            floor, ceiling = replace(found, may_be_negative=not _has_wall(values)).bounds
            sound = values[values.searchsorted(floor) : values.searchsorted(ceiling, "right")]
            found = replace(found, least=float(sound[0]), most=float(sound[-1])) if len(sound) else found
        elif role is Role.CALENDAR and part != "year":
            first, last = CALENDAR[part]
            either_way = Tail((last - first + 1) / 2, 0.5)
            found = cls((first + last) / 2, either_way, either_way)
        else:
            first, last = np.quantile(values, [RECURRING_SHARE, 1 - RECURRING_SHARE])
            span = last - first
            # Time goes on, so these reach far past what has been seen.
            five_years = {Role.DATE: 5 * _YEAR, Role.CALENDAR: 5}.get(role)
            room = max(span / 2, five_years) if five_years else _COUNTER_SPANS * max(span, 1)
            either_way = Tail(float(span / 2 + room), 1.0)
            found = cls(float(first + span / 2), either_way, either_way)
        signed, whole = role is Role.DATE or not _has_wall(values), not np.modf(values)[0].any()
        return replace(found, fillers=fillers, may_be_negative=signed, whole=whole, is_date=role is Role.DATE)

    @classmethod
    def _of_measure(cls, values: Floats, rows: int, false_share: float) -> Self:
        levels, counts = np.unique(values, return_counts=True)
        zeros = counts[levels == 0].sum()
        tied = levels[counts.argmax()] if counts.max() > TIED_SHARE * len(values) else None
        if len(levels) > 1 and tied is not None:
            counts[counts.argmax()] = max(np.partition(counts, -2)[-2], RECURRING_ROWS)
            values = np.repeat(levels, counts)
        middle = middle_quantile(values, 0.5)
        # A count's next value is no surprise, however short its tail has been.
        step = float(np.diff(levels).min()) if len(levels) > 1 else 0.0
        low, high = (
            tail_with_levels(excess, rows, false_share) for excess in (middle - values[::-1], values - middle)
        )
        # Thinned or not, the commonest value is inside the range.
        commonest = middle if tied is None else tied
        low = replace(low, end=max(low.end, middle - commonest) + step)
        high = replace(high, end=max(high.end, commonest - middle) + step)
        tiny, positive = ENDLESS, values[values > 0]
        if low.end > middle > 0 and len(positive) > 0.9 * len(values):
            tiny = tail_with_levels(np.log(middle / positive[::-1]), rows, false_share)
            smallest = min(middle * np.exp(-tiny.end), commonest / 2 if commonest > 0 else np.inf) - step
            tiny = replace(tiny, end=np.log(middle / smallest)) if smallest > 0 else ENDLESS
        may_be_zero = tiny.end == np.inf or rarity(zeros, rows) <= 1
        return cls(float(middle), low, high, tiny, may_be_zero=bool(may_be_zero))

    @property
    def bounds(self) -> tuple[float, float]:
        """No value between these fails."""
        floor = self._smallest or max(self.middle - self.low.end, -np.inf if self.may_be_negative else 0)
        return floor, self.middle + self.high.end

    def failures(self, column: int, values: Floats, rows: Ints) -> Iterator[Failure]:
        """Among the `rows` whose values lie outside its bounds."""
        odd = values[rows]
        for problem, tail, excess in (HIGH, self.high, odd - self.middle), (LOW, self.low, self.middle - odd):
            if (own := excess > tail.end).any():
                yield Failure(DATE if self.is_date else problem, column, rows[own], tail.score(excess[own]))
        tiny, zero, negative = (odd > 0) & (odd < self._smallest), odd == 0, odd < 0
        if tiny.any():
            yield Failure(LOW, column, rows[tiny], self.tiny.score(np.log(self.middle / odd[tiny])))
        if zero.any() and not self.may_be_zero:
            yield Failure(LOW, column, rows[zero], THRESHOLD + 1)
        if negative.any() and not self.may_be_negative:
            yield Failure(NEGATIVE, column, rows[negative], 2 * THRESHOLD, is_telling=True)

    @property
    def _smallest(self) -> float:
        return self.middle * np.exp(-self.tiny.end)


@dataclass(frozen=True)
class Ranges(Check):
    name: ClassVar = "ranges"

    ranges: tuple[Range, ...] = ()  # of every column of numbers or dates

    @classmethod
    def saved(cls) -> Codec:
        each = record(
            Range,
            middle=NUMBER,
            low=SAVED_TAIL,
            high=SAVED_TAIL,
            tiny=SAVED_TAIL,
            fillers=many(NUMBER),
            may_be_negative=FLAG,
            may_be_zero=FLAG,
            least=NUMBER,
            most=NUMBER,
            whole=FLAG,
            is_date=FLAG,
        )
        return record(cls, ranges=many(each))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        ranges, profile = [], evidence.profile
        for column, role in enumerate(evidence.layout.roles):
            found = Range.of(
                evidence.sample.matrix[:, column],
                role,
                evidence.false_share,
                words_of(evidence.layout.names[column])[-1],
            )
            if are_common(profile.columns[column].negatives or 0, profile.columns[column].rows):
                found = replace(found, may_be_negative=True)
            ranges.append(found)
        return type(self)(tuple(ranges))

    def prepared(self, cells: Cells) -> Cells:
        return replace(cells, fillers=self._fillers) if self._fillers else cells

    def failures(self, cells: Cells) -> Iterator[Failure]:
        # A few columns at a time, which are then still in cache for the second comparison.
        for block in blocks(len(self.ranges), len(cells), CACHED_VALUES):
            numbers, (floors, ceilings) = cells.numbers[:, block], self._bounds[:, block]
            outside = (numbers < floors) | (numbers > ceilings)
            for place in np.flatnonzero(outside.any(axis=0)).tolist():
                column, rows = block.start + place, np.flatnonzero(outside[:, place])
                with np.errstate(over="ignore", divide="ignore"):
                    found = list(self.ranges[column].failures(column, numbers[:, place], rows))
                yield from found

    def make_possible(self, expected: Floats) -> None:
        if not self.ranges:
            return
        values = expected[:, : len(self.ranges)]
        middle, least, most, is_whole, has_fillers = self._possible
        # A filler's own cluster would expect a filler.
        is_unknown = np.isnan(values) | (has_fillers & ((values < least) | (values > most)))
        known = np.where(is_unknown, middle, values)
        values[:] = np.where(is_whole, known.round(), known).clip(least, most)

    @cached_property
    def _possible(self) -> list[np.ndarray]:
        fields = (
            (each.middle, each.least, each.most, each.whole, bool(each.fillers)) for each in self.ranges
        )
        return list(map(np.array, zip(*fields, strict=True)))

    @cached_property
    def _bounds(self) -> Floats:
        return np.reshape([each.bounds for each in self.ranges], (-1, 2)).T

    @cached_property
    def _fillers(self) -> dict[int, tuple[float, ...]]:
        return {column: each.fillers for column, each in enumerate(self.ranges) if each.fillers}


def are_common(negatives: float, rows: float) -> bool:
    return negatives > max(1, RECURRING_SHARE * rows)


def _has_wall(ordered: Floats) -> bool:
    """Unlike a temperature, whose few negative values are only the end of its tail."""
    negatives = int(np.searchsorted(ordered, 0))
    if not negatives or negatives == len(ordered):
        return not negatives
    typical = -ordered[negatives // 2]
    mirrored = np.searchsorted(ordered, typical, side="right") - negatives
    # A column that keeps far from zero has a wall too: the gap across zero is as wide as the values.
    return bool(mirrored > _WALL * negatives or ordered[negatives] > typical / 2)


def fillers_of(column: Floats) -> tuple[float, ...]:
    """Values that many rows repeat, far outside all the others, such as -999."""
    return _fillers(np.sort(column[np.isfinite(column)]), len(column))


def _fillers(ordered: Floats, rows: int) -> tuple[float, ...]:
    repeats = max(RECURRING_ROWS, int(RECURRING_SHARE * rows))
    repeated = ordered[repeats:][ordered[repeats:] == ordered[:-repeats]]
    found = []
    for value in set(repeated[:1].tolist() + repeated[-1:].tolist()) - {0.0}:
        others = ordered[ordered != value]
        if len(np.unique(others)) >= RECURRING_ROWS:
            usual = Range._of_measure(others, rows, _FAR_OUTSIDE)
            if not -usual.low.end <= value - usual.middle <= usual.high.end:
                found.append(value)
    return tuple(sorted(found))
