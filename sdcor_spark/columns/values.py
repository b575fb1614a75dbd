"""One Arrow column's values as doubles, as text or as lengths."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import clipped_text
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.errors import InputError

Rows: TypeAlias = pa.RecordBatch | pa.Table

EXACT_IN_A_DOUBLE = 2**53
_SPELLINGS = {r"^(-?\d+)\.0$": r"\1", "^(true|yes|y)$": "1", "^(false|no|n)$": "0"}


def whole(rows: Rows, name: str) -> pa.Array:
    values = rows.column(name)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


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


def texts(values: pa.Array, name: str) -> pa.Array:
    """A category or a key as strings, with a whole number spelt the same whatever its type."""
    if pa.types.is_floating(values.type):
        if (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_IN_A_DOUBLE:
            raise InputError(f"Column {name!r} holds numbers too long to tell apart; cast it to text.")
        try:
            values = pc.if_else(pc.is_nan(values), None, values).cast(pa.int64())
        except pa.ArrowInvalid:
            raise InputError(
                f"Column {name!r} holds fractions, so it cannot be a category or a group key."
            ) from None
    return clipped_text(values.cast(pa.string()))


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
