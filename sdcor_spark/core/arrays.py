"""Array names and block sizes that the whole algorithm shares."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# One row per table row, with NaN for a gap. A SciPy CSR matrix only for a detector that takes sparse rows.
Matrix: TypeAlias = Any

# Few enough for a block's temporaries to stay in cache, enough to hide the cost of each NumPy call.
BLOCK_VALUES = 2**19
# For a few cheap steps in a row, which then stay in the fastest cache.
CACHED_VALUES = 2**16


def blocks(rows: int, width: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Consecutive slices of `rows` rows that each hold about `values` values."""
    step = max(1, values // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def take_rows(rows: Floats, index: Ints) -> Floats:
    """`rows[index]`, column by column in memory: NumPy vectorises only along the long, contiguous axis."""
    if rows.flags.f_contiguous:
        return rows.T.take(index, axis=1, mode="clip").T
    return np.asfortranarray(rows[index])


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def has_gaps(rows: Floats) -> bool:
    return bool(np.isnan(rows.min(initial=0.0)))
