"""What is measured of each period, and what is remembered of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.table.scoring.breaches import BREACH_KINDS

# The past was there before the first run, and its incidents are set aside. A change that has lasted was
# learnt without being accepted.
PAST, SET_ASIDE = "past", "set_aside"
HEALTHY, ALERTED, WARNED, ACCEPTED, LASTED = "healthy", "alerted", "warned", "accepted", "lasted"

# Of the whole table.
ROWS, REPEATS, AGAIN, FLAGGED, UNTIMED, UNCHANGED = (
    "rows",
    "repeats",
    "again",
    "flagged",
    "untimed",
    "unchanged",
)
# Of a column.
KEYS, NULLS, LEVEL, SPREAD = "keys", "nulls", "level", "spread"
FORMAT, LENGTH = "format", "length"
APPEARED, VANISHED, STOPPED = "appeared", "vanished", "stopped"
CATEGORIES = (VANISHED, STOPPED, APPEARED)
# These have no value and no band. They happen or they do not.
SCHEMA, MODEL, UNREADABLE, REWRITTEN = "schema", "model", "unreadable", "rewritten"
# Of what an owner has stated: the share of rows that breach a constraint, or that none could be checked.
DUPLICATE, RULE, ORPHAN = BREACH_KINDS
UNCHECKED = "unchecked"
STATED = (*BREACH_KINDS, UNCHECKED)

ALERT_KINDS = (
    *(
        ROWS,
        REPEATS,
        AGAIN,
        FLAGGED,
        UNTIMED,
        UNCHANGED,
        KEYS,
        NULLS,
        LEVEL,
        SPREAD,
        "category",
        FORMAT,
        LENGTH,
    ),
    *(SCHEMA, MODEL, UNREADABLE, REWRITTEN),
    *STATED,
)

HIGH, LOW, EMPTY = "high", "low", "empty"
# The type of a column that has held no value yet.
NO_TYPE = "null"


class Measure(NamedTuple):
    kind: str
    column: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.column}" if self.column else self.kind

    @classmethod
    def named(cls, name: str) -> "Measure":
        return cls(*name.split(":", 1))

    @property
    def alert_kind(self) -> str:
        return "category" if self.kind in CATEGORIES else self.kind

    @property
    def alert_id(self) -> str:
        return str(Measure(self.alert_kind, self.column))


ROW_COUNT, FLAGGED_SHARE = Measure(ROWS), Measure(FLAGGED)


class Measurement(NamedTuple):
    value: float
    rows: int  # that it was read from


class Band(NamedTuple):
    low: float
    expected: float
    high: float

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def excess(self, value: float) -> float:
        """How many times as far from what was expected as the band allows."""
        allowed = self.high - self.expected if value > self.expected else self.expected - self.low
        return abs(value - self.expected) / max(allowed, 1e-12)


class Numbers(NamedTuple):
    """What is known of a column of numbers, beside the level and the spread that are judged."""

    deviation: float  # It stands in for the spread of a column that nearly always holds one value.
    mean: float
    lowest: float
    low: float  # Nine values in ten lie from here to `high`.
    high: float
    highest: float


class Segment(NamedTuple):
    """The rows that a fault lies in, and its measure's value among them."""

    column: str
    value: str
    now: float
    usual: float


class Version(NamedTuple):
    """A period's measures as they were before more of its rows came, or its rows changed."""

    age: int
    values: dict[Measure, float]


Alert = dict[str, Any]
# The fields of a period that came of its being judged, and not from its rows alone.
VERDICT = (
    *("status", "bands", "breaches", "steps", "early", "alerts", "placeholders", "segments"),
    *("flagged", "only_breaching", "unchecked", "findings", "has_report", "is_in_model"),
)


