"""What `sdcor monitor` and `sdcor accept` print."""

from collections.abc import Mapping
from typing import Any

from sdcor_spark.job.display import Summary
from sdcor_spark.job.summary_text import printable
from sdcor_spark.report import words
from sdcor_spark.table.summary import listed

_SHOWN = 10


class MonitorSummary(Summary):
    def text(self) -> str:
        return monitor_text(self)


def monitor_text(summary: Mapping[str, Any]) -> str:
    lines = [] if summary["judged"] else [f"No new {summary['every']} has ended. The last run found:"]
    for each in summary["periods"][-_SHOWN:]:
        flagged = "" if each["flagged"] is None else f", {each['flagged']:,} flagged"
        lines.append(f"{each['period']}  {each['status']:<8}  {words.count(each['rows'], 'row')}{flagged}")
        found = (alert for alert in summary["alerts"] if alert["period"] == each["period"])
        lines += [f"  [{alert['id']}] {alert['text']}" for alert in found]
    lines.append(f"See {summary['output']}/report.html")
    return "\n".join(map(printable, lines))


def acceptance_text(summary: Mapping[str, Any]) -> str:
    if "undone" in summary:
        done = f"No longer accepted: {listed(summary['undone'])}."
    elif summary["accepted"]:
        done = f"Accepted {listed(summary['accepted'])}. To take that back, run sdcor accept --undo."
    else:
        done = "There was nothing to accept: no such alert is open."
    return printable(f"{done} The latest run has {words.count(len(summary['alerts']), 'alert')} open.")
