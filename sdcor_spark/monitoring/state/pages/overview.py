"""The contents of `STATE/report.html`."""

from collections.abc import Collection, Sequence
from typing import Any

from sdcor_spark.monitoring.judging.incidents import open_alerts
from sdcor_spark.monitoring.judging.sentences import title
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.pages import commands
from sdcor_spark.monitoring.state.pages.alerts import alerts_on, card, newest_first, status_of
from sdcor_spark.monitoring.state.pages.measures import chart, judged_in
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.report.monitor.cards import AlertCard, PeriodLine
from sdcor_spark.report.monitor.chart import MOST_POINTS

_COLUMNS_DRAWN = 60
_CARDS = 20


def overview(
    ledger: Ledger, shown: Shown, latest: Sequence[Alert], incidents: Sequence[Alert], pages: Collection[str]
) -> dict[str, Any]:
    """`latest` are the latest run's open alerts, and `pages` the periods that have one."""
    periods = _drawn(ledger)
    by_column: dict[str, list[Measure]] = {}
    for measure in judged_in(periods, shown):
        by_column.setdefault("" if measure.kind in m.STATED else measure.column, []).append(measure)
    whole_table, alerted = by_column.pop("", []), _alerts_by_column(periods)
    last_alerted = {name: own[-1]["period"] for name, own in alerted.items()}
    columns = sorted(by_column, key=lambda name: last_alerted.get(name, ""), reverse=True)[:_COLUMNS_DRAWN]

    earlier = [each for each in incidents if each not in latest]
    accepted = [each for each in ledger.periods[-1].alerts if each["status"] == m.ACCEPTED]
    grouped = [group for each in (latest, earlier, accepted) for group in _by_incident(each)]
    cards: list[AlertCard] = [
        card(
            ledger, shown, group[0], periods, [each["period"] for each in group], _can_mute(ledger, group[0])
        )
        for group in grouped[:_CARDS]
    ]
    undoable = ledger.undoable()
    return {
        "table": ledger.table,
        "every": ledger.every.name,
        "periods_learnt": sum(each.is_learnt for each in ledger.periods),
        "alerts": [shown.alert(each) for each in newest_first(latest) if each["status"] == m.ALERTED],
        "open_incidents": len(incidents),
        "cards": cards,
        "cards_not_drawn": len(grouped) - len(cards),
        "periods": [_line(ledger, shown, each) for each in periods],
        "pages": pages,
        "whole_table": [chart(ledger, shown, periods, each) for each in whole_table],
        "columns": {
            name: [chart(ledger, shown, periods, each) for each in by_column[name]] for name in columns
        },
        "columns_not_drawn": len(by_column) - len(columns),
        "alerts_by_column": {name: list(map(shown.alert, own)) for name, own in alerted.items()},
        "mutes": ledger.muted,
        "ignored": ledger.preferences.ignore,
        "undo": commands.to_undo(ledger, undoable[-1]) if undoable else None,
    }


def _drawn(ledger: Ledger) -> list[Period]:
    """Of a table that stopped long ago, its last rows too."""
    recent = ledger.recent()
    return (recent if any(each.rows for each in recent) else ledger.periods)[-MOST_POINTS:]


def _by_incident(alerts: Sequence[Alert]) -> list[list[Alert]]:
    """A run that catches up finds the same alert in many periods, which must not bury the others."""
    groups: dict[tuple[str, ...], list[Alert]] = {}
    for alert in newest_first(alerts):
        groups.setdefault((alert["id"], *alert["since"].values()), []).append(alert)
    return list(groups.values())


def _can_mute(ledger: Ledger, alert: Alert) -> bool:
    """A mute holds for the side of the last alert with its id. An older one may be of the other."""
    sides = [each["side"] for period in ledger.periods for each in period.alerts if each["id"] == alert["id"]]
    return sides[-1:] == [alert["side"]]


def _alerts_by_column(periods: Sequence[Period]) -> dict[str, list[Alert]]:
    """Those that were not accepted, oldest first."""
    found: dict[str, list[Alert]] = {}
    for alert in (alert for each in periods for alert in open_alerts(each)):
        found.setdefault(alert["column"], []).append(alert)
    return found


def _line(ledger: Ledger, shown: Shown, period: Period) -> PeriodLine:
    alerts = alerts_on(ledger, period)
    return PeriodLine(
        ledger.label(period),
        status_of(period, alerts),
        period.rows,
        period.flagged,
        list(map(shown.alert, alerts)),
        list(map(title, period.breaches)),
    )
