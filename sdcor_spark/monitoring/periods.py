"""Hours, days and weeks, and how a table's time column tells them apart.

A period is named by its start on the wall clock, as a datetime with no zone.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.values import Rows, whole
from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError

_A_MONDAY = datetime(2001, 1, 1)


@dataclass(frozen=True)
class Every:
    name: str
    length: timedelta
    cycles: tuple[int, ...]  # in periods: the rhythms that a table may have
    remembered: int  # how many healthy periods the limits are read from

    def number(self, moment: datetime) -> int:
        return (moment - _A_MONDAY) // self.length

    def start(self, moment: datetime) -> datetime:
        """Of the period that holds this moment."""
        return _A_MONDAY + self.number(moment) * self.length

    def label(self, start: datetime) -> str:
        return start.strftime("%Y-%m-%dT%H" if self.name == "hour" else "%Y-%m-%d")


EVERY = {
    each.name: each
    for each in (
        Every("hour", timedelta(hours=1), (24, 168), 672),
        Every("day", timedelta(days=1), (7,), 91),
        Every("week", timedelta(weeks=1), (), 52),
    )
}

# How text and whole numbers may spell a time. Each sorts as time does, so a range of them can prune files.
_SPELLINGS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"),
    *("%Y-%m-%d %H", "%Y-%m-%dT%H", "%Y-%m-%d-%H", "%Y/%m/%d/%H", "%Y%m%d%H"),
)
_PARTS = {"year": (1900, 2999), "month": (1, 12), "day": (1, 31), "hour": (0, 23)}
DATE, INSTANT, WALL_CLOCK, PARTS = "date", "instant", "wall clock", "parts"


@dataclass(frozen=True)
class Clock:
    """The time column, or the columns of a year, a month, a day and maybe an hour."""

    paths: list[list[str]]  # each a column, and then the way through its structs
    form: str  # DATE, INSTANT, WALL_CLOCK, PARTS or one of _SPELLINGS
    zone: str
    is_number: bool = False

    @classmethod
    def of(
        cls, first_rows: pa.Table, zone: str, every: Every, paths: Sequence[Sequence[str]] = ()
    ) -> "Clock":
        """`first_rows` holds the time columns alone, with no nulls."""
        names, kind = first_rows.column_names, first_rows.schema.types[0]
        if len(names) in (3, 4):
            _require_parts(first_rows)
            form = PARTS
        elif len(names) > 1:
            raise InputError("--time-col takes one column, or those of the year, month, day and maybe hour.")
        elif pa.types.is_date(kind):
            form = DATE
        elif pa.types.is_timestamp(kind):
            form = INSTANT if kind.tz else WALL_CLOCK
        else:
            form = _spelling(whole(first_rows, names[0]), names[0])
        if every.name == "hour" and not (form in (INSTANT, WALL_CLOCK) or "%H" in form or len(names) == 4):
            raise InputError(f"{', '.join(names)} tells no hours, so --every hour needs another --time-col.")
        paths = paths or [[name] for name in names]
        return cls(list(map(list, paths)), form, zone, pa.types.is_integer(kind))

    @property
    def columns(self) -> list[str]:
        return [".".join(path) for path in self.paths]

    def instant(self, start: datetime) -> pd.Timestamp:
        return pd.Timestamp(start).tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")

    def starts(self, every: Every, first: datetime, stop: datetime) -> list[datetime]:
        """From `first` to just before `stop`, without the hour that the clocks skip in spring."""
        starts = [first + step * every.length for step in range((stop - first) // every.length)]
        return [each for each in starts if self.instant(each) < self.instant(each + every.length)]

    def condition(self, start: datetime, stop: datetime) -> str:
        """SQL for the rows from `start` to just before `stop`, in plain comparisons that prune files."""
        names = list(map(_quoted, self.paths))
        since, before = self._literals(start), self._literals(stop)
        return f"{_compared(names, since, '>', '>=')} AND {_compared(names, before, '<', '<')}"

    def places(self, rows: Rows, starts: Sequence[datetime]) -> Ints:
        """For each row, the number of the last start that is not after it."""
        values = whole(rows, self.columns[0])
        edges: Sequence[object]
        if self.form == PARTS:
            parts = [whole(rows, name).cast(pa.int64()).to_numpy() for name in self.columns]
            keys = sum(part * 100 ** (3 - place) for place, part in enumerate(parts))
            edges = [int(each.strftime("%Y%m%d%H")) for each in starts]
        elif pa.types.is_temporal(values.type):
            keys = microseconds(values).to_numpy()
            edges = [self.origin(each, self.form == INSTANT) for each in starts]
        else:
            keys = values.cast(pa.string()).to_numpy(zero_copy_only=False)
            edges = [each.strftime(self.form) for each in starts]
        return np.asarray(np.searchsorted(np.array(edges, np.asarray(keys).dtype), keys, side="right")) - 1

    def origin(self, start: datetime, has_zone: bool) -> int:
        """A period's start, as `microseconds` counts a column with a zone or without."""
        return (self.instant(start) if has_zone else pd.Timestamp(start)).value // 1000

    def _literals(self, start: datetime) -> list[str]:
        if self.form == PARTS:
            return [str(getattr(start, part)) for part in list(_PARTS)[: len(self.columns)]]
        if self.form == DATE:
            return [f"DATE '{start.date()}'"]
        if self.form == INSTANT:
            return [f"TIMESTAMP '{self.instant(start).isoformat(' ')}'"]
        if self.form == WALL_CLOCK:
            return [f"TIMESTAMP_NTZ '{start}'"]
        return [start.strftime(self.form if self.is_number else f"'{self.form}'")]


