"""The fewest harmless columns that tell a reader which row is which."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns import meanings
from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.formats import exact_formats, is_placeholder, shown
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.meanings import Meaning
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats, is_text, texts, whole
from sdcor_spark.core.row_hashes import together

# Digits cannot show that they are a person's, so the name must.
_SECRET_NAME = re.compile(
    r"(?i)mail|phone|mobile|card|iban|passport|licen[cs]e|social|national|account|secret|token"
    r"|(^|[^a-z])(tel|fax|cell|ssn|ip|tax|api|pin)($|[^a-z])"
)
# These may as well be a product's or a shop's.
_PERSONAL_NAME = re.compile(_SECRET_NAME.pattern + r"|birth|name|address|(^|[^a-z])dob($|[^a-z])")
# An email address, or digits in groups, as in a phone number.
_PERSONAL_VALUE = r"@|^\+\d{7}|^[+(]*\d{1,4}([-. ()]+\d{2,}){2,}$|^\d{3,5}[- ]\d{4,}$"
_MOST_NAMES, _MOST_CANDIDATES, _MOST_ROWS = 4, 16, 50_000
_NEARLY_ALL = 0.99


def is_personal_name(name: str) -> bool:
    return bool(_PERSONAL_NAME.search(name)) and not meanings.is_pandas_index(name)


def is_secret(name: str, values: pa.Array, layout: Features) -> bool:
    """Whether a column holds a way to reach someone, or the number of their card, account or papers."""
    is_named = bool(_SECRET_NAME.search(name))
    if name in layout.texts:
        return is_named or (is_text(values.type) and has_personal_values(values))
    # A category with digits in groups is more often a band or a season, such as 2019-2020.
    category = next((each for each in layout.categorical if each.column == name), None)
    return bool(category and (is_named or "@" in "".join(category.levels)) and has_personal_values(values))


def masked(value: str | None) -> str | None:
    """Its format shows what is wrong with it. The domain of an email address stays."""
    if value is None or is_placeholder(pa.array([value]))[0]:
        return value
    own, at, domain = value.rpartition("@") if "@" in value else (value, "", "")
    format = exact_formats(CodedText.of(pa.array([own]))).distinct[0].as_py()
    return f"{shown(format)}{at}{domain} (masked)"


def row_names(
    sample: pa.Table, table_rows: int, layout: Features, others: Collection[str]
) -> tuple[str, ...]:
    """`others` are sampled columns outside the layout that may serve. Failing a key, it gives the best."""
    labels = [each.column for part in (layout.checked, layout.categorical) for each in part]
    if not (labels or layout.texts or others):
        return ()
    sample = _without_copies(sample[:_MOST_ROWS])
    keys = [name for name in (*layout.texts, *others) if _is_a_key(name, whole(sample, name))]
    names = [name for name in (*keys, *labels) if is_harmless(name, whole(sample, name), layout)]
    hashes = {name: hashed(whole(sample, name)) for name in names[:_MOST_CANDIDATES]}

    def distinct(chosen: Collection[str]) -> int:
        return len(pd.unique(together((hashes[name] for name in chosen), len(sample))))

    # A sample shows only that share of the table's repeats.
    enough = len(sample) * (1 - (1 - _NEARLY_ALL) * len(sample) / table_rows)
    for name in hashes:
        if distinct([name]) >= enough:
            return (name,)
    reachable = min(enough, distinct(hashes) * _NEARLY_ALL)
    chosen: list[str] = []
    while len(chosen) < min(_MOST_NAMES, len(hashes)) and distinct(chosen) < reachable:
        chosen.append(max(hashes, key=lambda name: distinct([*chosen, name])))
    for name in list(chosen):
        if distinct([each for each in chosen if each != name]) >= reachable:
            chosen.remove(name)
    return tuple(name for name in sample.column_names if name in chosen)


def _without_copies(rows: pa.Table) -> pa.Table:
    """No column tells those apart, and beside them a key would not look like one."""
    hashes = together((hashed(whole(rows, name)) for name in rows.column_names), len(rows))
    return rows.filter(pa.array(~pd.Index(hashes).duplicated()))


def _is_a_key(name: str, values: pa.Array) -> bool:
    """Other text may be anything, such as a person's name."""
    if is_time(values.type) or meanings.names_a_key(name) or meanings.is_pandas_index(name):
        return not values.type.num_fields
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return meanings.of_numbers(name, floats(values), True) in (Meaning.COUNTER, Meaning.CALENDAR)
    return is_text(values.type) and meanings.of_text(name, texts(values)) in (
        Meaning.CATEGORY,
        Meaning.PERIOD,
    )


def is_harmless(name: str, values: pa.Array, layout: Features) -> bool:
    if is_personal_name(name):
        return False
    if not is_text(values.type) or name in (each.column for each in layout.checked):
        return True
    return not has_personal_values(values)


def has_personal_values(values: pa.Array) -> bool:
    is_personal = pc.match_substring_regex(texts(values.drop_null()[:1000]), _PERSONAL_VALUE)
    is_a_day = pc.match_substring_regex(texts(values.drop_null()[:1000]), r"^\d{4}-\d\d-\d\d$")
    return bool(pc.any(pc.and_not(is_personal, is_a_day)).as_py())
