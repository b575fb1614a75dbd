"""An alert that lasts is one incident. It is known by the period in which it began."""

from collections.abc import Sequence

from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Alert, Measure, Period


def began(alert: Alert, history: Sequence[Period]) -> dict[str, str]:
    """The period and the id of the first alert of its incident."""
    for period in reversed(history):
        for earlier in open_alerts(period):
            if _have_one_cause(alert, earlier):
                return earlier["since"]
        if could_show(period, alert):
            break
    return {"period": alert["period"], "id": alert["id"]}


def ongoing(periods: Sequence[Period]) -> list[Alert]:
    """The latest alert of each incident that no later period has shown to be over."""
    found: list[Alert] = []
    for period in periods:
        own = open_alerts(period)
        go_on = [each["since"] for each in own]
        found = [each for each in found if each["since"] not in go_on and not could_show(period, each)] + own
    return found


def open_alerts(period: Period) -> list[Alert]:
    return [each for each in period.alerts if each["status"] != m.ACCEPTED]


def could_show(period: Period, alert: Alert) -> bool:
    """A closed day says nothing of an outage, nor an empty one of a column. One fault may hide another."""
    if alert["kind"] == m.UNREADABLE:
        return True
    is_hidden = any(alert["measure"] in each["effects"] for each in open_alerts(period))
    if is_hidden or Measure.named(alert["measure"]) in period.early:
        return False
    if alert["kind"] == m.ROWS:
        band = period.bands.get(ROW_COUNT)
        is_excused = band is None or (band.low < 1 and (not period.rows or bool(period.holidays)))
        return not is_excused
    return bool(period.rows) and not (period.holidays and alert["kind"] == "category")


def _have_one_cause(alert: Alert, earlier: Alert) -> bool:
    """Which of a fault's breaches stands for it may differ from one period to the next."""
    if alert["id"] == earlier["id"]:
        return alert["side"] == earlier["side"]
    is_among = alert["measure"] in earlier["effects"], earlier["measure"] in alert["effects"]
    return all(is_among) or (any(is_among) and alert["column"] == Measure.named(earlier["measure"]).column)
