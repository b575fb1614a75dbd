"""Partition columns, which the folders above a file spell as `name=value`."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.refusals import NeedsSpark

_NULL = "__HIVE_DEFAULT_PARTITION__"
_DAY = r"\d{4}-\d\d-\d\d"
# Each type with the spellings that lose nothing in it. A month, a day or an hour may be padded to two digits.
_SPELLINGS = (
    (T.IntegerType(), r"0?\d|-?[1-9]\d{0,8}"),
    (T.LongType(), r"0|-?[1-9]\d{0,18}"),
    (T.DoubleType(), r"-?(0|[1-9]\d{0,8})(\.\d{1,6})?"),
    (T.DateType(), _DAY),
    # In a time zone, the hour that a change of clocks skips would be one with the next.
    (T.TimestampNTZType(), rf"{_DAY} \d\d:\d\d:\d\d(\.\d)?"),
)


def key_texts(folder: str) -> dict[str, str | None]:
    """The keys that a path of folders holds, as they are written there."""
    pairs = (name.partition("=") for name in folder.split("/") if "=" in name)
    # Spark takes each escape for one character, not for a byte of UTF-8.
    return {
        unquote(name, "latin-1"): None if text == _NULL else unquote(text, "latin-1")
        for name, _, text in pairs
    }


def key_type(texts: Collection[str]) -> T.DataType:
    """The type for a key with these different values. It is text wherever two would become one."""
    for kind, spelling in _SPELLINGS:
        if texts and all(re.fullmatch(spelling, text, re.ASCII) for text in texts):
            try:
                values = pa.array(list(texts)).cast(arrow_schema(T.StructType().add("key", kind)).types[0])
            except pa.ArrowInvalid:
                break
            if len(set(values.to_pylist())) == len(texts):
                return kind
    return T.StringType()


def key_values(folder: str, keys: pa.Schema) -> dict[str, pa.Scalar]:
    texts = {name.lower(): text for name, text in key_texts(folder).items()}
    return {key.name: _parsed(texts.get(key.name.lower()), key.name, key.type) for key in keys}


@lru_cache(4096)
def _parsed(text: str | None, name: str, kind: pa.DataType) -> pa.Scalar:
    try:
        # This also refuses a time that Spark would place in the session's zone.
        return pa.array([text], pa.string()).cast(kind)[0]
    except pa.ArrowException:
        raise NeedsSpark(f"Only Spark reads the folder names of partition column {name!r}.") from None
