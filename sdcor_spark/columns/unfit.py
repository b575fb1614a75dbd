"""Columns that would only add noise to a distance, told by a sample of their values, with names as hints."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.features import MAX_CATEGORIES
from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE, folded
from sdcor_spark.core.arrays import Floats

LONGEST_CATEGORY = 80

IDENTIFIER = "an identifier"
COUNTER = "a row counter"
PANDAS_INDEX = "a saved pandas index"
FREE_TEXT = "free text"
DATE = "a date or time"
EMPTY = "empty"
LABEL = "a label"
PARTITION_KEY = "a partition key"
NUMBERS_AS_TEXT = "numbers written with units, separators or stray words; convert the column to use it"
# Such columns tell a reader which row is which.
KEY_REASONS = (IDENTIFIER, COUNTER, PANDAS_INDEX, DATE, PARTITION_KEY)

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: \d+(\.\d+)?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_LABEL_NAME = re.compile(r"(?i)label|(is_?)?(outlier|anomaly)")
_KEY_WORDS = {"id", "uuid", "guid", "key", "pk", "zip", "zipcode", "postcode", "phone", "sku", "ean", "upc"}
_KEY_WORDS |= {"gtin", "isbn", "barcode", "ssn", "imei"}
# These also end the names of small counts and grades, so the values must be many too.
_SERIAL_WORDS = {"no", "nr", "number", "code"}
# Whole numbers under these stand for categories: a status of 500 is no more than one of 404.
_CATEGORY_WORDS = {"code", "status", "type", "category", "version"}
# Names written without a break, as in CUSTOMERID. The endings alone would also take in "paid" and "valid".
_RUN_TOGETHER = re.compile(
    r"(account|client|cust|customer|device|emp|employee|event|invoice|item|member|order|postal|product|row"
    r"|sensor|session|status|store|transaction|user|vendor)(id|key|no|number|code)"
    r"|(created|updated|modified|event|order|start|end)(at|on|date|time)"
)
# These may stand anywhere in a name, as in timestamp_ns. The others must end it: time_ns may be a duration.
_STAMP_WORDS = {"date", "datetime", "timestamp", "ts", "epoch", "unix", "utc"}
_TIME_WORDS = {"dt", "day", "time", "at", "on", "ms", "created", "updated", "modified", "loaded", "snapshot"}
_TIME_WORDS |= {"login", "seen", "start", "started", "end", "ended", "since", "expires", "expiry"}
# The last word of a name, and the values that make the column a part of a date.
_CALENDAR = {"year": (1990, 2060), "quarter": (1, 4), "month": (1, 12), "week": (0, 53), "day": (0, 31)}
_CALENDAR_NAMES = {*_CALENDAR, "date", "dt", "ds"}
# Before such a word, these make the column a count over that period, as in visits_last_week.
_PERIOD_WORDS = {"per", "last", "this", "past", "prev", "previous"}
# Spreadsheets count days from 1900. These are 1990 and 2060.
_SPREADSHEET_DAYS = (32_874, 58_441)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_WEEKDAY = "(mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun)(day)?"
# yyyymm, and then perhaps the day, hour, minute and second.
_DATE_DIGITS = r"(199|20[0-5])\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])([0-5]\d){0,3})?"
_DATE_TEXT = "|".join(
    [
        r"^\s*\d{4}[-/.]\d\d?([-/.]\d\d?|$)",
        r"^\s*\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}",
        r"^\s*([A-Za-z]{3,9} \d\d?, \d{4}|\d\d?:\d\d|\d{4}-?[wq]\d)",
        rf"^\s*(({_MONTH})([-. ]+(\d\d|\d{{4}}))?|{_WEEKDAY}|q[1-4]([- ]\d{{4}})?|fy ?\d+)\s*$",
        # Also inside a file's or a batch's name.
        rf"(^|\D)({_DATE_DIGITS}|\d{{4}}-\d\d-\d\d)($|\D)",
    ]
)
_AMOUNT_TEXT = r"^\s*[-+]?(\p{Sc}\s?[\d.,]+|[\d.,]+\s?[\p{Sc}%]|[\d,]*[.,]\d+|[\d.,]+ [\pL°/]{1,4})\s*$"
_MANY_SERIALS = 50
_MOST = 0.9
_HISTOGRAM_BINS = 12
_ROWS_PER_CATEGORY = 4
_FEWEST_TO_JUDGE_SPREAD = 200


def unfit_name(name: str) -> str | None:
    return PANDAS_INDEX if _INDEX_NAME.fullmatch(name) else None


def names_a_key(name: str) -> bool:
    words = _words(name)
    return _is_key(words) or words[-1] in _SERIAL_WORDS


def names_a_code(name: str) -> bool:
    """Its values may look like fractions, as the version 1.10 and the diagnosis code 250.00 do."""
    return _words(name)[-1] in ("id", "sku", "code", "version")


def are_categories(name: str, values: Floats) -> bool:
    if _words(name)[-1] not in _CATEGORY_WORDS or np.isinf(values).any():
        return False
    levels = np.unique(values[~np.isnan(values)])
    return len(levels) <= min(_MANY_SERIALS, len(values) / _ROWS_PER_CATEGORY) and not has_fractions(levels)


def has_fractions(values: Floats) -> bool:
    return bool((np.abs(np.modf(values)[0]) > 0).any())


def unfit_numbers(name: str, values: Floats, table_rows: int, integer_type: bool) -> str | None:
    """`values` are in the table's order."""
    values = values[np.isfinite(values)]
    if not len(values):
        return EMPTY
    words = _words(name)
    may_be_time = words[-1] in _TIME_WORDS or _STAMP_WORDS.intersection(words)
    if may_be_time and _are_times(values, as_days=words[-1] in ("date", "datetime")):
        return DATE
    # The first few settle it for nearly every measurement, and spare a pass over each of many columns.
    if not integer_type and (has_fractions(values[:20]) or has_fractions(values)):
        return None
    if _LABEL_NAME.fullmatch(name) and np.isin(values, (0, 1)).all():
        return LABEL
    low, high = _CALENDAR.get(words[-1], (1, 0))
    first, last = np.quantile(values, [0.01, 0.99])
    in_calendar = low <= first <= last <= high and _PERIOD_WORDS.isdisjoint(words)
    if in_calendar and len(words) == 1:
        return DATE
    distinct = np.unique(values)
    if len(distinct) < _MOST * len(values) and _is_bell_or_count(values):
        words, in_calendar = [""], False
    if _is_key(words):
        return IDENTIFIER
    if in_calendar or " ".join(words) in _CALENDAR_NAMES:
        return DATE
    if integer_type and np.median(np.abs(values)) > EXACT_IN_A_DOUBLE:
        return IDENTIFIER
    if all(re.fullmatch(_DATE_DIGITS, f"{value:.0f}") for value in distinct[distinct >= first]):
        return DATE
    if words[-1] == "hour" and len(distinct) == 1:
        return DATE
    if words[-1] in _SERIAL_WORDS and len(distinct) > min(_MANY_SERIALS, _MOST * len(values)):
        return IDENTIFIER
    if len(distinct) < max(len(values), 10):
        return None
    if distinct[-1] - distinct[0] < 1.2 * table_rows or np.ptp(np.diff(values)) == 0:
        return COUNTER
    return IDENTIFIER if integer_type and (_evenly_spread(distinct) or _counts_up(values)) else None


