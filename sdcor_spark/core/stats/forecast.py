"""What each of many series should be next, and how far off such forecasts have been.

Values are a matrix with a row for each period and a column for each series. NaN is a value that is missing,
or that must not be learnt. The last row is the period to forecast, and is all NaN.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdcor_spark.core.arrays import Bools, Floats, Ints

# The level is the median of this many periods. A change that was accepted is the only normal after as many.
WINDOW = 7
_PEERS = 9
_SLOPE_PERIODS = 56
# A trend is carried on for this many periods, so that it never explains a lasting loss.
_FURTHEST_TREND = 14
# A trend or a rhythm is used if it leaves this share of the error, at most.
_WORTH_IT = 0.9
_MOST_WIDENING = 3
# In standard deviations: how far a day of the month must stand out, each time, to be expected to again.
_STANDS_OUT = 4
_MEDIAN_OF_NORMAL = 0.6745


@dataclass(frozen=True)
class Timeline:
    times: Floats  # in periods
    slots: dict[int, Ints]  # for each length of a cycle: each period's place in it
    month_days: Bools  # for each day that a month's rhythm may pick out: the periods that hold it


@dataclass(frozen=True)
class Forecast:
    expected: Floats  # of each period, from the ones before it
    widening: Floats  # how many times the usual error the next one may be off, after a gap
    # The next one may also be expected as low or as high as this, where the past is too short to tell.
    lowest: Floats
    highest: Floats


def forecast(timeline: Timeline, values: Floats, noise: Floats, doubted: Floats, may_rise: Bools) -> Forecast:
    """The recent level, with the trend and the rhythms that have helped to forecast each series.

    `noise` says how many times the usual error each value may be off. The `doubted` values count only as
    a sign of what happens on the same day of each month. That takes two months, but in the series that
    `may_rise` with no harm done, one month's rise is allowed for.
    """
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    expected, varies = np.tile(lowest, (len(values), 1)), highest > lowest
    widening = np.ones(len(varies))
    if varies.any():  # Most measures of most tables never move.
        found = _forecast(timeline, values[:, varies], noise[:, varies], doubted[:, varies], may_rise[varies])
        expected[:, varies], widening[varies] = found.expected, found.widening
        lowest[varies], highest[varies] = found.lowest, found.highest
    return Forecast(expected, widening, lowest, highest)


def _forecast(
    timeline: Timeline, values: Floats, noise: Floats, doubted: Floats, may_rise: Bools
) -> Forecast:
    expected, offsets = _best_fit(timeline, values, noise)
    seen = np.where(np.isnan(values), doubted, values)
    monthly, maybe = _month_effects(timeline.month_days, seen - offsets, values - offsets, may_rise)
    values = values - monthly
    own = monthly.any(axis=0)
    if own.any():
        expected[:, own], offsets[:, own] = _best_fit(timeline, values[:, own], noise[:, own])
    others = [expected[-1], expected[-1] + maybe]
    errors = values - expected
    for slots in timeline.slots.values():
        others.append(expected[-1] + _new_habit(errors[slots == slots[-1]], deviation(errors)))
        # Two Saturdays show no rhythm yet, but the third may be like either.
        peers = values[slots == slots[-1]]
        others += list(np.where(np.isfinite(peers).sum(axis=0) <= 2, peers, np.nan))
    lowest, highest = np.fmin.reduce(others) + monthly[-1], np.fmax.reduce(others) + monthly[-1]
    return Forecast(expected + monthly, _widening(timeline.times, values - offsets), lowest, highest)


def deviation(errors: Floats) -> Floats:
    """Of each column, as a standard deviation that up to half of its values cannot sway."""
    return np.nan_to_num(medians(np.abs(errors))) / _MEDIAN_OF_NORMAL


def upper(values: Floats, share: float, spared: int) -> Floats:
    """A quantile of each column. It is never one of the `spared` largest, and never under the median."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    places = np.maximum(np.minimum(share * counts, counts - 1 - spared), counts // 2).astype(int)
    return np.nan_to_num(np.take_along_axis(ordered, places[None], axis=0)[0])


