"""Judge a table's past before learning from it, so that its incidents widen no band."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdcor_spark.core.arrays import Bools
from sdcor_spark.core.stats.forecast import WINDOW, deviation, without_rhythm
from sdcor_spark.core.stats.steps import excursions
from sdcor_spark.monitoring.judging.bands import past_bands
from sdcor_spark.monitoring.judging.calendars import timeline_of
from sdcor_spark.monitoring.judging.gaps import incidents_among_gaps
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.judging.series import Series
from sdcor_spark.monitoring.judging.widths import widths
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Period

# Before a table began or since it stopped, a period with under this share of the usual rows is a stray.
_STRAY = 0.05
# A measure that jumps away more often than this, in this share of the periods, does so by its nature.
_FEW_INCIDENTS, _INCIDENT_SHARE = 3, 0.05
# An incident lies this many times as far out as a band reaches. A heavy tail then stays in the past.
_INCIDENT = 1.3


def judge_past(periods: Sequence[Period], rules: Rules) -> None:
    """Give each period its bands, and set aside those with an incident."""
    full = _full_periods(periods)
    for period in (*_strays(periods, full), *incidents_among_gaps(periods[full[0] :], rules.every)):
        period.breaches = [ROW_COUNT]
    last = next((each for each in reversed(periods) if each.rows and not each.breaches), periods[-1])
    # Its measures are those to judge, and it has as many rows as the table usually has.
    following = replace(last, start=periods[-1].start + rules.every.length, holidays=0)
    series = Series.of(following, periods, rules)
    # Until each point of a cycle has come twice, a quiet Saturday cannot be told from an incident.
    if series.measures and len(periods) >= 2 * min(rules.every.cycles, default=WINDOW // 2):
        is_away, begins = _incidents(series, rules)
        for place, period in enumerate(periods):
            period.steps = [series.measures[own] for own in np.flatnonzero(begins[place])]
            away = [series.measures[own] for own in np.flatnonzero(is_away[place])]
            period.breaches += away + period.steps
        series = Series.of(following, periods, rules)
    for period, bands in zip(periods, past_bands(series, rules), strict=False) if series.measures else ():
        period.bands = {measure: band for measure, band in bands.items() if measure in period.measurements}
        is_closed = not period.rows and not period.breaches
        if is_closed or period.holidays:
            period.bands = {}
    for period in periods:
        period.status = m.SET_ASIDE if period.doubted() else m.PAST


def _incidents(series: Series, rules: Rules) -> tuple[Bools, Bools]:
    """The values that jumped away and came back, and those where a new level began."""
    plain, errors = without_rhythm(timeline_of(series.starts, rules.every), series.values, series.noise)
    # As if there were no incidents, however many there are.
    usual = deviation(errors / series.noise) * series.noise
    _, limits = widths(series, errors.clip(-2 * usual, 2 * usual), series.values - errors, rules)
    limits *= _INCIDENT
    longest = max(2 * WINDOW, rules.every.remembered // 7)
    most = np.maximum(_FEW_INCIDENTS, _INCIDENT_SHARE * np.isfinite(plain).sum(axis=0))
    while True:
        is_away, begins = excursions(plain, limits, longest)
        jumps = begins.sum(axis=0) + (np.diff(is_away.astype(int), axis=0) > 0).sum(axis=0)
        if not (jumps > most).any():
            return is_away, begins
        limits = np.where(jumps > most, 2 * limits + 1e-9, limits)


def _full_periods(periods: Sequence[Period]) -> list[int]:
    """The places of those that are no strays. Neither many strays nor a huge first load can sway that."""
    sizes = sorted(each.rows for each in periods if each.rows)
    least = _STRAY * sizes[-min(WINDOW, (len(sizes) + 1) // 2)] if sizes else 0
    return [place for place, each in enumerate(periods) if each.rows >= least]


def _strays(periods: Sequence[Period], full: Sequence[int]) -> list[Period]:
    """Those before the table began, and those since it stopped, if that is longer ago than a quiet spell."""
    since = periods[full[-1] + 1 :]
    has_stopped = len(since) > 2 * max(np.diff(full), default=WINDOW)
    return [*periods[: full[0]], *(since if has_stopped else ())]
