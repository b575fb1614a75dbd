"""Dates and times as seconds since 1970, whatever type or spelling holds them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats, texts
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

DAY = 86_400.0
_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MONTHS = {name.lower(): number for number, names in enumerate(parserinfo.MONTHS, 1) for name in names}
MONTH_NAME = f"(?:{'|'.join(_MONTHS)})"
WEEKDAY_NAME = "|".join(name for names in parserinfo.WEEKDAYS for name in names)
_AFTER = r"(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:(?:{WEEKDAY_NAME})\.?,? +)?(?P<first>\d{{1,4}}|{MONTH_NAME}){_AFTER}(?P<between>[-/., ]) ?"
    rf"(?P<second>\d{{1,4}}|{MONTH_NAME}){_AFTER}(?:[-/., ] ?(?P<third>\d{{1,4}}))?"
)
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:z|[a-z]{1,3}t|utc))?(?: ?(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_WRITTEN = rf"(?i)^ *(?:{_DATE})?(?:(?:^|[t, ]+(?:at )?){_TIME}(?: (?P<last>\d{{4}}))?)? *$"
# Spellings with no sign between their parts get one: 20260301, 202603011430, 01MAR2026 and 2026-03-01T14.
_RUN_TOGETHER = {
    r"^(\d{4})(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(?:\d\d)?Z?)$": r"\1-\2-\3 \4:\5",
    r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3",
    r"^(\d\d?)([A-Za-z]{3})(\d{2,4})\b": r"\1-\2-\3",
    r"^(\d{4}-\d\d-\d\d[T ]\d\d)$": r"\1:00",
}
# Where the year, the month and the day stand.
_ORDERS = {"mdy": (2, 0, 1), "dmy": (2, 1, 0), "ymd": (0, 1, 2)}
_CENTURY_TURNS = 69  # as in POSIX, unless that would part a column's years


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


@dataclass(frozen=True)
class DateStyle:
    """How a column of text writes its dates. By default in any way, in the order that most of them fit."""

    order: str | None = None  # of three numbers, the first of which is no long year, where its values show it
    outline: int | None = None  # which all its dates share: see `_Parts`
    is_padded: bool = False  # whether its days and months all have two digits
    century_turns: int = _CENTURY_TURNS  # the lowest year of two digits that is in the 1900s

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        """The style that reads most of these texts."""
        text = CodedText.of(texts(values))
        parts = _Parts.of(text.distinct)
        read = {order: text.counts[~np.isnan(parts.seconds(order))].sum() for order in _ORDERS}
        best = max(read, key=read.__getitem__)
        is_read = ~np.isnan(parts.seconds(best))
        rows = np.bincount(parts.outline[is_read], text.counts[is_read], minlength=1)
        strays = max(RECURRING_SHARE * rows.sum(), min(RECURRING_ROWS, rows.max() / 20))
        is_one_way = rows.sum() - rows.max() < strays
        padded = text.counts[is_read & ((parts.digits == 2) & (parts.fields < 10)).any(axis=0)].sum()
        short = text.counts[is_read & (parts.digits == 1).any(axis=0)].sum()
        is_shown = best == "ymd" or read["mdy"] != read["dmy"]
        return cls(
            best if is_shown else None,
            int(rows.argmax()) if is_one_way else None,
            bool(short < min(strays, padded / 20)),
            _turn_of_century(parts.seconds(best)[is_read & parts.has_short_year]),
        )

    def read(self, values: pa.Array) -> Floats:
        """NaN for a gap, and for a value that is no date in this style."""
        if values.null_count == len(values):
            return np.full(len(values), np.nan)
        if is_time(values.type):
            return _typed_seconds(values)
        text = CodedText.of(texts(values))
        if self.outline in (None, _ISO):
            for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
                with suppress(pa.ArrowInvalid):
                    return text.by_row(_typed_seconds(text.distinct.cast(kind)), np.nan)
        parts = _Parts.of(text.distinct)
        if self.order:
            seconds = parts.seconds(self.order, self.century_turns)
        else:
            by_month, by_day = (parts.seconds(order, self.century_turns) for order in ("mdy", "dmy"))
            day_first = parts.has_dots | (np.isnan(by_day).sum() < np.isnan(by_month).sum())
            seconds = np.where(np.isnan(by_month) | (day_first & ~np.isnan(by_day)), by_day, by_month)
        if self.outline is not None:
            seconds[parts.outline != self.outline] = np.nan
        if self.is_padded:
            seconds[(parts.digits == 1).any(axis=0)] = np.nan
        return text.by_row(seconds, np.nan)


def needs_an_order(values: pa.Array) -> bool:
    """Whether some of these texts are one date if the day is first, and another if the month is."""
    parts = _Parts.of(texts(values).unique().drop_null())
    return bool((np.abs(parts.seconds("mdy") - parts.seconds("dmy"))[~parts.has_dots] > 0).any())


def _turn_of_century(seconds: Floats) -> int:
    """Births from 55 to 05 lie close on both sides of the usual turn. It then moves to their widest gap."""
    years = np.unique(1970 + seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(int))
    gaps = np.diff(years, append=years[:1] + 100)
    if not len(years) or 2 * gaps[-1] >= gaps.max():
        return _CENTURY_TURNS
    return int(years[gaps.argmax()] + (gaps.max() + 1) // 2) % 100


def written(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _typed_seconds(values: pa.Array) -> Floats:
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    return values.view(pa.int64()).to_numpy(zero_copy_only=False) / _IN_A_SECOND[values.type.unit]


_SEPARATORS = pa.array(["-", "/", ".", " ", ","])
_OUTLINES = (5, 4, 3, 3)
_ISO = int(np.ravel_multi_index((0, 3, 1, 0), _OUTLINES))


class _Parts(NamedTuple):
    """What each of some texts says. NaN where it says nothing."""

    fields: Floats  # its up to three numbers, with a month's name as its number
    digits: Ints  # of each, or 0 for a name
    clock: Floats  # seconds into the day in UTC, or 0 with no time
    has_dots: Bools
    # Its separator, how many fields it has, and where its long year and its month's name stand.
    outline: Ints

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        for pattern, spelling in _RUN_TOGETHER.items():
            values = pc.replace_substring_regex(values, pattern, spelling)
        found = pc.extract_regex(values, _WRITTEN)
        said = {each.name: pc.struct_field(found, each.name).fill_null("") for each in found.type}
        # Java and Unix put the year after the time.
        said["third"] = pc.if_else(pc.equal(said["third"], ""), said["last"], said["third"])
        words = [said[name] for name in ("first", "second", "third")]
        fields = np.array([_numbers(each) for each in words])
        digits = np.array([_digits(each) for each in words])

        hour, minute, seconds = (_numbers(said[name]) for name in ("hour", "minute", "seconds"))
        half = floats(pc.index_in(pc.ascii_lower(said["half"]), pa.array(["a", "p"])))
        is_possible = ~((hour > np.where(np.isnan(half), 24, 12)) | (minute > 59) | (seconds >= 61))
        hour = np.where(np.isnan(half), hour, hour % 12 + 12 * half)
        zone = 3600 * np.nan_to_num(_numbers(said["zone_hour"])) + 60 * np.nan_to_num(
            _numbers(said["zone_minute"])
        )
        zone *= np.where(_equal(said["sign"], "-"), -1, 1)
        clock = np.nan_to_num(3600 * hour + 60 * minute) + np.nan_to_num(seconds) - zone
        count = (~np.isnan(fields)).sum(axis=0)
        clock[~is_possible | ((count == 0) & np.isnan(hour))] = np.nan

        is_name = (digits == 0) & ~np.isnan(fields)
        long_year = np.where(digits[0] == 4, 1, 2 * (digits == 4).any(axis=0))
        name = np.where(is_name[0], 1, 2 * is_name[1])
        # An abbreviation's full stop is no separator, and May has none.
        separator = pc.index_in(said["between"], _SEPARATORS).fill_null(0).to_numpy() * (name != 1)
        outline = np.ravel_multi_index((separator, count, long_year, name), _OUTLINES)
        return cls(fields, digits, clock, _equal(said["between"], "."), outline)

    @property
    def has_short_year(self) -> Bools:
        return (self.digits < 4).all(axis=0) & ~np.isnan(self.fields[2])

    def seconds(self, order: str, century_turns: int = _CENTURY_TURNS) -> Floats:
        """`order` is for the texts that do not show their own."""
        is_given = ~np.isnan(self.fields)
        is_name, count = (self.digits == 0) & is_given, is_given.sum(axis=0)
        places = np.tile(np.array(_ORDERS[order])[:, None], len(self.clock))
        for own, where in (
            (is_name[1], _ORDERS["dmy"]),
            (is_name[0], _ORDERS["mdy"]),
            (count == 2, (1, 0, 2)),
            (self.digits[0] == 4, _ORDERS["ymd"]),
        ):
            places[:, own] = np.array(where)[:, None]
        year, month, day = np.take_along_axis(self.fields, places, axis=0)
        year_digits, month_digits, day_digits = np.take_along_axis(self.digits, places, axis=0)
        year = np.where(year_digits == 2, year + np.where(year < century_turns, 2000, 1900), year)
        day = np.where(count == 2, 1, day)

        months = np.nan_to_num(12 * (year - 1970) + month - 1).astype("datetime64[M]")
        starts = months, months + np.timedelta64(1, "M")
        first, following = (each.astype("datetime64[D]").astype(float) for each in starts)
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        exists &= (
            ((year_digits == 4) | ((year_digits == 2) & (count == 3))) & (month_digits < 3) & (day_digits < 3)
        )
        return np.where(exists, DAY * (first + day - 1), np.where(count == 0, 0, np.nan)) + self.clock


def _numbers(words: pa.Array) -> Floats:
    is_number = pc.ascii_is_decimal(pc.utf8_slice_codeunits(words, 0, 1))
    named = pa.array(list(_MONTHS.values()), pa.float64()).take(
        pc.index_in(pc.ascii_lower(words), pa.array(list(_MONTHS)))
    )
    return floats(pc.coalesce(pc.if_else(is_number, words, None).cast(pa.float64()), named))


def _digits(words: pa.Array) -> Ints:
    return pc.if_else(pc.ascii_is_decimal(words), pc.binary_length(words), 0).to_numpy()


def _equal(words: pa.Array, word: str) -> Bools:
    return pc.equal(words, word).to_numpy(zero_copy_only=False)
