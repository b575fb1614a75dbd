"""One Arrow column's values as doubles, as text or as lengths."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import clipped_text, decoded
from sdcor_spark.core.arrays import Floats, Ints

Rows: TypeAlias = pa.RecordBatch | pa.Table

EXACT_IN_A_DOUBLE = 2**53
_DIGITS_OF_A_DOUBLE = 15
_SPELLINGS = {r"^(-?\d+)\.0$": r"\1", "^(true|yes|y)$": "1", "^(false|no|n)$": "0"}


def whole(rows: Rows, column: str | int) -> pa.Array:
    return decoded(as_read(rows, column))


def as_read(rows: Rows, column: str | int) -> pa.Array:
    """Text may still be the dictionary that its file has."""
    values = rows.column(column)
    if not isinstance(values, pa.ChunkedArray):
        return values
    # Arrow would copy even a single chunk.
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def floats(values: pa.Array) -> Floats:
    """Any Arrow number or boolean as doubles, with NaN for null. All nulls may be of any type."""
    if values.null_count == len(values):
        return np.full(len(values), np.nan)
    if pa.types.is_decimal(values.type):
        # Arrow's direct cast can be a bit off the nearest double, which is what Spark gives.
        values = values.cast(pa.string())
    if values.type != pa.float64():
        values = values.cast(pa.float64(), safe=False)
    return values.to_numpy(zero_copy_only=False)


def texts(values: pa.Array) -> pa.Array:
    """Any single values as valid text of bounded length. A whole number is spelt alike in every type."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        is_whole = pc.and_(
            pc.equal(pc.floor(values), values), pc.less(pc.abs(values), float(EXACT_IN_A_DOUBLE))
        )
        as_integers = pc.if_else(is_whole, values, 0).cast(pa.int64()).cast(pa.string())
        return pc.if_else(is_whole, as_integers, values.cast(pa.string()))
    return clipped_text(values.cast(pa.string()))


def number_text(value: float) -> str:
    """One double as its column held it: a float's 0.1 has become 0.10000000149011612 on the way."""
    shortest = repr(float(value) + 0.0).removesuffix(".0")
    with np.errstate(over="ignore"):
        single = np.float32(value)
    was_single = float(single) == value and len(shortest) > _DIGITS_OF_A_DOUBLE and value % 1 != 0
    return str(single) if was_single else shortest


def is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def folded(values: pa.Array) -> pa.Array:
    """One spelling for "Paid" and "PAID ", for "200" and "200.0", for "yes" and "true". A blank is a gap."""
    values = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(clipped_text(values), "NFKD")))
    for pattern, spelling in _SPELLINGS.items():
        values = pc.replace_substring_regex(values, pattern, spelling)
    return pc.if_else(pc.equal(values, ""), None, values)


def lengths(values: pa.Array) -> Ints:
    """How many values each array or ML vector has; 0 where it is null."""
    if not pa.types.is_struct(values.type):
        return pc.list_value_length(values).fill_null(0).to_numpy()
    stored = pc.list_value_length(pc.struct_field(values, "values"))
    return pc.coalesce(pc.struct_field(values, "size").cast(stored.type), stored).fill_null(0).to_numpy()


def decimal_as(kind: pa.DataType) -> pa.DataType:
    """The type in which a `Table` gives a decimal. A long whole one may be a key, and keeps every digit."""
    if kind.scale or kind.precision <= 15:
        return pa.float64()
    return pa.int64() if kind.precision <= 18 else pa.string()


def plain_decimals(values: pa.Array) -> pa.Array:
    if (kind := decimal_as(values.type)) != pa.float64():
        return values.cast(kind)
    # Arrow's cast can miss the nearest double by one step, which rounding takes back.
    scale = 10.0**values.type.scale
    return pc.divide(pc.round(pc.multiply(values.cast(kind), scale)), scale)
