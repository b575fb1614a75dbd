"""Numbers that are stored as text."""

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.errors import InputError

MISSING_SPELLINGS = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "none"]
MISSING_SPELLINGS += ["nil", "\\n", "-", "--", "–", "—", ".", "?"]
# With no leading zero, which would mark a key.
_PLAIN_NUMBER = r"(?i)^-?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)$"


def without_gaps(values: pa.Array) -> pa.Array:
    """Text without its outer spaces, and null for each way to write that a number is missing."""
    values = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(values), pa.array(MISSING_SPELLINGS)), None, values)


def spelt_numbers(values: pa.Array) -> pa.Array | None:
    """The text as doubles, if it has values and each of them is a plain number."""
    given = without_gaps(values)
    return (
        given.cast(pa.float64()) if pc.all(pc.match_substring_regex(given, _PLAIN_NUMBER)).as_py() else None
    )


def parsed(values: pa.Array, name: str) -> pa.Array:
    """A column that must hold numbers: text becomes doubles, and any other type stays as it is."""
    if values.type not in (pa.string(), pa.large_string()):
        return values
    try:
        return without_gaps(values).cast(pa.float64())
    except pa.ArrowInvalid as error:
        value = str(error).partition(": ")[2].rpartition(" as a ")[0]
        raise InputError(
            f"Column {name!r} holds {value}, which is not a number. Correct it, or leave the column out."
        ) from None
