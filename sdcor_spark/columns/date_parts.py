"""What a text that may be a date or a time says, part by part."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.columns.characters import Characters
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats
from sdcor_spark.core.arrays import Bools, Floats, Ints

DAY = 86_400.0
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
ORDERS = {"mdy": (2, 0, 1), "dmy": (2, 1, 0), "ymd": (0, 1, 2)}
CENTURY_TURNS = 69  # as in POSIX, unless that would part a column's years
_SEPARATORS = pa.array(["-", "/", ".", " ", ","])
_DIGITS_AS_ZERO = np.frombuffer(bytes.maketrans(b"123456789", 9 * b"0"), np.uint8)
_FIELDS = ("first", "second", "third")
_OF_A_CLOCK = ("hour", "minute", "seconds", "zone_hour", "zone_minute")
_NUMBERS = (*_FIELDS, *_OF_A_CLOCK, "last")  # in the order in which they are written
_MOST_DIGITS = 15  # that a double holds
_OUTLINES = (5, 4, 3, 3)
ISO = int(np.ravel_multi_index((0, 3, 1, 0), _OUTLINES))


class DateParts(NamedTuple):
    """What each of some texts says. NaN where it says nothing."""

    fields: Floats  # its up to three numbers, with a month's name as its number
    digits: Ints  # of each, or 0 for a name
    clock: Floats  # seconds into the day in UTC, or 0 with no time
    has_dots: Bools
    # Its separator, how many fields it has, and where its long year and its month's name stand.
    outline: Ints

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        """A million times have a few shapes, such as 00 Mar 0000, so the patterns meet only those."""
        codes, starts = bytes_of(values)
        shapes = CodedText.of(Characters(codes, starts).translated(_DIGITS_AS_ZERO).texts())
        said, shape = _said(shapes.distinct), shapes.places.astype(np.intp)
        numbers = _numbers(said, shapes.distinct, shape, codes)
        # Java and Unix put the year after the time.
        is_late = _equal(said["third"], "")
        said["third"] = pc.if_else(is_late, said["last"], said["third"])
        numbers["third"] = np.where(is_late[shape], numbers["last"], numbers["third"])

        words = [said[name] for name in _FIELDS]
        digits, months = np.array(list(map(_digits, words))), np.array(list(map(_months, words)))
        fields = months.take(shape, axis=1)
        for own, name in zip(fields, _FIELDS, strict=True):
            np.fmax(own, numbers[name], out=own)
        is_name = ~np.isnan(months)
        count = (is_name | (digits > 0)).sum(axis=0)
        long_year = np.where(digits[0] == 4, 1, 2 * (digits == 4).any(axis=0))
        named = np.where(is_name[0], 1, 2 * is_name[1])
        # An abbreviation's full stop is no separator, and May has none.
        separator = pc.index_in(said["between"], _SEPARATORS).fill_null(0).to_numpy() * (named != 1)
        outline = np.ravel_multi_index((separator, count, long_year, named), _OUTLINES)

        clock = _clock(said, shape, numbers)
        clock[((count == 0) & _equal(said["hour"], ""))[shape]] = np.nan
        has_dots = _equal(said["between"], ".")
        return cls(fields, digits.take(shape, axis=1), clock, has_dots[shape], outline[shape])

    @property
    def has_short_year(self) -> Bools:
        return (self.digits < 4).all(axis=0) & ~np.isnan(self.fields[2])

    def seconds(self, order: str, century_turns: int = CENTURY_TURNS) -> Floats:
        """`order` is for the texts that do not show their own."""
        is_given = ~np.isnan(self.fields)
        is_name, count = (self.digits == 0) & is_given, is_given.sum(axis=0)
        places = np.tile(np.array(ORDERS[order])[:, None], len(self.clock))
        for own, where in (
            (is_name[1], ORDERS["dmy"]),
            (is_name[0], ORDERS["mdy"]),
            (count == 2, (1, 0, 2)),
            (self.digits[0] == 4, ORDERS["ymd"]),
        ):
            places[:, own] = np.array(where)[:, None]
        year, month, day = np.take_along_axis(self.fields, places, axis=0)
        year_digits, month_digits, day_digits = np.take_along_axis(self.digits, places, axis=0)
        year = np.where(year_digits == 2, year + np.where(year < century_turns, 2000, 1900), year)
        day = np.where(count == 2, 1, day)

        months = np.fmax(12 * year + month - 1, 0).astype(np.intp)
        first, following = (_month_starts().take(each, mode="clip") for each in (months, months + 1))
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        exists &= (
            ((year_digits == 4) | ((year_digits == 2) & (count == 3))) & (month_digits < 3) & (day_digits < 3)
        )
        return np.where(exists, DAY * (first + day - 1), np.where(count == 0, 0, np.nan)) + self.clock


@cache
def _month_starts() -> Floats:
    """In days since 1970, for each month since the year 0."""
    return np.arange("0000-01", "10000-02", dtype="datetime64[M]").astype("datetime64[D]").astype(float)


def _said(shapes: pa.Array) -> dict[str, pa.Array]:
    """The text of each group of `_WRITTEN`, or an empty one."""
    for pattern, spelling in _RUN_TOGETHER.items():
        shapes = pc.replace_substring_regex(shapes, pattern, spelling)
    found = pc.extract_regex(shapes, _WRITTEN)
    return {each.name: pc.struct_field(found, each.name).fill_null("") for each in found.type}


def _numbers(said: dict[str, pa.Array], shapes: pa.Array, shape: Ints, codes: Ints) -> dict[str, Floats]:
    """For each text, what each group's digits spell, or NaN. A text's digits fill its groups in turn."""
    digits, left = codes - np.uint8(ord("0")), _digits(shapes)
    digits, starts = digits.compress(digits < 10), left[shape].cumsum() - left[shape]
    numbers = dict.fromkeys(_NUMBERS, np.full(len(shape), np.nan))
    for name in _NUMBERS:
        # An hour that stood alone has been given minutes, which are not in the text.
        sizes = np.minimum(_digits(said[name]), left)
        if sizes.any():
            own = sizes[shape]
            numbers[name] = _spelt(digits, starts, own)
            starts, left = starts + own, left - sizes
    return numbers


def _spelt(digits: Ints, starts: Ints, sizes: Ints) -> Floats:
    number, shortest = np.where(sizes > 0, 0.0, np.nan), sizes.min()
    for place in range(min(sizes.max(), _MOST_DIGITS)):
        longer = 10 * number + digits[place:].take(starts, mode="clip")
        number = longer if place < shortest else np.where(place < sizes, longer, number)
    return number


def _clock(said: dict[str, pa.Array], shape: Ints, numbers: dict[str, Floats]) -> Floats:
    hour, minute, seconds, zone_hour, zone_minute = (np.fmax(numbers[name], 0) for name in _OF_A_CLOCK)
    seconds /= (10.0 ** (_digits(said["seconds"]).clip(2, _MOST_DIGITS) - 2))[shape]
    half = floats(pc.index_in(pc.ascii_lower(said["half"]), pa.array(["a", "p"])))
    is_possible = (hour <= np.where(np.isnan(half), 24, 12)[shape]) & (minute < 60) & (seconds < 61)
    hour += np.nan_to_num(12 * half)[shape] - 12 * ((hour == 12) & ~np.isnan(half)[shape])
    zone = (3600 * zone_hour + 60 * zone_minute) * np.where(_equal(said["sign"], "-"), -1, 1)[shape]
    return np.where(is_possible, 3600 * hour + 60 * minute + seconds - zone, np.nan)


def _months(words: pa.Array) -> Floats:
    places = pc.index_in(pc.ascii_lower(words), pa.array(list(_MONTHS)))
    return floats(pa.array(list(_MONTHS.values()), pa.float64()).take(places))


def _digits(shapes: pa.Array) -> Ints:
    return pc.count_substring(shapes, "0").to_numpy().astype(np.intp)


def _equal(words: pa.Array, word: str) -> Bools:
    return pc.equal(words, word).to_numpy(zero_copy_only=False)
