"""`STATE/report.html`, and the page of each period."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment

from sdcor_spark.redact import MASK
from sdcor_spark.report.monitor.calendar import sheets
from sdcor_spark.report.monitor.cards import PeriodPage
from sdcor_spark.report.monitor.chart import MARKS, MOST_POINTS
from sdcor_spark.report.page.render import environment, shown_in


def render(contents: Mapping[str, Any]) -> str:
    return _environment().get_template("monitor.html").render(contents)


def render_period(period: PeriodPage, report: Mapping[str, Any] | None, rows: int | None) -> str:
    scan = shown_in(report, rows) if report else {}
    frame = "report.html" if report else "frame.html"
    return _environment().get_template("period.html").render(scan, period=period, frame=frame)


@cache
def _environment() -> Environment:
    pages = environment(__package__)
    pages.globals.update(sheets=sheets, MARKS=MARKS, MASK=MASK, MOST_POINTS=MOST_POINTS)
    return pages
