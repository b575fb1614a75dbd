"""Which group each row of a batch is in. It runs on executors, and imports no pyspark."""

import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE, Rows, floats, texts, whole
from sdcor_spark.core.arrays import Ints
from sdcor_spark.errors import InputError

MAX_GROUPS = 10_000


def group_keys(rows: Rows, columns: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct keys, and each row's place among them. A key is text, so its columns' types may widen."""
    keys: list[tuple[str | None, ...]] = [()]
    place = np.zeros(rows.num_rows, np.int64)
    for name in columns:
        coded = whole(rows, name).dictionary_encode(null_encoding="encode")
        spelt = _spelt(coded.dictionary, name).to_pylist()
        own, pairs = coded.indices.to_numpy(), range(len(spelt))
        if len(keys) > 1:
            own, pairs = pd.factorize(place * len(spelt) + own)
        keys = [(*keys[pair // len(spelt)], spelt[pair % len(spelt)]) for pair in pairs]
        place = own.astype(np.int64, copy=False)
    # Null and NaN are two values with one key.
    distinct = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(distinct) < len(keys):
        place = np.array([distinct[key] for key in keys])[place]
    return list(map(_as_text, distinct)), place


def _spelt(keys: pa.Array, name: str) -> pa.Array:
    if pa.types.is_floating(keys.type):
        numbers = np.nan_to_num(floats(keys))
        if (np.abs(numbers) >= EXACT_IN_A_DOUBLE).any():
            raise InputError(f"Column {name!r} holds numbers too long to tell apart; cast it to text.")
        if (numbers % 1).any():
            raise InputError(f"Column {name!r} holds fractions, so it cannot be a group key.")
    return texts(keys)


def key_values(key: str) -> list[str | None]:
    return json.loads(key)


_as_text = lru_cache(MAX_GROUPS)(json.dumps)
