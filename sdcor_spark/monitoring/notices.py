"""What the webhook hears, with no row's value: each incident as it begins and ends, and a run that fails."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from sdcor_spark.monitoring import webhook
from sdcor_spark.monitoring.judging.incidents import open_alerts
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.views import open_incidents
from sdcor_spark.redact import logger_for
from sdcor_spark.report import words

log = logger_for(__name__)

_MOST_ALERTS = 20
# An incident is posted again once it takes this many times as much of the table.
_WORSE = 1.5
_POSTED = ("id", "period", "kind", "column", "status", "since", "impact", "text_without_values")


class News(NamedTuple):
    begun: list[Alert]
    ended: list[Alert]
    posted: list[Alert]  # once it is delivered: the incidents whose end the webhook has yet to hear of


def news_of(unposted: Sequence[Alert], incidents: Sequence[Alert], last_posted: Sequence[Alert]) -> News:
    ongoing, posted = _by_incident(incidents), _by_incident(last_posted)
    begun = {
        key: each
        for key, each in (_by_incident(unposted) | ongoing).items()
        if key not in posted or each["impact"] > _WORSE * posted[key]["impact"]
    }
    ended = [each for key, each in (posted | begun).items() if key not in ongoing]
    return News(list(begun.values()), ended, [as_posted((posted | begun)[key]) for key in ongoing])


def as_posted(alert: Alert) -> Alert:
    return {name: alert[name] for name in _POSTED}


def unposted_alerts(ledger: Ledger) -> list[Alert]:
    return [alert for each in ledger.labelled(ledger.unposted) for alert in open_alerts(each)]


def post_incidents(url: str, ledger: Ledger) -> str | None:
    """What became of the post. None if there was nothing to tell."""
    begun, ended, posted = news_of(unposted_alerts(ledger), open_incidents(ledger), ledger.posted)
    if not begun and not ended:
        ledger.unposted = []
        return None
    failure = webhook.post(url, message(ledger.table, begun, ended))
    if failure:
        log.warning("The webhook failed with %s. The next run will post these alerts again.", failure)
        return f"failed with {failure}"
    ledger.unposted, ledger.posted = [], posted
    return "delivered"


def post_failure(url: str, table: str, error: Exception) -> None:
    """The error's own message may quote a cell."""
    kind = type(error).__name__
    text = f"sdcor: the monitor of {table} failed with {kind}, and did not finish. Its log has the cause."
    failure = webhook.post(url, _content(table, [text]) | {"alerts": [], "ended": [], "failed": kind})
    if failure:
        log.warning("The webhook failed with %s.", failure)


def message(table: str, begun: Sequence[Alert], ended: Sequence[Alert]) -> dict[str, Any]:
    """The worst comes first. In a lake, each alert names its own `table`, and that table's `owner`."""
    new, over = (
        sorted(each, key=lambda alert: (alert["status"] == m.WARNED, -alert["impact"]))
        for each in (begun, ended)
    )
    counts = {
        "alert": sum(each["status"] != m.WARNED for each in new),
        "warning": sum(each["status"] == m.WARNED for each in new),
    }
    told = [words.count(count, noun) for noun, count in counts.items() if count]
    told += [f"the end of {words.count(len(over), 'incident')}"] if over else []
    lines = [f"sdcor: {', '.join(told)} on {table}"]
    lines += [f"• {_where(each)}{_when(each)}: {each['text_without_values']}" for each in new[:_MOST_ALERTS]]
    lines += [
        f"• Ended: {_where(each)}{each['id']}, which began on {each['since']['period']}."
        for each in over[:_MOST_ALERTS]
    ]
    return _content(table, lines) | {"alerts": _listed(new), "ended": _listed(over)}


def _where(alert: Alert) -> str:
    owner = f" ({alert['owner']})" if alert.get("owner") else ""
    return f"{alert['table']}{owner}, " if "table" in alert else ""


def _when(alert: Alert) -> str:
    since, period = alert["since"]["period"], alert["period"]
    when = f"{since} to {period}" if since < period else period
    return f"{when} (a warning)" if alert["status"] == m.WARNED else when


def _listed(alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    return [
        {name: each[name] for name in ("id", "period", "kind", "column", "status")}
        | {name: each[name] for name in ("table", "owner") if name in each}
        | {"since": each["since"]["period"], "text": each["text_without_values"]}
        for each in alerts[:_MOST_ALERTS]
    ]


def _content(table: str, lines: Sequence[str]) -> dict[str, Any]:
    # Slack reads <...> as a link or a mention, and with mrkdwn the underscores in a name as italics.
    return {"text": escape("\n".join(lines), quote=False), "mrkdwn": False, "table": table}


def _by_incident(alerts: Sequence[Alert]) -> dict[tuple[str, str], Alert]:
    """The last of each."""
    return {(each["since"]["period"], each["since"]["id"]): each for each in alerts}
