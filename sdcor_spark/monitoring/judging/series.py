"""The history of a period's measures as one matrix, each on a scale where its ups and downs are even."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.stats.forecast import WINDOW, medians
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Measure, Period
from sdcor_spark.monitoring.measuring.periods import DAY

_FEWEST_PERIODS = 3
# The least change that matters. For a share it is Cohen's small effect: 0% to 1%, or 50% to 60%.
_LEAST_SHARE = 0.2
_LEAST_SPREAD = 0.5  # of itself
_LEAST_LEVEL = 0.3  # of the spread
_LEAST_LENGTH = 0.1  # of itself
# A column is a key if fewer of its values than this repeat.
_KEY_REPEATS = 0.01
# A breach by less than this many times its band's width may be one of the measure's own ups and downs.
_NEAR_MISS, _NEAR_MISS_OF_ROWS = 2.5, 1.5
_UNBANDED = (m.STOPPED, m.UNCHANGED, *m.STATED)
_SHARE, _LOGARITHM, _PLAIN = range(3)


class _Scale(NamedTuple):
    form: int
    least: float
    chance: float  # the standard error for one row
    unit: float = 1.0  # of a logarithm, which is straight below it so that 0 has a place
    floor: float = 0.0
    ceiling: float = np.inf


@dataclass(frozen=True)
class Series:
    """Matrices have a row for each earlier period, and a last one for `period`, whose values they lack."""

    period: Period
    starts: list[datetime]
    measures: list[Measure]
    scales: list[_Scale]
    values: Floats  # NaN unless it is learnt
    doubted: Floats  # the others
    rows: Floats  # that each was read from
    noise: Floats  # how many times the usual error each may be off, for having few rows
    steps: dict[int, dict[int, float]]  # by column and row: the size of each accepted change

    @classmethod
    def of(cls, period: Period, history: Sequence[Period], rules: Rules) -> "Series":
        """Of the period's measures that have enough of a past to be judged."""
        measures = [each for each in period.measurements if each.kind not in _UNBANDED]
        periods = [*history, period]
        pairs = (map(each.measurements.get, measures, repeat((np.nan, 0))) for each in periods)
        found = np.fromiter(chain.from_iterable(chain.from_iterable(pairs)), float).reshape(
            len(periods), -1, 2
        )
        seen, rows = found[..., 0], np.maximum(1, found[..., 1])
        seen[[not each.rows or bool(each.holidays) for each in periods]] = np.nan
        seen[-1] = np.nan
        places = {measure: own for own, measure in enumerate(measures)}
        learnt = seen.copy()
        for place, each in enumerate(history):
            if not _is_a_near_miss(history, place):
                learnt[place, [places[name] for name in each.doubted() if name in places]] = np.nan
        # However long an incident lasts, the periods from before it count.
        learnt[np.isfinite(learnt)[::-1].cumsum(axis=0)[::-1] > rules.every.remembered] = np.nan

        fewest = 1 if rules.every.is_run else _FEWEST_PERIODS
        scales = {
            own: _scale(measure, learnt, places, periods, rules)
            for own, measure in enumerate(measures)
            if np.isfinite(learnt[:, own]).sum() >= fewest
        }
        kept = [own for own, scale in scales.items() if scale]
        measures, chosen = [measures[own] for own in kept], [scale for scale in scales.values() if scale]
        values, rows = _scaled(chosen, learnt[:, kept]), rows[:, kept]
        doubted = np.where(np.isnan(values), _scaled(chosen, seen[:, kept]), np.nan)
        noise = np.sqrt(np.maximum(1, medians(np.where(np.isnan(values), np.nan, rows)) / rows))
        if ROW_COUNT in measures:
            own = measures.index(ROW_COUNT)
            noise[:, own] = _row_noise(values[:, own], periods, rules)
            # Lost rows never become normal unasked, even on the same day of each month.
            doubted[[each.side(ROW_COUNT) != m.HIGH for each in periods], own] = np.nan
        starts = [each.start for each in periods]
        return cls(
            period,
            starts,
            measures,
            chosen,
            values,
            doubted,
            rows,
            noise,
            _steps(measures, chosen, history),
        )

    @property
    def is_rows(self) -> Bools:
        return np.array([each == ROW_COUNT for each in self.measures], bool)

    @property
    def least(self) -> Floats:
        return np.array([each.least for each in self.scales])

    @property
    def chance(self) -> Floats:
        return np.array([each.chance for each in self.scales])

    def unscaled(self, values: Floats) -> Floats:
        """As far as each measure can go."""
        forms, _, _, units, floors, ceilings = np.array(self.scales).T
        shares = np.sin(values.clip(0, np.pi) / 2) ** 2
        return np.choose(forms.astype(int), [shares, units * np.expm1(values.clip(0, 300)), values]).clip(
            floors, ceilings
        )


