"""The lake's summary, its page and what the command prints. All come from the register."""

from collections.abc import Mapping
from typing import Any

from sdcor_spark.job.display import Summary
from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.job.summary_text import printable
from sdcor_spark.monitoring.lake.records import TableRecord
from sdcor_spark.monitoring.lake.state import LakeState, Register
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.state.views import PAGE
from sdcor_spark.monitoring.text import alert_line
from sdcor_spark.report import words

_EMPTY = "empty"
_URGENCY = (m.ALERTED, m.WARNED, m.ACCEPTED, m.HEALTHY, _EMPTY)
_NO_VERDICT: dict[str, Any] = {
    **{name: [] for name in ("periods", "alerts", "warnings", "incidents")},
    "time_col": None,
    "recent": {},
}
_ALERTS_PRINTED = 3


class LakeSummary(Summary):
    def text(self) -> str:
        return lake_text(self)


def show(lake: LakeState, register: Register) -> LakeSummary:
    """Write the summary and the page."""
    from sdcor_spark.report.lake.render import render  # so that importing the jobs needs no Jinja2

    records = (register.tables[name] for name in register.watched)
    lines = {each.name: _line(each) for each in records if not each.is_dropped}
    tables = dict(sorted(lines.items(), key=lambda each: (_rank(each[1]), each[0].lower())))
    summary = LakeSummary(
        input=register.source,
        output=lake.folder.address,
        night=register.night,
        tables=tables,
        **{
            kind: [{"table": name} | alert for name, line in tables.items() for alert in line[kind]]
            for kind in ("alerts", "warnings")
        },
    )
    lake.folder.write([(SUMMARY, as_json(summary)), (PAGE, render(summary).encode())])
    return summary


def _line(record: TableRecord) -> dict[str, Any]:
    line = _NO_VERDICT | (record.verdict or {})
    if record.problem:
        alert = record.problem | {"since": record.problem["since"]["period"]}
        del alert["text_without_values"]
        line |= {"alerts": [alert], "warnings": []}
    if line["alerts"]:
        status = m.ALERTED
    elif line["warnings"] or line["incidents"]:
        status = m.WARNED
    elif not line["periods"]:
        status = _EMPTY
    else:
        status = m.ACCEPTED if line["periods"][-1]["status"] == m.ACCEPTED else m.HEALTHY
    folder = record.folder if record.verdict else None
    return {"status": status, "owner": record.owner, "folder": folder, "why": record.why} | line


def _rank(line: Mapping[str, Any]) -> tuple[int, bool, float]:
    """What began in this run comes before what is known, and then the more rows are wrong the sooner."""
    found = line["alerts"] or line["warnings"] or line["incidents"]
    new = [each for each in found if each["since"] == each["period"]]
    return _URGENCY.index(line["status"]), not new, -max((each["impact"] for each in new or found), default=0)


def lake_text(summary: Mapping[str, Any]) -> str:
    tables, lines = summary["tables"], []
    for name, line in tables.items():
        found = [*line["alerts"], *line["warnings"]]
        if found or line.get("is_new"):
            owner = f" ({line['owner']})" if line["owner"] else ""
            lines.append(f"{name}{owner}: {line['status']}{_watched(line) if line.get('is_new') else ''}")
        lines += [f"  {each['period']} {alert_line(each)}" for each in found[-_ALERTS_PRINTED:]]
    alerting = sum(bool(line["alerts"]) for line in tables.values())
    verb = "has" if alerting == 1 else "have"
    lines.append(f"{alerting:,} of {words.count(len(tables), 'table')} {verb} alerts.")
    lines.append(f"See {summary['output']}/{PAGE}")
    return "\n".join(map(printable, lines))


def _watched(line: Mapping[str, Any]) -> str:
    if not line["folder"]:
        return ""
    how = f"by {', '.join(line['time_col'])}" if line["time_col"] else "as a snapshot"
    return f", watched {how}. {line['why']}"
