"""What the webhook hears, with no row's value: each incident as it begins and ends, and a run that fails."""

from collections.abc import Sequence
from html import escape
from typing import Any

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


def post_incidents(url: str, ledger: Ledger) -> str | None:
    """What became of the post. None if there was nothing to tell."""
    ongoing, posted = _by_incident(open_incidents(ledger)), _by_incident(ledger.posted)
    found = (
        _by_incident([alert for each in ledger.labelled(ledger.unposted) for alert in open_alerts(each)])
        | ongoing
    )
    begun = {
        key: each
        for key, each in found.items()
        if key not in posted or each["impact"] > _WORSE * posted[key]["impact"]
    }
    ended = [each for key, each in (posted | begun).items() if key not in ongoing]
    if not begun and not ended:
        ledger.unposted = []
        return None
    failure = webhook.post(url, message(ledger.table, list(begun.values()), ended))
    if failure:
        log.warning("The webhook failed with %s. The next run will post these alerts again.", failure)
        return f"failed with {failure}"
    ledger.unposted = []
    ledger.posted = [{name: (posted | begun)[key][name] for name in _POSTED} for key in ongoing]
    return "delivered"


def post_failure(url: str, table: str, error: Exception) -> None:
    """The error's own message may quote a cell."""
    kind = type(error).__name__
    text = f"sdcor: the monitor of {table} failed with {kind}, and did not finish. Its log has the cause."
    failure = webhook.post(url, _content(table, [text]) | {"alerts": [], "ended": [], "failed": kind})
    if failure:
        log.warning("The webhook failed with %s.", failure)


def message(table: str, begun: Sequence[Alert], ended: Sequence[Alert]) -> dict[str, Any]:
    """The worst comes first."""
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
    lines += [f"• {_when(each)}: {each['text_without_values']}" for each in new[:_MOST_ALERTS]]
    lines += [
        f"• Ended: {each['id']}, which began on {each['since']['period']}." for each in over[:_MOST_ALERTS]
    ]
    return _content(table, lines) | {"alerts": _listed(new), "ended": _listed(over)}


def _when(alert: Alert) -> str:
    since, period = alert["since"]["period"], alert["period"]
    when = f"{since} to {period}" if since < period else period
    return f"{when} (a warning)" if alert["status"] == m.WARNED else when


def _listed(alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    return [
        {name: each[name] for name in ("id", "period", "kind", "column", "status")}
        | {"since": each["since"]["period"], "text": each["text_without_values"]}
        for each in alerts[:_MOST_ALERTS]
    ]


def _content(table: str, lines: Sequence[str]) -> dict[str, Any]:
    # Slack reads <...> as a link or a mention, and with mrkdwn the underscores in a name as italics.
    return {"text": escape("\n".join(lines), quote=False), "mrkdwn": False, "table": table}


def _by_incident(alerts: Sequence[Alert]) -> dict[tuple[str, str], Alert]:
    """The last of each."""
    return {(each["since"]["period"], each["since"]["id"]): each for each in alerts}