def _scaled(scales: Sequence[_Scale], values: Floats) -> Floats:
    forms, units = np.array([each.form for each in scales], int), np.array([each.unit for each in scales])
    return np.choose(
        forms, [2 * np.arcsin(np.sqrt(values.clip(0, 1))), np.log1p(values.clip(0) / units), values]
    )


def _scale(
    measure: Measure, learnt: Floats, places: dict[Measure, int], periods: Sequence[Period], rules: Rules
) -> _Scale | None:
    """None for a measure that is not judged."""
    if measure.kind == m.ROWS:
        return _Scale(_LOGARITHM, 0, 0)
    own = learnt[:, places[measure]]
    if measure.kind == m.KEYS and measure.column != rules.key and np.nanmedian(own) >= _KEY_REPEATS:
        return None
    if measure.kind == m.LENGTH:
        last = np.flatnonzero(np.isfinite(own))[-2 * WINDOW :].tolist()
        deviation = np.median([periods[place].length_deviations[measure.column] for place in last]) / (
            1 + np.median(own[last])
        )
        return _Scale(_LOGARITHM, max(_LEAST_LEVEL * deviation, _LEAST_LENGTH), 1.25 * deviation)
    if measure.kind not in (m.LEVEL, m.SPREAD):
        # The error is over the 1 of theory, since a count whose median is 0 may well average more.
        return _Scale(_SHARE, _LEAST_SHARE, 1.5, ceiling=1)
    given = np.flatnonzero(np.isfinite(own))
    levels, spreads = (learnt[given, places[Measure(kind, measure.column)]] for kind in (m.LEVEL, m.SPREAD))
    numbers = np.array([periods[place].numbers[measure.column] for place in given.tolist()]).T
    # A column that only counts upward, as an order number does, has no usual level.
    counts_up = len(given) > WINDOW and (np.diff(levels) <= 0).mean() <= 0.05 and not rules.every.is_run
    is_time = periods[-1].is_time(measure.column)
    if (measure.column in rules.identifiers or counts_up) and not is_time:
        return None
    tolerance = _clock_tolerance(measure.column, periods[given[-1]], periods[-1], rules) if is_time else 0.0
    if measure.kind == m.SPREAD:
        return _spread_scale(spreads, m.Numbers(*numbers), tolerance)
    return _level_scale(levels, spreads, m.Numbers(*numbers), tolerance, is_time)


def _spread_scale(spreads: Floats, numbers: m.Numbers, tolerance: float) -> _Scale | None:
    if (spreads == 0).mean() > 0.05:
        return None
    usual = float(np.median(spreads))
    # A spread of few values, or of whole ones, may well fall to nothing.
    unit = max(usual / 2, tolerance)
    least = np.log1p(max(_LEAST_SPREAD * usual, tolerance) / (unit + usual))
    return _Scale(_LOGARITHM, least, 2 * float(np.median(numbers.deviation)) / (unit + usual), unit)


