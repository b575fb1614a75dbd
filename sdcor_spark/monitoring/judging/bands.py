"""The band in which each measure of a period is expected, from the periods before it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.forecast import Timeline, forecast
from sdcor_spark.core.stats.steps import without_steps
from sdcor_spark.monitoring.judging.calendars import clock_changes, length_range, timeline_of
from sdcor_spark.monitoring.judging.gaps import had_stopped, may_be_empty
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.judging.series import Series
from sdcor_spark.monitoring.judging.widths import widths
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Band, Measure, Period
from sdcor_spark.monitoring.measuring.periods import DAY

_ONLY_UPWARD = (m.REPEATS, m.AGAIN, m.FLAGGED, m.KEYS, m.UNTIMED, m.APPEARED, m.VANISHED, m.FORMAT)
# A holiday's rows are another mix, so the bands of these are so many times as wide. Its faults still show.
_OF_THE_MIX, _HOLIDAY_WIDENING = (m.NULLS, m.LEVEL, m.SPREAD, m.LENGTH, m.FORMAT, m.FLAGGED), 3
_WORKING_DAYS = 5
# By then, most of an hour's peers are from after the change.
_AFTER_A_CLOCK_CHANGE = timedelta(weeks=3)


def bands_of(period: Period, history: Sequence[Period], rules: Rules) -> dict[Measure, Band]:
    """They depend on how many rows the period has, but on no value that they judge."""
    series = Series.of(period, history, rules)
    bands = _unscaled(series, rules, *_limits(series, rules)) if series.measures else {}
    bands[ROW_COUNT] = _row_band(period, history, rules, bands.get(ROW_COUNT, Band(0, 1, np.inf)))
    return bands


def past_bands(series: Series, rules: Rules) -> list[dict[Measure, Band]]:
    """Of each of the series' periods but the last, as hindsight has them."""
    expected = forecast(
        timeline_of(series.starts, rules.every), series.values, series.noise, series.doubted, series.is_rows
    ).expected
    below, above = widths(series, series.values - expected, expected, rules)
    limits = zip(expected - below, expected, expected + above, strict=True)
    return [_unscaled(series, rules, *each) for each in limits][:-1]


def _limits(series: Series, rules: Rules) -> tuple[Floats, Floats, Floats]:
    """The low end, what is expected and the high end, for the last period."""
    timeline = timeline_of(series.starts, rules.every)
    values, young = series.values.copy(), np.zeros(len(series.measures))
    for own, steps in series.steps.items():
        values[:, own], young[own] = without_steps(values[:, own], steps, list(timeline.slots.values()))
    found = forecast(timeline, values, series.noise, series.doubted, series.is_rows)
    lowest, highest = found.lowest + young.clip(max=0), found.highest + young.clip(min=0)
    for shifted in _after_clock_changes(series, rules):
        other = forecast(shifted, values, series.noise, series.doubted, series.is_rows)
        lowest, highest = np.fmin(lowest, other.lowest), np.fmax(highest, other.highest)
    widening = found.widening
    if series.period.holidays:
        widening = widening * [
            _HOLIDAY_WIDENING if each.kind in _OF_THE_MIX else 1 for each in series.measures
        ]
    below, above = widths(series, values - found.expected, found.expected, rules)
    return lowest - below[-1] * widening, found.expected[-1], highest + above[-1] * widening


def _after_clock_changes(series: Series, rules: Rules) -> Iterator[Timeline]:
    """A table that keeps another zone's hours moves its whole day by one when that zone's clocks change."""
    if rules.every.length >= DAY:
        return
    now = series.starts[-1]
    # The monitor's own zone may be the one that changed, which moves the table the other way.
    for day in {
        each.day
        for each in clock_changes(rules.zone, (now - _AFTER_A_CLOCK_CHANGE).date(), (now + DAY).date())
    }:
        is_before = np.array([each.date() < min(day, now.date()) for each in series.starts])
        yield from (timeline_of(series.starts, rules.every, hours * is_before) for hours in (-1, 1))


def _unscaled(series: Series, rules: Rules, *limits: Floats) -> dict[Measure, Band]:
    low, expected, high = map(series.unscaled, limits)
    for own, measure in enumerate(series.measures):
        if measure.kind == m.AGAIN and rules.every.is_run:
            # A dimension keeps most of its rows from run to run, and a snapshot that is rebuilt hardly any.
            low[own], high[own] = max(0, expected[own] - 0.5), min(1, expected[own] + 0.5)
        elif measure.kind in _ONLY_UPWARD:
            low[own] = 0
    return dict(zip(series.measures, map(Band, low.tolist(), expected.tolist(), high.tolist()), strict=True))


def _row_band(period: Period, history: Sequence[Period], rules: Rules, band: Band) -> Band:
    shortest, longest = length_range(period.start, rules.every, rules.zone, rules.has_instants)
    working = max(0, 1 - period.holidays / np.clip(rules.every.length.days, 1, _WORKING_DAYS))
    high = float(np.floor(band.high * longest / working)) if working else np.inf
    if had_stopped(history):
        return Band(1, band.expected, np.inf)
    if not shortest * working or may_be_empty(period, history, rules, band):
        return Band(0, band.expected, high)
    return Band(max(1.0, float(np.ceil(band.low * shortest * working))), band.expected, high)
