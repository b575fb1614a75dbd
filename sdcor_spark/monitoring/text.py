"""What `sdcor monitor` and `sdcor accept` print."""

from collections.abc import Mapping
from typing import Any

from sdcor_spark.job.display import Summary
from sdcor_spark.job.summary_text import printable
from sdcor_spark.monitoring.measuring.measures import WARNED
from sdcor_spark.report import words
from sdcor_spark.table.summary import listed

_SHOWN = 10


class MonitorSummary(Summary):
    def text(self) -> str:
        return monitor_text(self)


def monitor_text(summary: Mapping[str, Any]) -> str:
    nothing = (
        "The table has not changed" if summary["every"] == "run" else f"No new {summary['every']} has ended"
    )
    lines = [] if summary["judged"] else [f"{nothing}. The verdict stands:"]
    found = [*summary["alerts"], *summary["warnings"]]
    lines += [alert_line(each) for each in found if "periods" in each]
    for each in summary["periods"][-_SHOWN:]:
        flagged = "" if each["flagged"] is None else f", {each['flagged']:,} flagged"
        lines.append(f"{each['period']}  {each['status']:<8}  {words.count(each['rows'], 'row')}{flagged}")
        own = (alert for alert in found if alert["period"] == each["period"] and "periods" not in alert)
        lines += [f"  {alert_line(alert)}" for alert in own]
    lines.append(f"See {summary['output']}/report.html")
    return "\n".join(map(printable, lines))


def alert_line(alert: Mapping[str, Any]) -> str:
    warning = "Warning: " if alert["status"] == WARNED else ""
    since = f" It began on {alert['since']}." if alert["since"] < alert["period"] else ""
    return f"[{alert['id']}] {warning}{alert['text']}{since}"


def acceptance_text(summary: Mapping[str, Any]) -> str:
    if "undone" in summary:
        done = f"No longer accepted: {listed(summary['undone'])}."
    elif summary["accepted"]:
        done = f"Accepted {listed(summary['accepted'])}. To take that back, accept again with --undo."
    else:
        done = "There was nothing to accept: no such alert is open."
    return printable(f"{done} The latest run has {words.count(len(summary['alerts']), 'alert')} open.")
