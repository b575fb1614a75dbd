"""What people and programs read in STATE. All of it comes from the ledger, so it can be written again."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.monitoring.judging.incidents import ongoing, open_alerts
from sdcor_spark.monitoring.judging.sentences import title
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.measuring.periods import EVERY
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.report.monitor.chart import Chart, Point

PERIODS, HISTORY, MODELS, PAGE = "periods", "history", "models", "report.html"

HISTORY_SCHEMA = pa.schema(
    [
        ("period", pa.string()),
        ("status", pa.string()),
        ("measure", pa.string()),
        ("column", pa.string()),
        *((name, pa.float64()) for name in ("value", "low", "expected", "high")),
        ("out_of_range", pa.bool_()),
        ("alert", pa.string()),
    ]
)
_PERIODS_DRAWN = 168
_COLUMNS_DRAWN = 60


def history_files(ledger: Ledger, written: Callable[[str], bytes | None]) -> Iterator[tuple[str, bytes]]:
    """Each that the ledger's last change touches, by its path in STATE. `written` gives one as it is."""
    week, shown = EVERY["week"], shown_of(ledger)
    for monday in sorted({week.start(datetime.fromisoformat(label)) for label in ledger.changed}):
        periods = [each for each in ledger.periods if week.start(each.start) == monday]
        if periods and monday + week.length > ledger.oldest_kept:
            name = f"{HISTORY}/{week.label(monday)}.parquet"
            yield name, _history(ledger, shown, periods, written(name))


def verdict_files(ledger: Ledger) -> Iterator[tuple[str, bytes]]:
    yield SUMMARY, as_json(summary_of(ledger))
    from sdcor_spark.report.monitor.render import render  # so that importing the jobs needs no Jinja2

    yield PAGE, render(_contents(ledger)).encode()


def summary_of(ledger: Ledger) -> dict[str, Any]:
    periods, shown = ledger.latest_run(), shown_of(ledger)
    found = [alert for each in periods for alert in open_alerts(each)]
    found += filter(None, (ledger.alert_of(each) for each in ledger.rewrites if each.is_reported))
    found.sort(key=lambda each: (each["period"], -each["impact"]))
    return {
        "input": ledger.table,
        "every": ledger.every.name,
        "periods": [_line(ledger, each) for each in periods],
        "alerts": [shown.alert(each) for each in found if each["status"] == m.ALERTED],
        "warnings": [shown.alert(each) for each in found if each["status"] == m.WARNED],
        "incidents": list(map(shown.alert, open_incidents(ledger))),
        "rows_with_no_time": ledger.untimed,
        "periods_learnt": sum(each.is_learnt for each in ledger.periods),
        "accepted_findings": list(dict.fromkeys(each.id for each in ledger.muted)),
        "model": ledger.model and f"{MODELS}/{ledger.model}",
    }


def open_incidents(ledger: Ledger) -> list[Alert]:
    """The latest alert of each, worst first."""
    rewrites = filter(None, map(ledger.alert_of, ledger.rewrites))
    found = [*ongoing(ledger.recent()), *(each for each in rewrites if each["status"] != m.ACCEPTED)]
    return sorted(found, key=lambda each: (each["status"] == m.WARNED, -each["impact"]))


def shown_of(ledger: Ledger, *more: Period) -> Shown:
    return Shown([*ledger.periods, *more], is_private=not ledger.preferences.report_rows)


def _line(ledger: Ledger, period: Period) -> dict[str, Any]:
    label = ledger.label(period)
    return {
        "period": label,
        "status": period.status,
        "rows": period.rows,
        "flagged": period.flagged,
        "folder": f"{PERIODS}/{label}" if period.is_judged and period.start >= ledger.oldest_kept else None,
    }


def _alerts_of(ledger: Ledger, shown: Shown, period: Period) -> list[Alert]:
    """With the rewrites that end in it."""
    rewrites = (
        ledger.alert_of(each) for each in ledger.rewrites if each.alert["period"] == ledger.label(period)
    )
    return shown.alerts(period) + [shown.alert(each) for each in rewrites if each]


