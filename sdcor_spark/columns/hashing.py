"""Hashes of cells that are the same in every process."""

import numpy as np
import pyarrow as pa

from sdcor_spark.core.arrays import CACHED_VALUES, Ints, blocks
from sdcor_spark.core.row_hashes import together

_WORD = 8
# Words are taken place by place, which is so many times faster than value by value. That pays at a place
# which at least one value in so many reaches.
_LOOPED_BYTES, _TIMES_FASTER = 64, 6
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
        _, offsets, data = stored.buffers()
        ends = np.frombuffer(offsets, np.int64)[stored.offset : stored.offset + len(stored) + 1]
        hashes = hashed_spans(np.frombuffer(data or b"", np.uint8), ends[:-1], np.diff(ends))
    return hashes * values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else hashes


def hashed_spans(codes: Ints, starts: Ints, sizes: Ints) -> Ints:
    """As `hashed` gives them, for texts that lie in order among some bytes."""
    hashes = np.empty(len(starts), np.uint64)
    for block in blocks(len(starts), 4, CACHED_VALUES):
        own, own_sizes = starts[block], sizes[block]
        hashes[block] = _of_bytes(codes[own[0] : own[-1] + own_sizes[-1]], own - own[0], own_sizes)
    return hashes


def _of_bytes(codes: Ints, starts: Ints, sizes: Ints) -> Ints:
    """Eight bytes at a time."""
    padded = np.concatenate([codes, np.zeros(_LOOPED_BYTES, np.uint8)])
    sums, shortest, looped = np.zeros(len(starts), np.uint64), sizes.min(), _WORD
    while looped < _LOOPED_BYTES and _TIMES_FASTER * np.count_nonzero(sizes > looped) > len(sizes):
        looped += _WORD
    for place, words in enumerate(_words(padded, starts, looped).T):
        if (skipped := _WORD * place) + _WORD > shortest:
            words = words & _MASKS.take(sizes - skipped, mode="clip")
        hashes = together([words, np.uint64(place)], len(words))
        sums += hashes if skipped < shortest else hashes * (sizes > skipped)
    if len(rows := np.flatnonzero(sizes > looped)):
        counts = (sizes[rows] - looped + _WORD - 1) // _WORD
        further = looped + _WORD * _places(counts)
        words = _words(padded, np.repeat(starts[rows], counts) + further, _WORD).ravel()
        words &= _MASKS.take(np.repeat(sizes[rows], counts) - further, mode="clip")
        sums[rows] += _of_sequences(words, counts, looped // _WORD)
    return together([sums, sizes.view(np.uint64)], len(starts))


def _words(codes: Ints, starts: Ints, size: int) -> Ints:
    """A row of `size` bytes from each start. To fetch them costs the same for one word as for several."""
    rows = np.ndarray(len(codes) - size + 1, f"V{size}", codes, strides=1)[starts]
    return rows.view(np.uint64).reshape(len(starts), -1)


def _of_sequences(items: Ints, counts: Ints, first_place: int = 0) -> Ints:
    """One hash for each run of `counts` items, which depends on their order."""
    placed = together([items, (first_place + _places(counts)).astype(np.uint64)], len(items))
    sums = np.append(np.uint64(0), placed.cumsum())
    return np.diff(sums[np.append(0, counts.cumsum())])


def _places(counts: Ints) -> Ints:
    """Each item's place in its own run."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