def medians(values: Floats) -> Floats:
    """Along the first axis, without the NaNs. It is much quicker than NumPy's own on many short series."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    lower, higher = (
        np.take_along_axis(ordered, each[None], 0)[0] for each in ((counts - 1) // 2, counts // 2)
    )
    return (lower + higher) / 2


def without_rhythm(timeline: Timeline, values: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The values less their trend and their rhythms, and the errors of forecasting them."""
    plain, offsets = _best_fit(timeline, values, noise)
    monthly, _ = _month_effects(timeline.month_days, values - offsets, values - offsets)
    return values - monthly - offsets, values - monthly - plain


def _best_fit(timeline: Timeline, values: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """What is expected of each period, and the part of it that is trend and rhythm."""
    best, least = np.zeros_like(values), np.full(values.shape[1], np.inf)
    for offsets, is_possible in _trends_and_rhythms(timeline, values):
        error = _typical_error((values - offsets - median_before(values - offsets, WINDOW)) / noise)
        is_better = is_possible & (error < _WORTH_IT * least)
        best[:, is_better], least[is_better] = offsets[:, is_better], error[is_better]
    return _levels(values - best) + best, best


def _trends_and_rhythms(timeline: Timeline, values: Floats) -> list[tuple[Floats, Bools]]:
    """Simplest first, each with the series that have enough values for it."""
    everywhere = np.ones(values.shape[1], bool)
    rhythms = [(np.zeros_like(values), everywhere)]
    is_given = np.isfinite(values)
    for cycle, slots in timeline.slots.items():
        offsets = _offsets(values, cycle, slots)
        with_peers = (is_given & np.isfinite(offsets)).sum(axis=0)
        rhythms.append((np.nan_to_num(offsets), with_peers >= np.maximum(1, 0.9 * is_given.sum(axis=0))))
    trend = _trend(timeline, values)
    return [(offsets + each, is_possible) for offsets, is_possible in rhythms for each in (0, trend)]


def _levels(values: Floats) -> Floats:
    """A short window follows a series that wanders, and a long one is surer of one that does not."""
    windows = [median_before(values, width) for width in (3, WINDOW, 3 * WINDOW)]
    candidates = [np.mean(windows, axis=0), windows[0], windows[-1]]
    errors = np.array([_typical_error(values - each) for each in candidates])
    errors[0] *= _WORTH_IT
    return np.choose(errors.argmin(axis=0), candidates)


def _typical_error(errors: Floats) -> Floats:
    """A mean that the largest tenth cannot sway."""
    sizes = np.abs(errors)
    return np.nansum(np.minimum(sizes, upper(sizes, 0.9, 1)), axis=0)


def _trend(timeline: Timeline, values: Floats) -> Floats:
    """A line through the recent values, by the median of slopes between like periods (Theil and Sen)."""
    times, is_given = timeline.times[:, None], np.isfinite(values)
    lag = max(1, min(max(timeline.slots, default=WINDOW), (len(values) - 1) // 3))
    slopes = (values[lag:] - values[:-lag]) / (times[lag:] - times[:-lag])
    is_old = np.isfinite(slopes)[::-1].cumsum(axis=0)[::-1] > _SLOPE_PERIODS
    slope = np.nan_to_num(medians(np.where(is_old, np.nan, slopes)))
    last = np.where(is_given, times, -np.inf).max(axis=0, initial=times[0, 0])
    return slope * (np.minimum(times, last + _FURTHEST_TREND) - times[-1])


def _offsets(values: Floats, cycle: int, slots: Ints) -> Floats:
    """How far each period's peers, at the same point of the cycle, lie from the periods around them."""
    step = max(1, cycle // WINDOW)
    places = np.arange(step // 2, len(values) + step, step) + np.arange(cycle)[:, None] - cycle // 2
    padded = np.vstack([values, values[-1:]])
    around = medians(padded[np.where((places >= 0) & (places < len(values)), places, -1)])
    apart = values - np.repeat(around, step, axis=0)[: len(values)]

    # Each slot's periods in order, with all slots side by side.
    order = np.argsort(slots, kind="stable")
    turns = np.empty(len(slots), int)
    turns[order] = np.arange(len(slots)) - np.searchsorted(slots[order], slots[order])
    by_slot = np.full((turns.max() + 1, cycle, values.shape[1]), np.nan)
    by_slot[turns, slots] = apart
    return _median_of_others(by_slot.reshape(len(by_slot), -1)).reshape(by_slot.shape)[turns, slots]


def median_before(values: Floats, width: int) -> Floats:
    """Of the last values before each period. A series' first value stands for those before it."""
    packed, before = _packed(values)
    padded = np.vstack([np.full((width, values.shape[1]), np.nan), packed])
    windows = np.sort(sliding_window_view(padded, width, axis=0)[: len(values)])
    counts, turns = np.arange(len(values)).clip(1, width), np.arange(len(values))
    levels = (windows[turns, :, (counts - 1) // 2] + windows[turns, :, counts // 2]) / 2
    levels[0] = packed[0]
    return np.take_along_axis(levels, before, axis=0)


def _median_of_others(values: Floats) -> Floats:
    """Of the values nearest to each period, without its own."""
    packed, before = _packed(values)
    is_given = np.isfinite(values)
    first = np.clip(before - _PEERS // 2, 0, np.maximum(is_given.sum(axis=0) - _PEERS, 0))
    places = np.minimum(first + np.arange(_PEERS)[:, None, None], len(values))
    return medians(packed[np.where(is_given & (places == before), -1, places), np.arange(values.shape[1])])


def _packed(values: Floats) -> tuple[Floats, Ints]:
    """Each column with its values first and a NaN at its end, and how many values precede each period."""
    is_given = np.isfinite(values)
    packed = np.take_along_axis(values, np.argsort(~is_given, axis=0, kind="stable"), axis=0)
    return np.vstack([packed, np.full(values.shape[1], np.nan)]), is_given.cumsum(axis=0) - is_given


def _month_effects(
    month_days: Bools, seen: Floats, learnt: Floats, may_rise: Bools | bool = False
) -> tuple[Floats, Floats]:
    """What such days add to each period, and what the next one's may add where the past leaves that open."""
    around, holds = _median_of_others(learnt), month_days[:, :, None]
    errors, usual = seen - around, deviation(learnt - around)
    own = np.where(holds, errors, np.nan).swapaxes(0, 1)
    size, times = np.nan_to_num(medians(own)), np.isfinite(own).sum(axis=0)
    stands_out = own * np.sign(size) > _STANDS_OUT * usual
    count = stands_out.sum(axis=0)
    agree = count >= np.maximum(2, 2 / 3 * times)
    effects = _largest(np.where(stands_out & agree, size, 0).swapaxes(0, 1))

    # A month's last day is often its last weekday too, so either may have been the reason.
    is_sure, is_next = agree & (count == times), holds[:, -1]
    has_other_reason = (stands_out & is_sure & ~is_next).any(axis=1)
    is_due = is_sure & is_next & (stands_out & ~has_other_reason[:, None]).any(axis=0)
    effects[-1] = _largest(np.where(is_due, size, 0))
    is_possible = is_next & (agree | ((times == 1) & (count == 1) & (size > 0) & may_rise))
    return effects, _largest(np.where(is_possible, size, 0)) - effects[-1]


def _largest(values: Floats) -> Floats:
    """In size, along the first axis."""
    high, low = values.max(axis=0, initial=0), values.min(axis=0, initial=0)
    return np.where(high >= -low, high, low)


def _new_habit(errors: Floats, usual: Floats) -> Floats:
    """How far both of the last two periods stood out, if they did so to the same side."""
    packed, before = _packed(errors)
    last = packed[np.maximum(before[-1] - np.array([[1], [2]]), -1), np.arange(len(usual))]
    agree = (last[0] * last[1] > 0) & (np.abs(last).min(axis=0) > _STANDS_OUT * usual)
    return np.where(agree, last.mean(axis=0), 0)


def _widening(times: Floats, values: Floats) -> Floats:
    """The error of forecasts as far ahead as the next period now is. Only a series that wanders has more."""
    packed, before = _packed(values)
    last = np.where(np.isfinite(values), np.arange(len(times))[:, None], 0).max(axis=0)
    ahead = np.clip(len(times) - 1 - last, 1, np.maximum(1, before[-1] // 3))
    if (ahead == 1).all():
        return np.ones(values.shape[1])
    levels = _levels(packed)
    places = np.arange(len(packed))[:, None] - ahead + 1
    earlier = np.where(places > 0, np.take_along_axis(levels, places.clip(0), axis=0), np.nan)
    near, far = (upper(np.abs(packed - each), 0.9, 1) for each in (levels, earlier))
    return np.clip(far / np.maximum(near, 1e-300), 1, _MOST_WIDENING)
