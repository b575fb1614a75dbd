"""What a verdict depends on, apart from the periods themselves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sdcor_spark.monitoring.measuring.measures import ALERTED, WARNED, Measure
from sdcor_spark.monitoring.measuring.periods import DAY, Every
from sdcor_spark.table.scoring.ignoring import Ignored

# By name: how many times as wide as usual the bands are.
SENSITIVITIES = {"low": 1.6, "normal": 1.0, "high": 0.7}


class Mute(NamedTuple):
    """An alert or a finding that is to stay quiet."""

    id: str
    sides: list[str]  # of its band: a muted spike leaves a dip an alert
    until: str | None = None  # the label of the last period that it covers

    @property
    def finding(self) -> str:
        """The id of the finding that it silences. A column's nulls are both an alert and a finding."""
        return re.sub("^nulls:", "null:", self.id)

    def lasts_to(self, label: str) -> bool:
        return self.until is None or label <= self.until


@dataclass(frozen=True)
class Rules:
    every: Every
    zone: str = "UTC"
    has_instants: bool = True  # or else the time column has no zone
    key: str = ""
    identifiers: Sequence[str] = ()  # columns whose values number the rows, and measure nothing
    segment_columns: Sequence[str] = ()  # those of whose values every one is counted
    serials: Sequence[str] = ()  # those whose numbers count up, and so gain a digit now and then
    sensitivity: str = "normal"
    false_alarms: float = 0.02  # their chance in a day, which all checks share
    warnings: Sequence[str] = ()  # kinds and ids of alerts
    mutes: Sequence[Mute] = ()
    ignored: Ignored = field(default_factory=Ignored)
    # By period: the id and the side of each alert that was accepted.
    accepted: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)

    @property
    def budget(self) -> float:
        """The chance of a false alarm in one period."""
        return self.false_alarms * min(1, self.every.length / DAY)

    def quiet_findings(self, label: str) -> set[str]:
        """Those whose rows do not count as flagged in this period. A serial's format is judged in bulk."""
        return {each.finding for each in self.mutes if each.lasts_to(label)} | {
            f"format:{name}" for name in self.serials
        }

    def status_of(self, cause: Measure) -> str:
        is_warning = cause.alert_kind in self.warnings or cause.alert_id in self.warnings
        return WARNED if is_warning else ALERTED
