"""Numbers, reasons and drift in plain words, for the terminal and the report."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sdcor_spark.columns.dates import written
from sdcor_spark.columns.values import number_text
from sdcor_spark.table.summary import listed

# A score above this comes from an infinite value or a departure from a constant, and has no useful size.
OFF_THE_SCALE = 1e9
# A later reason with less of the blame than this is not worth saying.
_SHARE_WORTH_SAYING = 0.1
_MOST_DIGITS = 15
_COMPARING = ("pair", "dependency")


def number(value: float, digits: int = 3) -> str:
    """Whole digits are never rounded away, so 9,412 stays 9,412."""
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinity"
    if 10**digits <= abs(round(value)) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def score(value: float) -> str:
    return number(value) if value < OFF_THE_SCALE else "off the scale"


def pair(first: float, second: float) -> tuple[str, str]:
    """Two numbers with enough digits to show how they differ."""
    gap, size = abs(first - second), max(abs(first), abs(second))
    digits = math.ceil(math.log10(size / gap)) + 2 if 0 < gap < math.inf else 3
    digits = min(max(digits, 3), _MOST_DIGITS)
    # Beside the first, a second that is rounding noise reads as 0.
    return number(first, digits), number(second if abs(second) > 1e-9 * min(gap, 1) else 0.0, digits)


def exact(value: float) -> str:
    """A row's own number, as a search of the table would find it."""
    return number(value) if math.isinf(value) else number_text(value)


def beside(own: float, expected: float) -> str:
    """What was expected, written like the row's own number so that the two compare at a glance."""
    return pair(own, expected)[1].replace(",", "")


def ungrouped(text: str) -> str:
    """A written number of four digits loses its comma, since it may be a year."""
    return re.sub(r"^(-?\d),(\d{3})(?!,)", r"\1\2", text)


def rounded(value: float, spread: float) -> float:
    """To about a tenth of the spread. More digits of a median would be one sampled row's own."""
    return round(value, 1 - math.floor(math.log10(spread))) if 0 < spread < math.inf else value


def percent(share: float) -> str:
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{number(100 * share, 2)}%" if share >= 1e-5 or not share else "under 0.001%"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def reason(found: Mapping[str, Any]) -> str:
    """One of `outlier_reasons`, as a dict or as Spark's Row, which has no `get`."""
    column, problem = found["column"], _field(found, "problem")
    kind, text, meant = (
        _field(found, "kind") or "distance",
        _field(found, "category"),
        _field(found, "expected_category"),
    )
    if kind == "null" or (text is None and found["value"] is None):
        return problem
    if text is not None:
        if kind == "misspelt":
            return f"{column} is {text!r}, which looks like a slip for {meant!r}"
        if kind in ("rare", "distance") and meant is not None:
            return f"{column} is {text!r}; rows like it mostly have {meant!r}"
        return f"{problem}: it is {text!r}" + (
            f", where {meant!r} is usual" if kind in _COMPARING and meant else ""
        )
    if kind in ("date", "future", "order", "interval"):
        return f"{problem}: it is {written(found['value'])}"
    value = float(found["value"])
    if kind == "negative":
        return f"{column} is negative ({exact(value)}); it almost never is"
    if kind in ("pair", "part", "repeated", "decimals") or found["expected"] is None:
        return f"{problem}: it is {exact(value)}"
    expected = float(found["expected"])
    if kind == "dependency":
        return f"{problem}: it is {exact(value)}, where {exact(expected)} is usual"
    return f"{column} is {exact(value)}; rows like it have about {beside(value, expected)}"


def _field(found: Mapping[str, Any], name: str) -> Any:
    return found[name] if name in found else None  # noqa: SIM401


def finding(found: Mapping[str, Any]) -> str:
    return f"{found['text']} ({rows_of(found)}{'' if found['flagged'] else ', not flagged'})"


def rows_of(found: Mapping[str, Any]) -> str:
    rows = count(found["rows"], "row")
    return f"about {rows}" if found.get("estimated") else rows


def breached(summary: Mapping[str, Any]) -> str:
    """What the rows breach, for a summary that has a breach."""
    found = [f"{name} ({count(rows, 'row')})" for name, rows in summary["breaches"].items() if rows]
    return f"Breached: {listed(found)}."


def example(row: Mapping[str, Any]) -> str:
    """Which row it is, and what is wrong with it."""
    compared = {each["column"]: each["value"] for each in row.get("cells", []) if not each["odd"]}
    keys = ", ".join(f"{name} {key(value)}" for name, value in (row["keys"] | compared).items())
    return ": ".join(filter(None, [keys, ". ".join(reasons(row.get("reasons") or []))]))


def reasons(found: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(map(reason, worth_saying(found)))


def worth_saying(found: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return [each for place, each in enumerate(found) if not place or each["share"] >= _SHARE_WORTH_SAYING]


def moved(column: Mapping[str, Any]) -> str:
    values = float(column["at_fit"]), float(column["now"])
    before, now = map(percent, values) if "share" in column["measure"] else map(ungrouped, pair(*values))
    return f"{column['column']}: its {column['measure']} went from {before} to {now}"


def clipped(text: str, length: int = 80) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    return text if len(text) <= length else f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def key(value: str | None) -> str:
    """A row's key, without the empty parts that Arrow spells out in a time."""
    if value is None:
        return "(missing)"
    day = re.fullmatch(r"([\d-]{10}) 00:00:00\.0+", value)
    return day[1] if day else re.sub(r"^([\d-]{10} [\d:]{8})\.0+(?!\d)", r"\1", value)


def cell(value: str | None) -> str:
    """In quotes where a blank, a stray space or a hidden character would not show."""
    is_plain = value is None or (value and value.isprintable() and value == " ".join(value.split()))
    return key(value) if is_plain else repr(value)


def group(values: Sequence[str | None]) -> str:
    return ", ".join("(missing)" if value is None else value or "(blank)" for value in values)
