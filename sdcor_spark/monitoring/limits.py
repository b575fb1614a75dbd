"""The band in which each measure of a period is expected, from the periods that were learnt.

A value is out of its band only if that is beyond the measure's own ups and downs, beyond chance for the
period's rows, and large enough to matter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from scipy.special import ndtri, stdtrit

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.forecast import WINDOW, forecast, without_steps
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.history import Band, Measure, Period
from sdcor_spark.monitoring.periods import Every

# The chance of a false alarm in a day, which all checks share.
FALSE_ALARMS = 0.02
FEWEST_PERIODS = 3

# The least change that matters. For a share it is Cohen's small effect: 0% to 1%, or 50% to 60%.
_LEAST_SHARE = 0.2
_LEAST_ROWS = np.log(1.15)
_LEAST_SPREAD = np.log(1.5)
_LEAST_LEVEL = 0.3  # of the spread
_LEAST_DAYS = 2 / 24  # more than a change of the clocks
_FEWEST_DEGREES = 4
_BEYOND_RARE = 1.5
# A column is a key if fewer of its values than this repeat.
_KEY_REPEATS = 0.01
# Empty periods are usual once they begin this often.
_USUAL_GAPS = 0.1
_ONLY_UPWARD = (h.REPEATS, h.AGAIN, h.FLAGGED, h.KEYS, h.APPEARED, h.VANISHED)


@dataclass(frozen=True)
class _Scale:
    """A scale on which a measure's ups and downs are about even."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    least: float
    chance: float  # the standard error for one row


_SHARES = _Scale(
    lambda share: 2 * np.arcsin(np.sqrt(share)),
    lambda angle: np.sin(angle.clip(0, np.pi) / 2) ** 2,
    _LEAST_SHARE,
    1.5,  # Over the 1 of theory, since a count whose median is 0 may well average more.
)


def set_bands(period: Period, history: Sequence[Period], every: Every, key: str = "") -> None:
    """Give `period` its bands and breaches. Periods of the past that have no bands yet get theirs too."""
    learnt = [each for each in history if each.is_learnt][-every.remembered :]
    horizon = 1 + sum(each.start > learnt[-1].start for each in history if each.rows) if learnt else 1
    series = {
        measure: found
        for measure in period.measurements
        if len(found := _series(measure, period, learnt)) >= FEWEST_PERIODS
        and _is_judged(measure, found, key)
    }
    tail = FALSE_ALARMS * min(1, every.length / timedelta(days=1)) / max(1, 2 * len(series))
    period.bands = {}
    # A level's least change is read from the spread that is expected.
    for measure in sorted(series, key=lambda each: each.kind == h.LEVEL):
        if scale := _scale(measure, series[measure], period):
            *earlier, period.bands[measure] = _bands(
                measure, series[measure], period, scale, every, horizon, tail
            )
            for each, band in zip(series[measure], earlier, strict=True):
                if each.status == h.PAST:
                    each.bands.setdefault(measure, band)
    low, expected, high = period.bands.get(Measure(h.ROWS), Band(0, 1, np.inf))
    is_a_handful = high < np.inf and expected < -np.log(tail)
    if is_a_handful or _may_be_empty(period, learnt, every, is_small=low < 1):
        period.bands[Measure(h.ROWS)] = Band(0, expected if period.rows else 0, high)
    else:
        period.bands[Measure(h.ROWS)] = Band(max(1, low), expected, high)
    period.breaches = [
        measure
        for measure, band in period.bands.items()
        if not band.low <= period.measurements[measure].value <= band.high
    ]


def _series(measure: Measure, period: Period, learnt: Sequence[Period]) -> list[Period]:
    return [each for each in learnt if each.rows and measure in each.measurements]


def _values(measure: Measure, periods: Sequence[Period]) -> Floats:
    return np.array([each.measurements[measure].value for each in periods], float)


def _is_judged(measure: Measure, series: Sequence[Period], key: str) -> bool:
    if measure.kind == h.KEYS:
        return measure.column == key or bool(np.median(_values(measure, series)) < _KEY_REPEATS)
    if measure.kind in (h.LEVEL, h.SPREAD) and len(series) > WINDOW:
        # A column that only counts upward, as an order number does, has no usual level.
        return bool((np.diff(_values(Measure(h.LEVEL, measure.column), series)) <= 0).mean() > 0.05)
    return measure.kind != h.DEVIATION


