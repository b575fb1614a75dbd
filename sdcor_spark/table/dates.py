"""Dates and times as seconds since 1970, whatever type holds them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.core.arrays import Floats

_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def seconds(values: pa.Array) -> Floats:
    """NaN for null, and for text that does not start with an ISO 8601 date."""
    if values.null_count == len(values):
        return np.full(len(values), np.nan)
    if not is_time(values.type):
        coded = values.cast(pa.string()).dictionary_encode()
        text = pc.replace_substring(pc.utf8_trim_whitespace(coded.dictionary), "T", " ")
        parsed = [
            pc.strptime(pc.utf8_slice_codeunits(text, 0, length), format, "s", error_is_null=True)
            for length, format in ((19, "%Y-%m-%d %H:%M:%S"), (10, "%Y-%m-%d"))
        ]
        values = pc.coalesce(*parsed).take(coded.indices)
    elif pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    return values.view(pa.int64()).to_numpy(zero_copy_only=False) / _IN_A_SECOND[values.type.unit]