@dataclass(eq=False)
class Period:
    start: datetime
    rows: int
    schema: dict[str, str]
    measurements: dict[Measure, Measurement]
    numbers: dict[str, Numbers] = field(default_factory=dict)
    categories: dict[str, dict[str, float]] = field(default_factory=dict)  # rows, by column and value
    formats: dict[str, dict[str, float]] = field(default_factory=dict)  # likewise
    modes: dict[str, dict[str, float]] = field(
        default_factory=dict
    )  # likewise, of a fraction or a time that repeats
    length_deviations: dict[str, float] = field(default_factory=dict)
    times: list[str] = field(
        default_factory=list
    )  # the columns that hold dates, beyond those that the schema shows
    contents: Distinct | None = None  # of the rows without their dates
    flagged: int | None = None  # rows, if a model scored them
    only_breaching: int = 0  # those of them that are flagged only for breaching a constraint
    unchecked: str | None = None  # why the constraints could not be checked
    findings: dict[str, int] = field(default_factory=dict)  # flagged rows by the id of their finding
    unscored: str | None = None  # why the model could not
    unreadable: str | None = None  # why the rows could not be read
    holidays: int = 0  # its days that are holidays or next to one
    age: int = 0  # how many later periods had ended when it was read
    versions: list[Version] = field(default_factory=list)  # oldest first
    segments: dict[Measure, Segment] = field(default_factory=dict)
    has_report: bool = False
    is_in_model: bool = False
    # Its verdict.
    status: str = PAST
    bands: dict[Measure, Band] = field(default_factory=dict)
    breaches: list[Measure] = field(default_factory=list)
    steps: list[Measure] = field(default_factory=list)  # the breaches that may begin a new normal
    early: list[Measure] = field(default_factory=list)  # off only by as much as late rows will mend
    placeholders: dict[str, str] = field(default_factory=dict)  # that have come in bulk, by column
    alerts: list[Alert] = field(default_factory=list)

    @property
    def is_judged(self) -> bool:
        return self.status not in (PAST, SET_ASIDE)

    @property
    def is_learnt(self) -> bool:
        """As a whole. The bands also learn the sound measures of the others."""
        return self.status not in (ALERTED, WARNED, SET_ASIDE)

    @property
    def is_sound(self) -> bool:
        """To learn from. A rule that a few rows break every day must not keep the model from learning."""
        faults = [each for each in self.alerts if each["status"] != ACCEPTED and each["kind"] not in STATED]
        return self.is_learnt or (self.is_judged and not faults)

    def breaching(self) -> dict[Measure, int]:
        """The rows that breach each constraint, if any do."""
        return {
            measure: round(share * rows)
            for measure, (share, rows) in self.measurements.items()
            if measure.kind in BREACH_KINDS and share
        }

    def value(self, measure: Measure) -> float:
        return self.measurements[measure].value

    def filled(self, column: str) -> int:
        share, rows = self.measurements[Measure(NULLS, column)]
        return round(rows * (1 - share))

    def counted(self, column: str, of_formats: bool = False) -> dict[str, float]:
        return (self.formats if of_formats else self.categories)[column]

    def doubted(self) -> set[Measure]:
        """The measures that no band learns. A column's fault puts all of its measures in doubt."""
        if self.unreadable:
            return set(self.measurements)
        faults = {*self.breaches, *self.early} - set(self.steps)
        columns = {each.column for each in faults} - {""}
        return faults | {each for each in self.measurements if each.column in columns} if columns else faults

    def side(self, measure: Measure) -> str:
        """Of its band."""
        if measure.kind == ROWS and not self.rows:
            return EMPTY
        if measure.kind in (VANISHED, STOPPED):
            return LOW
        return LOW if measure in self.bands and self.value(measure) < self.bands[measure].low else HIGH

    def is_time(self, column: str) -> bool:
        return column in self.times or self.schema.get(column, "").startswith(("date", "timestamp"))


def value_counts(
    periods: Sequence[Period], column: str, values: Sequence[str], of_formats: bool = False
) -> tuple[Floats, Floats]:
    """Each period's rows with each of these values, and with any."""
    counts = [list(map(each.counted(column, of_formats).get, values, repeat(0))) for each in periods]
    filled = [max(1, each.filled(column)) for each in periods]
    return np.array(counts, float), np.array(filled, float)[:, None]
