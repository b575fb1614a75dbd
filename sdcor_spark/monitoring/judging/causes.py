"""From a period's breaches to their causes, each with the breaches that it explains."""

from collections.abc import Callable, Sequence

from sdcor_spark.monitoring.judging.categories import Shifts
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Measure, Period

_MOST = 0.5
# A spread that changes this many times is a change of unit, whichever rows came or went.
_UNIT_FACTOR = 5
_FEW_CATEGORIES = 3
_FEW_DISTINCT = 100
_NUMBERS = (m.LEVEL, m.SPREAD)
# A breach by less than this many times its band's width may be no more than the echo of another.
_SLIGHT = 2

Explains = Callable[[Measure, Measure], bool]


def causes_of(
    period: Period, shifts: Shifts, is_quiet: Callable[[Measure], bool]
) -> dict[Measure, list[Measure]]:
    """The surest explanations go first. A cause that `is_quiet` must hide no fault in another column."""
    said, left, causes = _Explanations(period), list(period.breaches), dict[Measure, list[Measure]]()

    def take(candidates: Sequence[Measure], explains: Explains) -> None:
        for cause in candidates:
            if cause in left:
                effects = [each for each in left if each != cause and explains(cause, each)]
                if is_quiet(cause):
                    effects = [each for each in effects if said.is_part_of(cause, each)]
                left[:] = [each for each in left if each != cause and each not in effects]
                causes[cause] = effects

    def of(*kinds: str) -> list[Measure]:
        found = [each for each in left if each.kind in kinds]
        return sorted(found, key=lambda each: (kinds.index(each.kind), -said.excess(each)))

    take(of(m.UNREADABLE), said.by_rows)
    take(of(m.SCHEMA), said.by_schema)
    take([each for each in of(m.NULLS) if said.moved(each) > _MOST], said.by_nulls)
    take([each for each in of(*_NUMBERS) if said.changed_unit(each.column)], said.by_numbers)
    take([each for each in of(m.NULLS, m.APPEARED) if each.column in period.placeholders], said.by_nulls)
    take([each for each in of(m.FORMAT) if said.moved(each) > _MOST], said.by_text)
    take(of(m.AGAIN, m.UNCHANGED, m.REPEATS, m.UNTIMED), said.by_rows)
    take([each for each in of(m.KEYS) if Measure(m.LENGTH, each.column) not in left], said.by_keys)
    # One airport explains the routes that went with it, and not the other way round.
    moved = [each for each in of(*m.CATEGORIES) if shifts[each]]
    by_size = sorted(moved, key=lambda each: -round(shifts[each][0].size, 2))
    few = [each for each in by_size if len(shifts[each]) <= _FEW_CATEGORIES and said.is_large(each, shifts)]
    take([each for each in few if Measure(m.NULLS, each.column) not in left], said.by_rows)
    take(of(m.ROWS), said.by_rows)
    take(of(m.NULLS), said.by_nulls)
    take(of(m.FORMAT, m.LENGTH), said.by_text)
    numbers = sorted(of(*_NUMBERS), key=said.follows_from_spread)
    take(numbers, lambda cause, other: said.by_numbers(cause, other) or said.is_slight_mix(other))
    take(by_size, said.by_rows)
    take(of(m.KEYS), said.by_keys)
    take(of(m.MODEL, m.FLAGGED), said.same_column)
    return causes


