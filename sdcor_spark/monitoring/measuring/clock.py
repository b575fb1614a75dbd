"""How a table's time column places a row in a period, in Spark's SQL and in Arrow alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.dates import DateStyle
from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import Rows, floats, whole
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.measuring.periods import DAY, Every, Span, instant

# How text and whole numbers may spell a time. Each sorts as time does, so a range of them can prune files.
_SPELLINGS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"),
    *("%Y-%m-%d %H", "%Y-%m-%dT%H", "%Y-%m-%d-%H", "%Y/%m/%d/%H", "%Y%m%d%H"),
)
_PARTS = {"year": (1900, 2999), "month": (1, 12), "day": (1, 31), "hour": (0, 23)}
DATE, INSTANT, WALL_CLOCK, PARTS, ZONED_TEXT = "date", "instant", "wall clock", "parts", "text with a zone"
# How many of each are in a second. A time from 1974 to 2096 tells which a column counts.
_EPOCHS = {"epoch s": 1, "epoch ms": 10**3, "epoch us": 10**6, "epoch ns": 10**9}
_EPOCH_SECONDS = (1.3e8, 4e9)
_ENDS_IN_A_ZONE = ":[0-9][0-9]([.][0-9]+)? ?(Z|UTC|[-+][0-9][0-9](:?[0-9][0-9])?)$"
# pandas holds no time further from 1970.
_MOST_SECONDS = 9e9
_EPOCH = datetime(1970, 1, 1)
# The others are rows with no time.
_MOST_OF_THEM = 0.9


@dataclass(frozen=True)
class Clock:
    """The time column, or the columns of a year, a month, a day and maybe an hour."""

    paths: list[list[str]]  # each a column, and then the way through its structs
    form: str  # one of the constants above, of _EPOCHS or of _SPELLINGS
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
        else:
            form = _form_of(whole(first_rows, names[0]), names[0])
        is_by_day = form == DATE or len(names) == 3 or (form in _SPELLINGS and "%H" not in form)
        if every.name == "hour" and is_by_day:
            raise InputError(f"{', '.join(names)} tells no hours, so --every hour needs another --time-col.")
        paths = paths or [[name] for name in names]
        return cls(list(map(list, paths)), form, zone, pa.types.is_integer(kind))

    @property
    def columns(self) -> list[str]:
        return [".".join(path) for path in self.paths]

    @property
    def has_instants(self) -> bool:
        return self.form in (INSTANT, ZONED_TEXT, *_EPOCHS)

    def can_read(self, kind: pa.DataType) -> bool:
        """Whether a file whose time column has this type can be placed."""
        if self.form in (DATE, INSTANT, WALL_CLOCK):
            return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        is_text = kind in (pa.string(), pa.large_string())
        return bool(is_number if self.form in _EPOCHS else is_number or is_text)

    def condition(self, spans: Sequence[Span]) -> str:
        """SQL for the rows in these spans, in plain comparisons that prune files."""
        outer = self._between(spans[0].start, spans[-1].stop)
        if len(spans) == 1:
            return outer
        return f"{outer} AND ({' OR '.join(self._between(*each) for each in spans)})"

    def untimed_condition(self) -> str:
        """SQL for the rows that belong to no period."""
        names = [quoted(*path) for path in self.paths]
        tests = [f"{name} IS NULL" for name in names]
        if self.form == ZONED_TEXT or (self.form in _SPELLINGS and not self.is_number):
            spelling = _SPELLINGS[0] if self.form == ZONED_TEXT else self.form
            tests.append(f"NOT {names[0]} RLIKE '^{_pattern(spelling)}'")
        return f"({' OR '.join(tests)})"

    def wall_seconds(self, rows: Rows) -> Floats:
        """Each row's time on the wall clock, since 1970. NaN where it has none."""
        values = whole(rows, self.columns[0])
        if values.null_count == len(values):
            return np.full(len(values), np.nan)
        if self.form == PARTS:
            return _from_parts([floats(whole(rows, name)) for name in self.columns])
        if self.form in _EPOCHS:
            return self._on_the_wall(floats(values) / _EPOCHS[self.form])
        if self.form in _SPELLINGS:
            width = len(_EPOCH.strftime(self.form))
            text = CodedText.of(pc.utf8_slice_codeunits(values.cast(pa.string()), 0, width))
            return text.by_row(
                DateStyle().read(pc.strptime(text.distinct, self.form, "s", error_is_null=True)), np.nan
            )
        if self.form == ZONED_TEXT:
            has_zone = pc.match_substring_regex(values, _ENDS_IN_A_ZONE).fill_null(False)
            written = DateStyle().read(values)
            return np.where(has_zone.to_numpy(zero_copy_only=False), self._on_the_wall(written), written)
        return (
            self._on_the_wall(DateStyle().read(values)) if self.form == INSTANT else DateStyle().read(values)
        )

    def places(self, rows: Rows, spans: Sequence[Span]) -> Ints:
        """For each row, the number of its span, or -1."""
        times = self.wall_seconds(rows)
        starts, stops = np.array([[(end - _EPOCH).total_seconds() for end in each] for each in spans]).T
        places = np.searchsorted(starts, times, side="right") - 1
        return np.where(times < stops[places], places, -1)

    def _on_the_wall(self, instants: Floats) -> Floats:
        whole_seconds = np.floor(np.nan_to_num(instants).clip(-_MOST_SECONDS, _MOST_SECONDS)).astype(
            "datetime64[s]"
        )
        local = pd.DatetimeIndex(whole_seconds, tz="UTC").tz_convert(self.zone).tz_localize(None)
        return instants + (local.to_numpy() - whole_seconds) / np.timedelta64(1, "s")

    def _between(self, start: datetime, stop: datetime) -> str:
        names = [quoted(*path) for path in self.paths]
        if self.form != ZONED_TEXT:
            since, before = self._literals(start), self._literals(stop)
            return f"{_compared(names, since, '>', '>=')} AND {_compared(names, before, '<', '<')}"
        [name] = names
        near = f"{name} >= '{(start - 2 * DAY).date()}' AND {name} < '{(stop + 3 * DAY).date()}'"
        zoned, plain = self._cast_between(INSTANT, start, stop), self._cast_between(WALL_CLOCK, start, stop)
        return f"{near} AND if({name} RLIKE '{_ENDS_IN_A_ZONE}', {zoned}, {plain})"

    def _cast_between(self, form: str, start: datetime, stop: datetime) -> str:
        time = f"try_cast({quoted(*self.paths[0])} AS {'TIMESTAMP' if form == INSTANT else 'TIMESTAMP_NTZ'})"
        typed = Clock(self.paths, form, self.zone)
        return f"{time} >= {typed._literals(start)[0]} AND {time} < {typed._literals(stop)[0]}"

    def _literals(self, start: datetime) -> list[str]:
        if self.form == PARTS:
            return [str(getattr(start, part)) for part in list(_PARTS)[: len(self.columns)]]
        if self.form == DATE:
            return [f"DATE '{start.date()}'"]
        if self.form == INSTANT:
            return [f"TIMESTAMP '{instant(start, self.zone).isoformat(' ')}'"]
        if self.form == WALL_CLOCK:
            return [f"TIMESTAMP_NTZ '{start}'"]
        if self.form in _EPOCHS:
            return [str(round(instant(start, self.zone).timestamp()) * _EPOCHS[self.form])]
        return [start.strftime(self.form if self.is_number else f"'{self.form}'")]


