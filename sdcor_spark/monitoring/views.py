"""What people and programs read in STATE. All of it comes from the ledger, so it can be written again."""

import io
import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.history import Measure, Period
from sdcor_spark.monitoring.ledger import Ledger
from sdcor_spark.monitoring.periods import EVERY
from sdcor_spark.monitoring.privacy import Shown
from sdcor_spark.monitoring.sentences import title
from sdcor_spark.report.monitor.chart import Chart, Point

PERIODS, HISTORY, MODELS, PAGE = "periods", "history", "models", "report.html"

_HISTORY = pa.schema(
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


def views(ledger: Ledger) -> Iterator[tuple[str, bytes]]:
    """Each file that the ledger's last change touches, by its path in STATE."""
    week = EVERY["week"]
    for monday in sorted({week.start(datetime.fromisoformat(label)) for label in ledger.changed}):
        periods = [each for each in ledger.periods if week.start(each.start) == monday]
        if periods and monday + week.length > ledger.oldest_kept:
            yield f"{HISTORY}/{week.label(monday)}.parquet", _history(ledger, periods)
    yield SUMMARY, as_json(summary_of(ledger))
    from sdcor_spark.report.monitor.render import render  # so that importing the jobs needs no Jinja2

    yield PAGE, render(_contents(ledger)).encode()


def summary_of(ledger: Ledger) -> dict[str, Any]:
    periods, shown = ledger.latest_run(), shown_of(ledger)
    return {
        "input": ledger.table,
        "every": ledger.every.name,
        "periods": [_line(ledger, each) for each in periods],
        "alerts": [alert for each in periods if not each.is_learnt for alert in shown.alerts(each)],
        "periods_learnt": sum(each.is_learnt for each in ledger.periods),
        "accepted_findings": ledger.muted,
        "model": ledger.model and f"{MODELS}/{ledger.model}",
    }


def shown_of(ledger: Ledger, *more: Period) -> Shown:
    return Shown([*ledger.periods, *more], is_private=not ledger.report_rows)


def _line(ledger: Ledger, period: Period) -> dict[str, Any]:
    label = ledger.label(period)
    return {
        "period": label,
        "status": period.status,
        "rows": period.rows,
        "flagged": period.flagged,
        "folder": f"{PERIODS}/{label}"
        if period.status != h.PAST and period.start >= ledger.oldest_kept
        else None,
    }


def _history(ledger: Ledger, periods: list[Period]) -> bytes:
    lines, shown = [], shown_of(ledger)
    for period in periods:
        said = {each["measure"]: each["text"] for each in shown.alerts(period)}
        schema = [each for each in map(Measure.named, said) if each.kind in (h.SCHEMA, h.MODEL)]
        for measure in (*period.measurements, *schema):
            if measure.kind != h.DEVIATION:
                value = shown.value(period, measure)
                line = (
                    *(ledger.label(period), period.status, measure.kind, measure.column or None, value),
                    *(shown.band(period, measure) or (None, None, None)),
                    measure in period.breaches or measure in schema,
                    said.get(str(measure)),
                )
                lines.append(dict(zip(_HISTORY.names, line, strict=True)))
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(lines, _HISTORY), file)
    return file.getvalue()


def _contents(ledger: Ledger) -> dict[str, Any]:
    periods, shown = ledger.recent()[-_PERIODS_DRAWN:], shown_of(ledger)
    judged = dict.fromkeys(
        measure
        for each in reversed(periods)
        for measure in each.bands
        if shown.value(each, measure) is not None
    )
    breached = {measure for each in periods if not each.is_learnt for measure in each.breaches}
    by_column: dict[str, list[Measure]] = {}
    for measure in sorted(
        judged, key=lambda each: (each.kind not in (h.ROWS, h.LEVEL), each.kind != h.SPREAD)
    ):
        by_column.setdefault(measure.column, []).append(measure)
    whole_table = by_column.pop("", [])
    columns = sorted(by_column, key=lambda name: breached.isdisjoint(by_column[name]))[:_COLUMNS_DRAWN]

    def chart(measure: Measure) -> Chart:
        is_share = measure.kind not in (h.ROWS, h.LEVEL, h.SPREAD)
        return Chart(title(measure), is_share, [_point(ledger, shown, each, measure) for each in periods])

    lines = [
        _line(ledger, each) | {"alerts": shown.alerts(each), "has_report": each.has_report}
        for each in periods
    ]
    summary = summary_of(ledger)
    causes = dict.fromkeys(Measure.named(alert["measure"]) for alert in summary["alerts"])
    return summary | {
        "periods": lines,
        "reported": summary["periods"],
        "causes": [chart(each) for each in causes if each.column and each in judged][:6],
        "whole_table": list(map(chart, whole_table)),
        "columns": {name: list(map(chart, by_column[name])) for name in columns},
        "columns_not_drawn": len(by_column) - len(columns),
    }


def _point(ledger: Ledger, shown: Shown, period: Period, measure: Measure) -> Point:
    value, band = shown.value(period, measure), shown.band(period, measure)
    limits = (band.low, band.high) if band and math.isfinite(band.high) else None
    return Point(
        ledger.label(period),
        value,
        limits,
        value is not None and measure in period.breaches and not period.is_learnt,
    )
