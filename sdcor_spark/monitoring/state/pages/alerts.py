"""From an alert to its card: its chart, the query for its rows, and what to type."""

from collections.abc import Sequence
from datetime import datetime

from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.census import NO_ROWS
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.state.ledger import Ledger, Rewrite
from sdcor_spark.monitoring.state.pages import commands, queries
from sdcor_spark.monitoring.state.pages.measures import chart
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.report.monitor.cards import AlertCard, RowsChanged

_WORST_FIRST = (m.ALERTED, m.WARNED, m.ACCEPTED)


def alerts_on(ledger: Ledger, period: Period) -> list[Alert]:
    """Its own, and those of the rewrites that have changed it since. The worst comes first."""
    rewrites = (ledger.alert_of(each) for each in ledger.rewrites if ledger.label(period) in each.originals)
    found = [*period.alerts, *filter(None, rewrites)]
    return sorted(found, key=lambda each: (_WORST_FIRST.index(each["status"]), -each["impact"]))


def status_of(period: Period, alerts: Sequence[Alert]) -> str:
    """Given `alerts_on` it."""
    return alerts[0]["status"] if alerts else period.status


def newest_first(alerts: Sequence[Alert]) -> list[Alert]:
    """A change of the past is as new as the run that found it."""

    def rank(alert: Alert) -> tuple[int, str, float]:
        when = max(alert["period"], alert["since"]["period"])
        return -_WORST_FIRST.index(alert["status"]), when, alert["impact"]

    return sorted(alerts, key=rank, reverse=True)


def card(
    ledger: Ledger,
    shown: Shown,
    alert: Alert,
    drawn: Sequence[Period],
    labels: Sequence[str] = (),
    can_mute: bool = False,
) -> AlertCard:
    """`labels` are the periods that have this alert, if the card stands for several."""
    rewrite = next((each for each in ledger.rewrites if each.alert["since"] == alert["since"]), None)
    if rewrite and "periods" in alert:
        return _of_rewrite(ledger, shown, alert, rewrite)
    [period], measure = ledger.labelled([alert["period"]]), Measure.named(alert["measure"])
    labels = sorted(labels or [alert["period"]])
    has_chart = period in drawn and shown.value(period, measure) is not None
    to_type = [commands.to_accept(ledger, alert, labels), commands.to_judge_again(ledger, labels)]
    if can_mute:
        to_type.append(commands.to_mute(ledger, alert))
    return AlertCard(
        shown.alert(alert),
        labels,
        chart(ledger, shown, drawn, measure, alert["period"]) if has_chart else None,
        queries.of_alert(ledger, period, alert),
        [] if alert["status"] == m.ACCEPTED else to_type,
    )


def _of_rewrite(ledger: Ledger, shown: Shown, alert: Alert, rewrite: Rewrite) -> AlertCard:
    labels, now = sorted(rewrite.originals), ledger.censuses or {}
    changes = [
        RowsChanged(each, rewrite.originals[each].rows, now.get(datetime.fromisoformat(each), NO_ROWS).rows)
        for each in reversed(labels)
    ]
    is_readable = alert["kind"] == m.REWRITTEN
    return AlertCard(
        shown.alert(alert),
        labels,
        None,
        queries.of_rewrite(ledger, labels) if is_readable else None,
        [] if alert["status"] == m.ACCEPTED else [commands.to_accept(ledger, alert, labels[-1:])],
        changes if is_readable else [],
    )
