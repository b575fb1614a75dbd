"""A measure's values and bands, as far as the pages may show them."""

from collections.abc import Sequence

from sdcor_spark.monitoring.judging.sentences import title
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure, Period
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.report.monitor.chart import AMOUNT, COUNT, SHARE, Chart, Point

_UNITS = {
    **dict.fromkeys([m.ROWS, m.STOPPED], COUNT),
    **dict.fromkeys([m.LEVEL, m.SPREAD, m.LENGTH, m.UNCHANGED], AMOUNT),
}
_MUTED, _EARLY = "muted", "early"


def chart(
    ledger: Ledger, shown: Shown, periods: Sequence[Period], measure: Measure, chosen: str | None = None
) -> Chart:
    points = [point(ledger, shown, each, measure) for each in periods]
    return Chart(title(measure), points, chosen or points[-1].period)


def point(ledger: Ledger, shown: Shown, period: Period, measure: Measure) -> Point:
    band = shown.band(period, measure)
    return Point(
        ledger.label(period),
        shown.value(period, measure),
        (band.low, band.high) if band else None,
        _mark(period, measure),
        _UNITS.get(measure.kind, SHARE),
    )


def judged_in(periods: Sequence[Period], shown: Shown) -> list[Measure]:
    """Those with a band and a value to show. A column's level and spread come before its other measures."""
    found = dict.fromkeys(
        measure
        for each in reversed(periods)
        for measure in each.bands
        if shown.value(each, measure) is not None
    )
    return sorted(found, key=lambda each: (each.kind not in (m.ROWS, m.LEVEL), each.kind != m.SPREAD))


def _mark(period: Period, measure: Measure) -> str | None:
    """What came of its being outside its band, if it was."""
    if measure in period.early:
        return _EARLY
    for alert in period.alerts:
        if str(measure) in (alert["measure"], *alert["effects"]):
            return alert["status"]
    if measure not in period.breaches or period.status == m.PAST:
        return None
    return period.status if period.status in (m.SET_ASIDE, m.LASTED) else _MUTED
