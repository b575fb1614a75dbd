"""One number at a time: whether it may be null or negative, and how far its column reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdcor_spark.checks.failures import THRESHOLD, Failure, Kind, beyond, rarity
from sdcor_spark.checks.tails import ENDLESS, Tail, middle_quantile, tail_with_levels
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.column_kinds import Role
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

# A value in this share of the rows, as zero often is, says nothing of how far the others reach.
TIED_SHARE = 0.3
# Zero is a wall when this many times more values lie just above it than below it.
_WALL = 10
_FIVE_YEARS = 5 * 365.25 * 86_400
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
    def of(cls, column: Floats, role: Role, false_share: float) -> Self:
        values = np.sort(column[np.isfinite(column)])
        if not len(values) or role is Role.KEY:
            return cls(0.0, ENDLESS, ENDLESS)
        fillers = _fillers(values, len(column))
        values = values[~np.isin(values, fillers)] if fillers else values
        if role is Role.MEASURE:
            found = cls._of_measure(values, len(column), false_share)
            floor, ceiling = replace(found, may_be_negative=not _has_wall(values)).bounds(True)
            sound = values[values.searchsorted(floor) : values.searchsorted(ceiling, "right")]
            found = replace(found, least=float(sound[0]), most=float(sound[-1])) if len(sound) else found
        else:
            first, last = np.quantile(values, [RECURRING_SHARE, 1 - RECURRING_SHARE])
            span = last - first
            # Time goes on, so these reach far past what has been seen.
            room = max(span / 2, _FIVE_YEARS) if role is Role.DATE else _COUNTER_SPANS * max(span, 1)
            either_way = Tail(float(span / 2 + room), 1.0)
            found = cls(float(first + span / 2), either_way, either_way)
        signed, whole = role is Role.DATE or not _has_wall(values), not np.modf(values)[0].any()
        return replace(found, fillers=fillers, may_be_negative=signed, whole=whole, is_date=role is Role.DATE)

    def possible(self, values: Floats) -> Floats:
        """The nearest values that the column could hold."""
        if self.fillers:  # whose own cluster would expect one
            values = np.where((values < self.least) | (values > self.most), self.middle, values)
        return (values.round() if self.whole else values).clip(self.least, self.most)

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

    def bounds(self, negatives_are_rare: bool) -> tuple[float, float]:
        """No value between these fails."""
        no_sign = negatives_are_rare and not self.may_be_negative
        floor = self._smallest or max(self.middle - self.low.end, 0 if no_sign else -np.inf)
        return floor, self.middle + self.high.end

    def failures(
        self, column: int, values: Floats, rows: Ints, negatives_are_rare: bool
    ) -> Iterator[Failure]:
        """Among the `rows` whose values lie outside its bounds."""
        odd = values[rows]
        for kind, tail, excess in (
            (Kind.HIGH, self.high, odd - self.middle),
            (Kind.LOW, self.low, self.middle - odd),
        ):
            if (own := excess > tail.end).any():
                yield Failure(Kind.DATE if self.is_date else kind, column, rows[own], tail.score(excess[own]))
        if (own := (odd > 0) & (odd < self._smallest)).any():
            yield Failure(Kind.LOW, column, rows[own], self.tiny.score(np.log(self.middle / odd[own])))
        if not self.may_be_zero and (own := odd == 0).any():
            yield Failure(Kind.LOW, column, rows[own], THRESHOLD + 1)
        if negatives_are_rare and not self.may_be_negative and (own := odd < 0).any():
            yield Failure(Kind.NEGATIVE, column, rows[own], 2 * THRESHOLD)

    @property
    def _smallest(self) -> float:
        return self.middle * np.exp(-self.tiny.end)


def null_failures(rows: Floats, nulls: Floats, table_rows: float) -> Iterator[Failure]:
    times = rarity(nulls, table_rows)
    for column in np.flatnonzero(times > 1).tolist():
        if (gaps := np.isnan(rows[:, column])).any():
            yield Failure(Kind.NULL, column, np.flatnonzero(gaps), beyond(times[column]))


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
