"""Hashes of cells that are the same in every process."""

import numpy as np
import pyarrow as pa

from sdcor_spark.core.arrays import CACHED_VALUES, Ints, blocks
from sdcor_spark.core.row_hashes import together

_WORD = 8
# The first words of all values are taken place by place, which is several times faster than value by value.
_LOOPED_BYTES = 64
# By how many of a word's bytes belong to its value.
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(_WORD + 1)], np.uint64)


def hashed(values: pa.Array) -> Ints:
    """A 64-bit hash of each value, of any type. A null's is 0."""
    kind = values.type
    if values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    if pa.types.is_dictionary(kind):
        hashes = hashed(values.dictionary)[values.indices.fill_null(0).to_numpy()]
    elif pa.types.is_struct(kind):
        hashes = together(map(hashed, values.flatten()), len(values))
    elif kind.num_fields:
        if pa.types.is_fixed_size_list(kind):
            values = values.cast(pa.list_(kind.value_type))
        ends = values.offsets.to_numpy()
        hashes = _of_sequences(hashed(values.values[ends[0] : ends[-1]]), np.diff(ends))
    elif pa.types.is_primitive(kind):
        numbers = values.cast(pa.int8()) if pa.types.is_boolean(kind) else values
        bits = numbers.view(f"uint{numbers.type.bit_width}").fill_null(0).to_numpy()
        hashes = together([bits], len(values))
    else:
        stored = (values.cast(pa.string()) if pa.types.is_decimal(kind) else values).cast(pa.large_binary())
        hashes = np.concatenate([_of_bytes(stored[block]) for block in blocks(len(values), 4, CACHED_VALUES)])
    return hashes * values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else hashes


def _of_bytes(values: pa.Array) -> Ints:
    """Eight bytes at a time, straight from Arrow's buffer."""
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    padded = np.zeros(ends[-1] - ends[0] + _WORD, np.uint8)
    padded[:-_WORD] = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    word_at = np.ndarray(len(padded) - _WORD + 1, np.uint64, padded, strides=1)

    starts, sizes = ends[:-1] - ends[0], np.diff(ends)
    sums, shortest = np.zeros(len(values), np.uint64), sizes.min()
    rows: Ints | slice = slice(None)
    for place in range(-(-min(sizes.max(), _LOOPED_BYTES) // _WORD)):
        if (skipped := _WORD * place) >= shortest:
            rows = np.flatnonzero(sizes > skipped)
        words = word_at[starts[rows] + skipped]
        if skipped + _WORD > shortest:
            words &= _MASKS.take(sizes[rows] - skipped, mode="clip")
        sums[rows] += together([words, np.uint64(place)], len(words))
    if len(rows := np.flatnonzero(sizes > _LOOPED_BYTES)):
        counts = (sizes[rows] - _LOOPED_BYTES + _WORD - 1) // _WORD
        further = _LOOPED_BYTES + _WORD * _places(counts)
        words = word_at[np.repeat(starts[rows], counts) + further]
        words &= _MASKS.take(np.repeat(sizes[rows], counts) - further, mode="clip")
        sums[rows] += _of_sequences(words, counts, _LOOPED_BYTES // _WORD)
    return together([sums, sizes.view(np.uint64)], len(values))


def _of_sequences(items: Ints, counts: Ints, first_place: int = 0) -> Ints:
    """One hash for each run of `counts` items, which depends on their order."""
    placed = together([items, (first_place + _places(counts)).astype(np.uint64)], len(items))
    sums = np.append(np.uint64(0), placed.cumsum())
    return np.diff(sums[np.append(0, counts.cumsum())])


def _places(counts: Ints) -> Ints:
    """Each item's place in its own run."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
