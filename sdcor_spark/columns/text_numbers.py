"""The one conversion from text to numbers, for the cells of CSV and JSON and any table's text columns."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.errors import InputError

MISSING_SPELLINGS = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "none"]
MISSING_SPELLINGS += ["nil", "\\n", "-", "--", "–", "—", ".", "?"]
GROUP_SIGNS = " \u00a0\u202f'’"
SPACE = r"[\t\p{Zs}]"
UNIT = r"[\p{Sc}%]"
# With no leading zero, which would mark a key.
_PLAIN_NUMBER = r"(?i)^-?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)$"


@dataclass(frozen=True)
class NumberStyle:
    """How a column writes its numbers. By default as programs do, such as -1234.5 or 1e5."""

    whole: bool = False
    # The decimal mark of numbers that are written for people, whose digits may be in groups.
    mark: str | None = None
    unit: str = ""  # a currency or percent sign


def as_numbers(texts: pa.Array, name: str, style: NumberStyle) -> pa.Array:
    """`texts` must be as `without_gaps` gives them."""
    if style.unit:
        texts = without_unit(texts)
    if style.mark:
        group = "," if style.mark == "." else "."
        texts = pc.replace_substring_regex(texts, f"^[+]|[{group}{GROUP_SIGNS}]", "")
        texts = pc.replace_substring(pc.replace_substring(texts, "−", "-"), style.mark, ".")
    if style.unit == "%":
        texts = pc.binary_join_element_wise(texts, "e-2", "")  # Dividing by 100 would round twice.
    try:
        return texts.cast(pa.int64() if style.whole else pa.float64())
    except pa.ArrowInvalid as error:
        value = str(error).partition(": ")[2].rpartition(" as a ")[0]
        raise InputError(
            f"Column {name!r} holds {value}, which is not a number. Correct it, or leave the column out."
        ) from None


def parsed(values: pa.Array, name: str) -> pa.Array:
    """A column that must hold numbers: text becomes doubles, and any other type stays as it is."""
    is_text = values.type in (pa.string(), pa.large_string())
    return as_numbers(without_gaps(values), name, NumberStyle()) if is_text else values


def spelt_numbers(values: pa.Array) -> pa.Array | None:
    """The text as doubles, if it has values and each of them is a plain number."""
    given = without_gaps(values)
    are_plain = pc.all(pc.match_substring_regex(given, _PLAIN_NUMBER)).as_py()
    return as_numbers(given, "", NumberStyle()) if are_plain else None


def without_gaps(values: pa.Array) -> pa.Array:
    """Text without its outer spaces, and null for each way to write that a value is missing."""
    values = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(MISSING_SPELLINGS)), None, values)


def without_unit(texts: pa.Array) -> pa.Array:
    """Accounts write ($5) for -5, and $ - for 0."""
    for pattern, replacement in ((rf"{SPACE}*{UNIT}{SPACE}*|\)", ""), ("^-$", "0"), (r"^\(", "-")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