def unfit_text(name: str, values: pa.Array) -> str | None:
    values = folded(values).drop_null()
    if not len(values):
        return EMPTY
    words, levels = _words(name), values.unique()
    amounts = pc.mean(pc.match_substring_regex(levels, _AMOUNT_TEXT)).as_py() > 0.5
    few = len(levels) <= min(MAX_CATEGORIES, len(values) / _ROWS_PER_CATEGORY)
    if _LABEL_NAME.fullmatch(name) and set(levels.to_pylist()) <= {"0", "1"}:
        return LABEL
    if _is_key(words) or (words[-1] in _SERIAL_WORDS - {"code"} and len(levels) > _MANY_SERIALS):
        return IDENTIFIER
    # Before dates, since 1234.56 has the shape of a year and a month.
    if amounts and not few:
        return NUMBERS_AS_TEXT
    numbered = pc.all(pc.match_substring_regex(levels, r"\d")).as_py()
    if (
        name.lower() in _CALENDAR_NAMES
        or (numbered and words[-1] in {*_CALENDAR_NAMES, "period"})
        or pc.mean(pc.match_substring_regex(levels, _DATE_TEXT)).as_py() > _MOST
    ):
        return DATE
    if pc.mean(pc.utf8_length(values)).as_py() > LONGEST_CATEGORY:
        return FREE_TEXT
    if few:
        return None
    return FREE_TEXT if pc.mean(pc.count_substring(levels, " ")).as_py() >= 1 else IDENTIFIER


def _words(name: str) -> list[str]:
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    if together := _RUN_TOGETHER.fullmatch(words[-1]):
        words[-1:] = filter(None, together.groups())
    return words


def _is_key(words: list[str]) -> bool:
    return words[0] == "id" or (words[-1] in _KEY_WORDS and words[0] not in ("has", "is"))


def _are_times(values: Floats, as_days: bool) -> bool:
    """As yyyymmdd, or as seconds (or thousandths, and so on) since 1970 for 1990 to 2060."""
    # Zero stands for "never" in many tables.
    low, high = np.quantile(values[values != 0], [0.01, 0.99]) if values.any() else (0, 0)
    spans = [(19000101, 21001231), *((6e8 * 1000**power, 3e9 * 1000**power) for power in range(4))]
    return any(first <= low and high <= last for first, last in spans + [_SPREADSHEET_DAYS] * as_days)


def _is_bell_or_count(values: Floats) -> bool:
    """Whole numbers with one peak and a thin tail. Keys and parts of dates are flat or ragged."""
    low, high = np.quantile(values, [0.005, 0.995]).round()
    width = np.ceil((high - low + 1) / _HISTOGRAM_BINS)
    counts = np.bincount(
        ((values[(values >= low) & (values <= high)] - low) // width).astype(int), minlength=1
    )
    peak = counts.max()
    one_peak = np.abs(np.diff(counts, prepend=0, append=0)).sum() <= 2.4 * peak
    # Keys numbered by popularity fall away from 1, and a count falls away from 0.
    return bool(len(counts) > 3 and one_peak and 5 * counts[-1] < peak and (counts[0] < peak or low == 0))


def _evenly_spread(ordered: Floats) -> bool:
    """Like random keys, and unlike a measurement, which has a middle and tails."""
    if len(ordered) < _FEWEST_TO_JUDGE_SPREAD:
        return False
    shares = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    return bool(np.abs(shares - np.linspace(0, 1, len(shares))).max() < 0.01 + 1.5 / len(shares) ** 0.5)


def _counts_up(values: Floats) -> bool:
    """Like Spark's own increasing ids: even steps within a partition, and a leap to the next."""
    steps = np.diff(values)
    return bool((steps > 0).all() and steps.max() > 2**32 and np.median(steps) < 2**20)
