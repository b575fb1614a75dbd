"""One hash from several, the same in every process."""

from collections.abc import Iterable

import numpy as np

from sdcor_spark.core.arrays import Ints

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def together(columns: Iterable[Ints | np.uint64], rows: int) -> Ints:
    """One hash for each row, from the hashes or the bits of its cells."""
    hashes = np.full(rows, _ODD)
    for column in columns:
        hashes += column
        _scramble(hashes)
    return _scramble(hashes)


def _scramble(hashes: Ints) -> Ints:
    hashes ^= hashes >> _HALF
    hashes *= _ODD
    return hashes