class _Explanations:
    """Each `by_` method says whether a cause of that kind explains another breach."""

    def __init__(self, period: Period) -> None:
        self._period, self._breaches = period, period.breaches

    def excess(self, measure: Measure) -> float:
        band = self._period.bands.get(measure)
        return band.excess(self._period.value(measure)) if band else 0.0

    def moved(self, measure: Measure) -> float:
        if measure.kind == m.STOPPED:
            return 0.0
        return abs(self._period.value(measure) - self._period.bands[measure].expected)

    def is_large(self, measure: Measure, shifts: Shifts) -> bool:
        """Enough to be the cause of the row count's breach, if there is one."""
        if measure.kind != m.STOPPED or ROW_COUNT not in self._breaches:
            return True
        lost = 1 - self._period.rows / self._period.bands[ROW_COUNT].expected
        return sum(each.usual for each in shifts[measure]) > _MOST * lost > 0

    def changed_unit(self, column: str) -> bool:
        """The level and the spread have both changed by one large factor."""
        period, level, spread = self._period, Measure(m.LEVEL, column), Measure(m.SPREAD, column)
        if spread not in self._breaches or level not in period.bands or not period.bands[spread].expected:
            return False
        factor = period.value(spread) / period.bands[spread].expected
        in_step = abs(period.value(level) - factor * period.bands[level].expected) < 2 * period.value(spread)
        return in_step and not 1 / _UNIT_FACTOR < factor < _UNIT_FACTOR

    def follows_from_spread(self, measure: Measure) -> bool:
        """A level is less sure among values that lie far apart."""
        spread = Measure(m.SPREAD, measure.column)
        if measure.kind != m.LEVEL or spread not in self._breaches:
            return False
        return self.moved(measure) < _MOST * self._period.value(spread)

    def same_column(self, cause: Measure, other: Measure) -> bool:
        """With the flagged rows, which any broken column brings about."""
        return other.column == cause.column or other.kind == m.FLAGGED

    def is_part_of(self, cause: Measure, other: Measure) -> bool:
        if other.kind == m.SCHEMA:
            return False
        if not other.column:
            return bool(cause.column) or other.kind != m.FLAGGED or self.excess(other) < _SLIGHT
        return other.column == cause.column or self.excess(other) < _SLIGHT or other.kind == m.KEYS

    def is_slight_mix(self, other: Measure) -> bool:
        return other.kind in (m.APPEARED, m.VANISHED) or (
            other.kind == m.STOPPED and other.column in self._period.numbers
        )

    def by_schema(self, cause: Measure, other: Measure) -> bool:
        is_of_a_changed_column = Measure(m.SCHEMA, other.column) in self._breaches
        return is_of_a_changed_column or other.kind in (m.FLAGGED, m.MODEL) or self._are_left_alike(other)

    def by_nulls(self, cause: Measure, other: Measure) -> bool:
        twin = Measure(m.NULLS, other.column)
        together = twin in self._breaches and _MOST < self.moved(twin) / self.moved(cause) < 1 / _MOST
        is_lost = self.moved(cause) > _MOST
        return together or self.same_column(cause, other) or (is_lost and self._are_left_alike(other))

    def by_numbers(self, cause: Measure, other: Measure) -> bool:
        together = self.changed_unit(other.column) == self.changed_unit(cause.column)
        return self.same_column(cause, other) or (other.kind in _NUMBERS and together)

    def by_text(self, cause: Measure, other: Measure) -> bool:
        return self.same_column(cause, other) or self._are_left_alike(other)

    def by_keys(self, cause: Measure, other: Measure) -> bool:
        return self.same_column(cause, other) or other.kind in (m.KEYS, m.ROWS)

    def by_rows(self, cause: Measure, other: Measure) -> bool:
        """Rows that come or go move every other measure a little."""
        if other.kind in m.CATEGORIES and other.column != cause.column and cause.kind != m.AGAIN:
            return self.moved(other) < 0.9 or (cause.kind in m.CATEGORIES and self.moved(cause) >= _MOST)
        return True

    def _are_left_alike(self, other: Measure) -> bool:
        """Rows that a lost column no longer tells apart. True duplicates would add to the rows."""
        if other.kind not in (m.REPEATS, m.AGAIN) or ROW_COUNT in self._breaches:
            return False
        share, distinct = self._period.measurements[other]
        return share < 1 or distinct < min(_FEW_DISTINCT, self._period.rows / 3)
