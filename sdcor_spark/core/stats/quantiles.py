"""A quantile as NumPy defines it. `np.quantile` spends 50 µs on its options, which a group's fit adds up."""

import numpy as np

from sdcor_spark.core.arrays import Floats


def quantile(values: Floats, share: float) -> np.floating:
    """Of one or more finite values."""
    rank = share * (len(values) - 1)
    below = int(rank)
    parted = np.partition(values, below)
    low = parted[below]
    return low + (rank - below) * (parted[below + 1 :].min() - low) if rank > below else low
