"""What people and programs read in STATE. All of it comes from the ledger, so it can be written again."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sdcor_spark.job.reporting import PAGE
from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.monitoring.judging.incidents import ongoing, open_alerts
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.measuring.periods import EVERY
from sdcor_spark.monitoring.state.ledger import PERIODS, Ledger
from sdcor_spark.monitoring.state.pages.overview import overview
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.monitoring.state.results import result_views

HISTORY, MODELS = "history", "models"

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


def history_files(ledger: Ledger, written: Callable[[str], bytes | None]) -> Iterator[tuple[str, bytes]]:
    """Each that the ledger's last change touches, by its path in STATE. `written` gives one as it is."""
    week, shown = EVERY["week"], shown_of(ledger)
    for monday in sorted({week.start(datetime.fromisoformat(label)) for label in ledger.changed}):
        periods = [each for each in ledger.periods if week.start(each.start) == monday]
        if periods and monday + week.length > ledger.oldest_kept:
            name = f"{HISTORY}/{week.label(monday)}.parquet"
            yield name, _history(ledger, shown, periods, written(name))


def period_files(
    ledger: Ledger, written: Callable[[str], bytes | None], exists: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """The summary and the page of each period that the ledger's last change touches, if it has a folder."""
    changed, shown = set(ledger.changed), shown_of(ledger)
    rewritten = (each.alert["periods"] for each in ledger.rewrites if each.alert["period"] in changed)
    for period in ledger.labelled(list(changed.union(*rewritten) & _kept(ledger))):
        if exists(f"{PERIODS}/{ledger.label(period)}"):
            yield from result_views(ledger, shown, period, written, exists)


def verdict_files(ledger: Ledger, folders: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """`folders` are those in periods/."""
    yield SUMMARY, as_json(summary_of(ledger))
    from sdcor_spark.report.monitor.render import render  # so that importing the jobs needs no Jinja2

    alerts, incidents, pages = _latest_alerts(ledger), open_incidents(ledger), _kept(ledger) & set(folders)
    yield PAGE, render(overview(ledger, shown_of(ledger), alerts, incidents, pages)).encode()


def summary_of(ledger: Ledger) -> dict[str, Any]:
    periods, shown, found = ledger.latest_run(), shown_of(ledger), _latest_alerts(ledger)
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


def _latest_alerts(ledger: Ledger) -> list[Alert]:
    """Those of the latest run that are open."""
    found = [alert for each in ledger.latest_run() for alert in open_alerts(each)]
    rewrites = filter(None, (ledger.alert_of(each) for each in ledger.rewrites if each.is_reported))
    found += [each for each in rewrites if each["status"] != m.ACCEPTED]
    return sorted(found, key=lambda each: (each["period"], -each["impact"]))


def _kept(ledger: Ledger) -> set[str]:
    """The judged periods whose results are not pruned."""
    judged = (each for each in ledger.periods if each.is_judged and each.start >= ledger.oldest_kept)
    return set(map(ledger.label, judged))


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