def _scale(measure: Measure, series: Sequence[Period], period: Period) -> _Scale | None:
    if measure.kind == h.ROWS:
        # Like a logarithm for many rows, and even for chance among few.
        return _Scale(np.log1p, lambda logs: np.expm1(logs.clip(0, 50)), _LEAST_ROWS, 1.0)
    if measure.kind not in (h.LEVEL, h.SPREAD):
        return _SHARES
    spread = Measure(h.SPREAD, measure.column)
    spreads, deviations = _values(spread, series), _values(Measure(h.DEVIATION, measure.column), series)
    if measure.kind == h.SPREAD:
        if (spreads == 0).mean() > 0.05:
            return None
        unit = float(np.median(spreads)) / 10  # so that a spread of 0 has a place
        return _Scale(
            lambda values: np.arcsinh(values / unit),
            lambda logs: np.sinh(logs.clip(0, 300)) * unit,
            _LEAST_SPREAD,
            2 * float(np.median(deviations) / np.median(spreads)),
        )
    if spreads.all() and spread in period.bands:
        unit = period.bands[spread].expected
    else:
        unit = float(deviations.max())
    rounding = 1e-6 * abs(series[-1].measurements[measure].value)
    is_time = period.schema[measure.column].startswith(("date", "timestamp"))
    least = max(_LEAST_LEVEL * unit, rounding, _LEAST_DAYS * is_time)
    return _Scale(np.asarray, np.asarray, least, 1.25 * max(unit, period.measurements[spread].value))


def _bands(
    measure: Measure,
    series: Sequence[Period],
    period: Period,
    scale: _Scale,
    every: Every,
    horizon: int,
    tail: float,
) -> list[Band]:
    """For each period of the series, and last for `period`."""
    values = scale.forward(_values(measure, series))
    steps = {
        place: float(values[place] - scale.forward(np.array(each.bands[measure].expected)))
        for place, each in enumerate(series)
        if measure in each.breaches
    }
    times = np.array([every.number(each.start) for each in (*series, period)])
    values, kept, young = without_steps(times[:-1], values, steps, every.cycles)
    if kept.sum() < FEWEST_PERIODS:
        kept[:] = True
    wanted = np.append(kept, True)
    rows = np.array([each.measurements[measure].rows for each in (*series, period)], float)
    noise = np.ones(len(rows)) if measure.kind == h.ROWS else np.sqrt(np.maximum(1, np.median(rows) / rows))
    found = forecast(times[wanted], values[kept], noise[:-1][kept], every.cycles, horizon)

    expected = np.interp(times, times[wanted], found.expected)
    if measure.kind == h.ROWS:
        rows = np.maximum(1, scale.back(expected))
    # A quantile of n errors is about as sure as the standard deviation of n/2.
    usual = -stdtrit(max(_FEWEST_DEGREES, found.trials / 2), tail) * found.error
    usual = max(usual, _BEYOND_RARE * found.rare_error) * noise
    width = np.maximum(scale.least, np.maximum(usual, -ndtri(tail) * scale.chance / np.sqrt(rows)))
    now = scale.forward(np.array(float(period.measurements[measure].value)))
    if abs(now - expected[-1]) > width[-1]:
        others = [expected[-1], expected[-1] + young]
        for cycle in every.cycles:
            # Two Saturdays show no rhythm yet, but the third may be like either.
            peers = values[(times[-1] - times[:-1]) % cycle == 0]
            others += list(peers) if len(peers) <= 2 else []
        expected[-1] = min(others, key=lambda other: abs(now - other))
    low = np.zeros(len(width)) if measure.kind in _ONLY_UPWARD else scale.back(expected - width)
    return list(map(Band, low.tolist(), scale.back(expected).tolist(), scale.back(expected + width).tolist()))


def _may_be_empty(period: Period, learnt: Sequence[Period], every: Every, is_small: bool) -> bool:
    """On a closed day, in a table that often has gaps, or while a gap that was accepted goes on."""
    cycle = max(every.cycles, default=1)
    if len(learnt) < cycle:
        cycle = min(every.cycles, default=1)
    slots: dict[int, list[bool]] = {}
    for each in learnt:
        slots.setdefault(every.number(each.start) % cycle, []).append(not each.rows)
    closed = {slot for slot, empty in slots.items() if np.mean(empty[-8:]) >= 0.5}
    if (now := every.number(period.start) % cycle) in closed:
        return True
    shortest = min(every.cycles, default=1)
    if is_small and any(any(slots[slot]) for slot in slots.keys() - closed if not (slot - now) % shortest):
        return True
    opened = [each for each in learnt if every.number(each.start) % cycle not in closed]
    began = np.diff([int(not each.rows) for each in opened]) > 0
    if began.sum() > max(1, _USUAL_GAPS * len(began)):
        return True
    last = max((each.start for each in learnt if each.rows), default=period.start)
    return any(each.status == h.ACCEPTED and each.start > last for each in learnt)
