"""The parts that the monitor's pages are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sdcor_spark.report.monitor.chart import Chart, Point


class Code(NamedTuple):
    """A query or a command, to be run as it is printed."""

    kind: str  # query, accept, mute, redo or undo
    purpose: str
    text: str


class RowsChanged(NamedTuple):
    period: str
    before: int
    now: int


@dataclass(frozen=True)
class AlertCard:
    alert: Mapping[str, Any]
    periods: Sequence[str] = ()  # that have it, oldest first
    chart: Chart | None = None
    query: Code | None = None
    commands: Sequence[Code] = ()
    changes: Sequence[RowsChanged] = ()  # if the past was rewritten


class Reading(NamedTuple):
    measure: str
    point: Point


class PeriodLine(NamedTuple):
    label: str
    status: str
    rows: int
    flagged: int | None
    alerts: Sequence[Mapping[str, Any]]  # in the order of the cards on its page
    out_of_range: Sequence[str]


@dataclass(frozen=True)
class PeriodPage:
    table: str
    every: str
    label: str
    status: str
    rows: int
    flagged: int | None
    cards: Sequence[AlertCard]
    is_holiday: bool = False
    charts: Sequence[Chart] = ()
    readings: Sequence[Reading] = ()
    query: Code | None = None
    redo: Code | None = None
    undo: Code | None = None

    @classmethod
    def of_summary(cls, summary: Mapping[str, Any]) -> "PeriodPage":
        """The verdict alone, for a folder that is drawn without the monitor's ledger."""
        # Release 0.2.0 gave an alert no status or beginning of its own.
        shared = {"status": summary["status"], "since": summary["period"]}
        return cls(
            summary["input"],
            "period",
            summary["period"],
            summary["status"],
            summary["rows"],
            summary.get("flagged"),
            [AlertCard(shared | each) for each in summary["alerts"]],
        )