def _history(ledger: Ledger, shown: Shown, periods: list[Period], written: bytes | None) -> bytes:
    """The week's other periods, which the ledger no longer has, stay as they were `written`."""
    lines = []
    for period in periods:
        said = {Measure.named(each["measure"]): each["text"] for each in _alerts_of(ledger, shown, period)}
        for measure in dict.fromkeys([*period.measurements, *said]):
            line = (
                *(ledger.label(period), period.status, measure.kind, measure.column or None),
                shown.value(period, measure),
                *(shown.band(period, measure) or (None, None, None)),
                measure in period.breaches or measure in said,
                said.get(measure),
            )
            lines.append(dict(zip(HISTORY_SCHEMA.names, line, strict=True)))
    week = pa.Table.from_pylist(lines, HISTORY_SCHEMA)
    with suppress(pa.ArrowException):  # It is written anew if a killed run left it cut short.
        earlier = pq.read_table(pa.BufferReader(written)) if written else week
        others = earlier.filter(pc.invert(pc.is_in(earlier["period"], week["period"].combine_chunks())))
        week = pa.concat_tables([others, week]).sort_by("period").combine_chunks()
    file = io.BytesIO()
    pq.write_table(week, file)
    return file.getvalue()


def _contents(ledger: Ledger) -> dict[str, Any]:
    periods, shown = _drawn(ledger), shown_of(ledger)
    judged = dict.fromkeys(
        measure
        for each in reversed(periods)
        for measure in each.bands
        if shown.value(each, measure) is not None
    )
    breached = {
        measure for each in periods if each.is_judged and not each.is_learnt for measure in each.breaches
    }
    by_column: dict[str, list[Measure]] = {}
    for measure in sorted(
        judged, key=lambda each: (each.kind not in (m.ROWS, m.LEVEL), each.kind != m.SPREAD)
    ):
        by_column.setdefault(measure.column, []).append(measure)
    whole_table = by_column.pop("", [])
    columns = sorted(by_column, key=lambda name: breached.isdisjoint(by_column[name]))[:_COLUMNS_DRAWN]

    def chart(measure: Measure) -> Chart:
        is_share = measure.kind not in (m.ROWS, m.LEVEL, m.SPREAD, m.LENGTH, m.STOPPED, m.UNCHANGED)
        return Chart(title(measure), is_share, [_point(ledger, shown, each, measure) for each in periods])

    lines = [
        _line(ledger, each)
        | {
            "alerts": _alerts_of(ledger, shown, each),
            "has_report": each.has_report,
            "odd": list(map(title, each.breaches)),
        }
        for each in periods
    ]
    summary = summary_of(ledger)
    earlier = [
        each for each in summary["incidents"] if each not in (*summary["alerts"], *summary["warnings"])
    ]
    causes = dict.fromkeys(Measure.named(alert["measure"]) for alert in summary["alerts"])
    return summary | {
        "periods": lines,
        "earlier_incidents": earlier,
        "told": [
            *sorted(summary["alerts"], key=itemgetter("period", "impact"), reverse=True),
            *summary["warnings"],
            *earlier,
        ],
        "alerted_columns": {measure.column for measure in breached},
        "causes": [chart(each) for each in causes if each.column and each in judged][:6],
        "whole_table": list(map(chart, whole_table)),
        "columns": {name: list(map(chart, by_column[name])) for name in columns},
        "columns_not_drawn": len(by_column) - len(columns),
    }


def _drawn(ledger: Ledger) -> list[Period]:
    """Of a table that stopped long ago, its last rows too."""
    recent = ledger.recent()
    return (recent if any(each.rows for each in recent) else ledger.periods)[-_PERIODS_DRAWN:]


def _point(ledger: Ledger, shown: Shown, period: Period, measure: Measure) -> Point:
    value, band = shown.value(period, measure), shown.band(period, measure)
    limits = (band.low, band.high) if band and math.isfinite(band.high) else None
    return Point(
        ledger.label(period),
        value,
        limits,
        value is not None and measure in period.breaches and not period.is_learnt,
    )
