"""Dates and times as seconds since 1970, whatever type holds them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.core.arrays import Floats

_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ISO_8601 = (
    r"^\s*(?P<day>\d{4}-\d\d-\d\d)(?:[T ](?P<h>\d\d):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))?"
    r"(?: ?(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?)?"
)


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def seconds(values: pa.Array) -> Floats:
    """NaN for null, and for text that does not start with an ISO 8601 date."""
    if values.null_count == len(values):
        return np.full(len(values), np.nan)
    if not is_time(values.type):
        coded = values.cast(pa.string()).dictionary_encode()
        return pa.array(_spelt_seconds(coded.dictionary)).take(coded.indices).to_numpy(zero_copy_only=False)
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    return values.view(pa.int64()).to_numpy(zero_copy_only=False) / _IN_A_SECOND[values.type.unit]


def _spelt_seconds(texts: pa.Array) -> Floats:
    """The same instant as a timestamp of that text, so that a model scores JSON as it scores a table."""
    parts = pc.extract_regex(texts, _ISO_8601)
    total = seconds(pc.strptime(pc.struct_field(parts, "day"), "%Y-%m-%d", "s", error_is_null=True))
    west = pc.equal(pc.struct_field(parts, "sign"), "-").fill_null(False).to_numpy(zero_copy_only=False)
    zone = np.where(west, 1, -1)
    for name, unit in {"h": 3600, "m": 60, "zone_h": 3600 * zone, "zone_m": 60 * zone, "s": 1}.items():
        digits = pc.utf8_lpad(pc.struct_field(parts, name), 1, "0")
        total = total + unit * digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return total
