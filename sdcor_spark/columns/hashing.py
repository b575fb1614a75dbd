"""Hashes of cells and rows that are the same in every process."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.core.arrays import Ints

# The hash of 0 is 0, which stands for null.
_NOT_ZERO = np.uint64(0x9E3779B97F4A7C15)


def hashed(values: pa.Array) -> Ints:
    """A 64-bit hash of each value, of any type, that is the same in every process. A null's is 0."""
    kind = values.type
    if values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    if pa.types.is_struct(kind):
        hashes = together([hashed(field) for field in values.flatten()], len(values))
    elif kind.num_fields:
        if pa.types.is_fixed_size_list(kind):
            values = values.cast(pa.list_(kind.value_type))
        ends = values.offsets.to_numpy()
        items = hashed(values.values[ends[0] : ends[-1]])
        places = np.arange(len(items)) - np.repeat(ends[:-1] - ends[0], np.diff(ends))
        sums = np.append(np.uint64(0), together([items, places.astype(np.uint64)], len(items)).cumsum())
        hashes = np.diff(sums[ends - ends[0]])
    elif pa.types.is_primitive(kind):
        numbers = values.cast(pa.int8()) if pa.types.is_boolean(kind) else values
        bits = numbers.view(f"uint{numbers.type.bit_width}").fill_null(0).to_numpy().astype(np.uint64)
        hashes = pd.util.hash_array(bits ^ _NOT_ZERO)
    else:
        coded = (values.cast(pa.string()) if pa.types.is_decimal(kind) else values).dictionary_encode()
        spellings = coded.dictionary.cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(spellings, categorize=False)[coded.indices.fill_null(0).to_numpy()]
    return hashes * values.is_valid().to_numpy(zero_copy_only=False)


def together(columns: list[Ints], rows: int) -> Ints:
    """One hash for each row, from those of its cells."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes + column + np.uint64(1))
    return hashes