def lately(column: str, stop: datetime, every: Every) -> str:
    """SQL for about the past that a first run reads, by the column's digits, before its form is known."""
    digits = f"regexp_replace(CAST({_quoted([column])} AS STRING), '[^0-9]', '')"
    return f"{digits} >= '{stop - every.remembered * every.length:%Y%m%d}' AND {digits} < '{stop:%Y%m%d}'"


def microseconds(times: pa.Array) -> pa.Array:
    """Since 1970."""
    return times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False).cast(pa.int64())


def wall_clock(text: str | None, zone: str, what: str) -> datetime:
    """The time that `text` gives, or the present, on the clocks of `zone`."""
    try:
        now = pd.Timestamp.now(zone)
    except (KeyError, ValueError):
        raise InputError(f"{zone!r} is no time zone. Give --time-zone a name such as Europe/Paris.") from None
    try:
        moment = now if text is None else pd.Timestamp(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(f"{what} must be like 2026-03-01 or 2026-03-01T14:00, not {text!r}.") from None
    return (moment.tz_convert(zone) if moment.tzinfo else moment).tz_localize(None).to_pydatetime()


def _quoted(path: Sequence[str]) -> str:
    return ".".join("`" + step.replace("`", "``") + "`" for step in path)


def _compared(names: list[str], values: list[str], strictly: str, at_last: str) -> str:
    if len(names) == 1:
        return f"{names[0]} {at_last} {values[0]}"
    rest = _compared(names[1:], values[1:], strictly, at_last)
    return f"({names[0]} {strictly} {values[0]} OR {names[0]} = {values[0]} AND {rest})"


def _require_parts(rows: pa.Table) -> None:
    for part, name, (low, high) in zip(_PARTS, rows.column_names, _PARTS.values(), strict=False):
        values = whole(rows, name).cast(pa.string()).to_pylist()
        if not all(each.isdecimal() and low <= int(each) <= high for each in values):
            raise InputError(
                f"Column {name!r} is not the {part}. Give --time-col in the order year,month,day."
            )


def _spelling(values: pa.Array, name: str) -> str:
    if pa.types.is_integer(values.type) or values.type in (pa.string(), pa.large_string()):
        for spelling in reversed(_SPELLINGS):
            digits = spelling.replace("%Y", r"(19|2\d)\d\d").replace("%m", "(0[1-9]|1[0-2])")
            pattern = re.sub("%[dH]", r"[0-3]\\d", digits) + ("(:.*)?" if spelling.endswith("%H") else "")
            if pc.all(pc.match_substring_regex(values.cast(pa.string()), f"^{pattern}$")).as_py():
                return spelling
    raise InputError(
        f"Column {name!r} does not tell the time. --time-col takes a date, a timestamp, a key such as "
        "2026-03-01 or 20260301, or the columns year,month,day."
    )
