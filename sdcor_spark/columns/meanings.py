"""What a column stands for, told by a sample of its values. A few endings of its name are hints."""

import re
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.date_parts import MONTH_NAME, WEEKDAY_NAME
from sdcor_spark.columns.features import MAX_CATEGORIES
from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE, folded
from sdcor_spark.core.arrays import Floats

_TELLING_TEXTS = 2 * MAX_CATEGORIES


class Meaning(StrEnum):
    """Each is also the reason for leaving a column out, where a method has no checks to give it to."""

    MEASURE = "a measurement"
    CATEGORY = "a category"
    IDENTIFIER = "an identifier"
    COUNTER = "a row counter"
    FREE_TEXT = "free text"
    DATE = "a date or time"
    CLOCK = "a count of time"  # such as seconds since 1970
    CALENDAR = "a part of a date"
    PERIOD = "the name of a period"  # such as March or FY26. Tomorrow's may be new.
    EMPTY = "empty"
    LABEL = "a label"
    PANDAS_INDEX = "a saved pandas index"
    PARTITION_KEY = "a partition key"


# The last word of a name, and the values that such a part of a date can have.
CALENDAR = {"year": (1990, 2060), "quarter": (1, 4), "month": (1, 12), "week": (0, 53), "day": (0, 31)}
_KEY_WORDS = {"id", "key", "sku", "zip"}
# Small counts and grades end so too, as "paid" and "casino" do, so the values must be many.
_KEY_ENDINGS = (*_KEY_WORDS, "no", "number", "code")
# A status of 500 is no more than one of 404.
_CATEGORY_WORDS = {"code", "status", "type"}
_RATE_WORDS = {"per", "last"}  # as in hours_per_week
_TIME_WORDS = {"date", "time", "timestamp", "ts", "at"}

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: \d+(\.\d+)?")
_LABEL_NAME = re.compile(r"(?i)label|(is_?)?(outlier|anomaly)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_YEAR_AND_MONTH = r"(199|20[0-5])\d(0[1-9]|1[0-2])"
_DAY_DIGITS = rf"{_YEAR_AND_MONTH}(0[1-9]|[12]\d|3[01])"
_PERIOD = "|".join(
    [
        rf"(?i)^({MONTH_NAME}([-. ]+\d+)?|{WEEKDAY_NAME}|q[1-4]|fy ?\d+)$",
        rf"(^|\D)((199|20[0-5])\d|{_YEAR_AND_MONTH}\d*)($|\D)",
    ]
)
# From 1990 to 2060: in a spreadsheet's days, and in seconds since 1970 or thousandths of them, and so on.
_CLOCKS = [(32_874, 58_441), *((6e8 * 1000**power, 3e9 * 1000**power) for power in range(4))]
_LONGEST_CATEGORY = 80
_MANY_KEYS = 50
_MOST = 0.9
_HISTOGRAM_BINS = 12
_ROWS_PER_CATEGORY = 4
_FEWEST_TO_JUDGE_SPREAD = 200
# Chance would have repeated this many times more of a measurement's values.
_BEYOND_CHANCE = 10


def is_pandas_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def names_a_label(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(name))


def names_a_key(name: str) -> bool:
    words = words_of(name)
    return words[0] == "id" or words[-1] in _KEY_ENDINGS


def names_a_code(name: str) -> bool:
    """Its values may look like fractions, as the version 1.10 and the diagnosis code 250.00 do."""
    return words_of(name)[-1] in ("id", "sku", "code", "version")


def has_fractions(values: Floats) -> bool:
    return bool((np.abs(np.modf(values)[0]) > 0).any())


def of_numbers(name: str, values: Floats, integer_type: bool) -> Meaning:
    """`values` are in the table's order. A few may be broken, so their extremes decide nothing."""
    values, words = values[np.isfinite(values)], words_of(name)
    if not len(values):
        return Meaning.EMPTY
    if _TIME_WORDS.intersection(words) and _is_clock(values):
        return Meaning.CLOCK
    # The first few settle it for nearly every measurement, and spare a pass over each of many columns.
    if np.mean(values[:200] % 1 > 0) > 1 - _MOST:
        return Meaning.MEASURE
    is_whole = np.floor(values) == values
    if is_whole.mean() < 0.999:
        return Meaning.MEASURE
    values = values[is_whole]
    distinct, (low, high) = np.unique(values), np.quantile(values, [0.01, 0.99])

    if names_a_label(name) and np.isin(distinct, (0, 1)).all():
        return Meaning.LABEL
    first, last = CALENDAR.get(words[-1], (1, 0))
    in_calendar = first <= low and high <= last and not _RATE_WORDS.intersection(words)
    if in_calendar and len(words) == 1:
        return Meaning.CALENDAR
    if words[-1] in _CATEGORY_WORDS and len(distinct) <= min(_MANY_KEYS, len(values) / _ROWS_PER_CATEGORY):
        return Meaning.CATEGORY
    usual = distinct[(distinct >= low) & (distinct <= high)]
    if len(usual) and all(re.fullmatch(_DAY_DIGITS, f"{value:.0f}") for value in usual):
        return Meaning.DATE
    if len(usual) and all(
        re.fullmatch(rf"{_YEAR_AND_MONTH}|{_DAY_DIGITS}\d\d", f"{value:.0f}") for value in usual
    ):
        return Meaning.CLOCK
    if len(distinct) >= 10 and _counts_rows(values, distinct):
        return Meaning.COUNTER
    has_a_peak = is_bell_or_count(values)
    if has_a_peak and len(distinct) < _MOST * len(values):
        return Meaning.MEASURE
    if in_calendar:
        return Meaning.CALENDAR
    is_many = len(distinct) > min(_MANY_KEYS, _MOST * len(values))
    if words[0] == "id" or words[-1] in _KEY_WORDS or (is_many and words[-1].endswith(_KEY_ENDINGS)):
        return Meaning.IDENTIFIER
    # As phone numbers, barcodes and times in seconds are.
    shortest, longest = _usual_range(values)
    is_long = shortest >= 1e9 and longest < 10 ** np.ceil(np.log10(shortest + 1)) and not has_a_peak
    if is_long or (integer_type and np.median(np.abs(values)) > EXACT_IN_A_DOUBLE):
        return Meaning.IDENTIFIER
    is_unique = integer_type and len(distinct) == len(values)
    return (
        Meaning.IDENTIFIER
        if is_unique and (_evenly_spread(distinct) or _counts_up(values))
        else Meaning.MEASURE
    )


def of_text(name: str, values: pa.Array) -> Meaning:
    """Of text that spells neither numbers nor dates."""
    coded = values.dictionary_encode()
    if len(coded.dictionary) > _TELLING_TEXTS:  # Folding is dear, and the first few show that they are many.
        first = coded.dictionary[:_TELLING_TEXTS]
        if len(folded(first).drop_null().unique()) > MAX_CATEGORIES:
            coded = first.dictionary_encode()
    spellings = folded(coded.dictionary)
    levels, values = spellings.drop_null().unique(), spellings.take(coded.indices).drop_null()
    if not len(values):
        return Meaning.EMPTY
    words = words_of(name)
    if names_a_label(name) and set(levels.to_pylist()) <= {"0", "1"}:
        return Meaning.LABEL
    if words[0] == "id" or words[-1] in _KEY_WORDS:
        return Meaning.IDENTIFIER
    is_few = len(levels) <= min(MAX_CATEGORIES, len(values) / _ROWS_PER_CATEGORY)
    if not is_few or pc.mean(pc.utf8_length(values)).as_py() > _LONGEST_CATEGORY:
        return (
            Meaning.FREE_TEXT if pc.mean(pc.count_substring(levels, " ")).as_py() >= 1 else Meaning.IDENTIFIER
        )
    is_numbered = pc.all(pc.match_substring_regex(levels, r"\d")).as_py()
    is_named = words[-1] in (*CALENDAR, "period") and (is_numbered or len(words) == 1)
    is_period = is_named or pc.mean(pc.match_substring_regex(values[:1000], _PERIOD)).as_py() > _MOST
    return Meaning.PERIOD if is_period else Meaning.CATEGORY


def repeats_by_chance(distinct: Floats) -> float:
    """How many of these whole numbers, in order, would have come twice had they been drawn at random."""
    gaps = np.diff(distinct).astype(np.int64)
    return len(distinct) / 3 * float(np.gcd.reduce(gaps) / np.median(gaps)) if len(gaps) else 0.0


def _counts_rows(values: Floats, distinct: Floats) -> bool:
    if len(distinct) < _MOST * len(values) or np.abs(distinct).max() > EXACT_IN_A_DOUBLE:
        return False
    repeats = len(values) - len(distinct)
    return np.ptp(np.diff(values)) == 0 or repeats_by_chance(distinct) > _BEYOND_CHANCE * (repeats + 1)


def _usual_range(values: Floats) -> Floats:
    """Without zero, which stands for "never" or "none" in many tables."""
    return np.quantile(values[values != 0], [0.01, 0.99]) if values.any() else np.zeros(2)


def _is_clock(values: Floats) -> bool:
    """Durations have a peak and a thin tail, where times stop short at the present."""
    low, high = _usual_range(values)
    return any(first <= low and high <= last for first, last in _CLOCKS) and not is_bell_or_count(values)


def is_bell_or_count(values: Floats) -> bool:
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