def moment_of(wall_seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=float(np.clip(wall_seconds, -_MOST_SECONDS, _MOST_SECONDS)))


def _from_parts(parts: Sequence[Floats]) -> Floats:
    year, month, day, *hour = parts
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype("datetime64[M]")
    first = np.where(np.isnan(year + month), np.nan, months.astype("datetime64[s]").astype(float))
    return first + 86_400 * (day - 1) + 3_600 * sum(hour)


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


def _form_of(values: pa.Array, name: str) -> str:
    kind = values.type
    if pa.types.is_date(kind):
        return DATE
    if pa.types.is_timestamp(kind):
        return INSTANT if kind.tz else WALL_CLOCK
    is_text = kind in (pa.string(), pa.large_string())
    if (
        is_text
        and pc.any(pc.match_substring_regex(values, f"^{_pattern(_SPELLINGS[0])}.*{_ENDS_IN_A_ZONE}")).as_py()
    ):
        return ZONED_TEXT
    for spelling in reversed(_SPELLINGS) if is_text or pa.types.is_integer(kind) else ():
        pattern = f"^{_pattern(spelling)}{'(:.*)?' if spelling.endswith('%H') else ''}$"
        # Asking for `true_count` would crash PyArrow 14.
        fitting = pc.sum(pc.match_substring_regex(values.cast(pa.string()), pattern), min_count=0).as_py()
        if fitting > _MOST_OF_THEM * len(values):
            return spelling
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        for form, in_a_second in _EPOCHS.items():
            counted = floats(values) / in_a_second
            if np.mean((counted > _EPOCH_SECONDS[0]) & (counted < _EPOCH_SECONDS[1])) > _MOST_OF_THEM:
                return form
    raise InputError(
        f"Column {name!r} does not tell the time. --time-col takes a date, a timestamp, ISO 8601 text, "
        "seconds or milliseconds since 1970, a key such as 20260301, or the columns year,month,day."
    )


def _pattern(spelling: str) -> str:
    digits = spelling.replace("%Y", "(19|2[0-9])[0-9][0-9]").replace("%m", "(0[1-9]|1[0-2])")
    return re.sub("%[dH]", "[0-3][0-9]", digits)
