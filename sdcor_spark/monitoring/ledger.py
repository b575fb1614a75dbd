"""All that one run hands to the next, but for the models, and its saved form."""

import gzip
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.alerts import judge
from sdcor_spark.monitoring.history import Band, Measure, Measurement, Period
from sdcor_spark.monitoring.migrations import MIGRATIONS
from sdcor_spark.monitoring.periods import EVERY, Clock, Every, wall_clock

FORMAT = 2


class NewerFormat(Exception):
    pass


@dataclass
class Acceptance:
    periods: list[str]
    findings: list[str]
    latest: str  # the last period that had been judged
    model: str | None  # as before it
    unlearnt: list[str]  # likewise


@dataclass
class Ledger:
    """Periods are named by their labels, which sort as time does."""

    table: str
    clock: Clock
    every: Every
    calendar: list[str]
    choices: dict[str, Any]  # the first run's choice of columns
    periods: list[Period] = field(default_factory=list)
    contents: Distinct | None = None  # of the last period that had rows
    model: str | None = None
    acceptances: list[Acceptance] = field(default_factory=list)  # oldest first
    unlearnt: list[str] = field(default_factory=list)  # accepted, and waiting for a run to read their rows
    reported: list[str] = field(default_factory=list)  # what the latest run judged
    finished: bool = False  # whether that run came as far as telling its alerts
    unposted: list[str] = field(default_factory=list)  # periods whose alerts no webhook has taken
    changed: list[str] = field(default_factory=list)  # since the version before
    report_rows: int = 20
    keep_periods: int | None = None
    version: int = 0

    @property
    def key(self) -> list[str]:
        return self.choices.get("key") or []

    @property
    def muted(self) -> list[str]:
        """Ids of the findings and alerts that were accepted. A column's nulls are both."""
        names = [name for each in self.acceptances for name in each.findings]
        return names + [name.replace("nulls:", "null:", 1) for name in names if name.startswith("nulls:")]

    def undoable(self) -> list[Acceptance]:
        """Undoing one needs enough of the periods from before it."""
        oldest = self.every.label(self.periods[-1].start - self.every.remembered // 2 * self.every.length)
        return [each for each in self.acceptances if each.latest >= oldest]

    def label(self, period: Period) -> str:
        return self.every.label(period.start)

    def labelled(self, labels: list[str]) -> list[Period]:
        starts = set(map(datetime.fromisoformat, labels))
        return [each for each in self.periods if each.start in starts]

    def named(self, texts: list[str]) -> list[Period]:
        """The judged periods that hold these times, as a user wrote them."""
        judged = {each.start: each for each in self.recent() if each.status != h.PAST}
        starts = {self.every.start(wall_clock(text, self.clock.zone, "A period")) for text in texts}
        for start in starts - judged.keys():
            span = " to ".join(dict.fromkeys(map(self.every.label, (min(judged), max(judged)))))
            raise InputError(f"{self.every.label(start)} is not among the periods judged lately: {span}.")
        return [judged[start] for start in sorted(starts)]

    @property
    def oldest_kept(self) -> datetime:
        """The first period whose result is not pruned."""
        if not self.keep_periods:
            return datetime.min
        return self.periods[-1].start - (self.keep_periods - 1) * self.every.length

    def latest_run(self) -> list[Period]:
        """The periods that the verdict speaks of. The last one is always among them."""
        return self.labelled([*self.reported, self.label(self.periods[-1])])

    def recent(self) -> list[Period]:
        """The latest periods, in whole weeks. Of earlier ones, only those that limits need are kept."""
        oldest = self.periods[-1].start - self.every.remembered * self.every.length
        since = EVERY["week"].start(min(oldest, self.latest_run()[0].start))
        return [each for each in self.periods if each.start >= since]

    def judge(self, period: Period) -> None:
        """Against the periods before it."""
        if period.flagged is not None:
            flagged = period.flagged - sum(period.findings.get(name, 0) for name in self.muted)
            period.measurements[Measure(h.FLAGGED)] = Measurement(max(0, flagged) / period.rows, period.rows)
        before = [each for each in self.periods if each.start < period.start]
        judge(period, before, self.every, ", ".join(self.key), self.muted)
        self.changed.append(self.label(period))

    def trim(self) -> None:
        learnt = [each for each in self.periods if each.is_learnt][-self.every.remembered :]
        kept = {each.start for each in (*self.recent(), *learnt)}
        self.periods = [each for each in self.periods if each.start in kept]
        undoable = self.undoable()
        self.acceptances = [each for each in self.acceptances if each.findings or each in undoable]
        self.unposted = [self.label(each) for each in self.labelled(self.unposted)]

    def saved(self) -> bytes:
        document = asdict(replace(self, periods=[], contents=None)) | {
            "format": FORMAT,
            "every": self.every.name,
            "periods": list(map(_saved_period, self.periods)),
            "contents": self.contents
            and [np.asarray(each).tolist() for each in vars(self.contents).values()],
        }
        return gzip.compress(json.dumps(document).encode(), compresslevel=1, mtime=0)

    @classmethod
    def loaded(cls, data: bytes) -> "Ledger":
        document = json.loads(gzip.decompress(data))
        if (found := document.pop("format")) > FORMAT:
            raise NewerFormat(found)
        for step in range(found, FORMAT):
            document = MIGRATIONS[step](document)
        if contents := document["contents"]:
            contents = Distinct(
                np.array(contents[0], np.uint64), np.array(contents[1], np.int64), contents[2]
            )
        parts = {
            "clock": Clock(**document["clock"]),
            "every": EVERY[document["every"]],
            "periods": list(map(_loaded_period, document["periods"])),
            "contents": contents,
            "acceptances": [Acceptance(**each) for each in document["acceptances"]],
        }
        return cls(**document | parts)


def _saved_period(period: Period) -> dict[str, Any]:
    return vars(period) | {
        "start": period.start.isoformat(),
        "measurements": {str(measure): each for measure, each in period.measurements.items()},
        "bands": {str(measure): each for measure, each in period.bands.items()},
        "breaches": list(map(str, period.breaches)),
    }


def _loaded_period(saved: dict[str, Any]) -> Period:
    parts: dict[str, Any] = {
        "start": datetime.fromisoformat(saved["start"]),
        "measurements": {
            Measure.named(name): Measurement(*each) for name, each in saved["measurements"].items()
        },
        "bands": {Measure.named(name): Band(*each) for name, each in saved["bands"].items()},
        "breaches": list(map(Measure.named, saved["breaches"])),
    }
    return Period(**saved | parts)