def _level_scale(
    levels: Floats, spreads: Floats, numbers: m.Numbers, tolerance: float, is_time: bool
) -> _Scale:
    unit = float(np.median(spreads[-2 * WINDOW :]) if spreads.all() else np.max(numbers.deviation))
    least = max(_LEAST_LEVEL * unit, 1e-6 * abs(levels[-1]), tolerance)
    if is_time:
        return _Scale(_PLAIN, least, 1.25 * unit, floor=-np.inf)
    floor, ceiling = -_bound(-np.asarray(numbers.lowest)), _bound(np.asarray(numbers.highest))
    is_skewed = np.median(numbers.high - levels) > 1.2 * np.median(levels - numbers.low)
    if floor < 0 or not unit or not is_skewed:
        return _Scale(_PLAIN, least, 1.25 * unit, floor=floor, ceiling=ceiling)
    # Amounts vary in proportion.
    size = unit + float(np.median(levels[-2 * WINDOW :]))
    return _Scale(_LOGARITHM, least / size, 1.25 * unit / size, unit, floor, ceiling)


def _bound(highest: Floats) -> float:
    """The most that a column can hold: a value that most periods reach and none passes, or else 0."""
    known = highest[np.isfinite(highest)]
    if len(known) < _FEWEST_PERIODS:
        return np.inf
    if (known == known.max()).mean() > 0.5 and len(known) > WINDOW:
        return float(known.max())
    return 0.0 if known.max() <= 0 else np.inf


def _clock_tolerance(column: str, last: Period, period: Period, rules: Rules) -> float:
    """In days: how far a column of times can move with nothing wrong, as when the clocks change."""
    if rules.every.is_run:  # Its times may stand still, or keep up with the runs.
        return 1 + 2 * (period.start - last.start) / DAY
    if not period.schema.get(column, "").startswith("timestamp"):
        return 0.5 if rules.every.length >= DAY else 1.5
    return 2 / 24


def _row_noise(values: Floats, periods: Sequence[Period], rules: Rules) -> Floats:
    """A slot with few rows, such as a Sunday or a night hour, varies more."""
    noise = np.ones(len(values))
    if rules.every.cycles:
        slots = np.array([rules.every.number(each.start) for each in periods]) % rules.every.cycles[0]
        usual = medians(np.where(slots[:, None] == np.arange(slots.max() + 1), values[:, None], np.nan))
        noise = np.nan_to_num(np.exp((np.nanmedian(values) - usual[slots]) / 2).clip(1), nan=1)
    return noise


def _is_a_near_miss(history: Sequence[Period], place: int) -> bool:
    """Whether a period alone was just outside its bands. Left out, it would narrow them for good."""
    period, around = history[place], [*history[place - 1 : place], *history[place + 1 : place + 2]]
    if not period.breaches or not period.is_judged or len(around) < 2:
        return False
    for measure in period.breaches:
        if measure not in period.bands or any(measure in each.breaches for each in around):
            return False
        value, band = period.value(measure), period.bands[measure]
        if measure == ROW_COUNT:
            value, band = np.log1p(value), m.Band(*np.log1p(band))
        if band.excess(value) > (_NEAR_MISS_OF_ROWS if measure == ROW_COUNT else _NEAR_MISS):
            return False
    return True


def _steps(
    measures: Sequence[Measure], scales: Sequence[_Scale], history: Sequence[Period]
) -> dict[int, dict[int, float]]:
    places, steps = {measure: own for own, measure in enumerate(measures)}, dict[int, dict[int, float]]()
    for place, period in enumerate(history):
        for measure in (
            each for each in period.steps if each in places and each in period.bands and period.rows
        ):
            own, ends = places[measure], np.array([period.bands[measure].expected, period.value(measure)])
            steps.setdefault(own, {})[place] = float(np.diff(_scaled([scales[own]], ends))[0])
    return steps
