"""Finds hashes among very many.

pandas waits for memory at each hash in turn. NumPy's `take` asks for many places at once.
"""

import numpy as np
import pandas as pd

from sdcor_spark.core.arrays import Ints

_SPARE_BITS = 1  # so that at most half the slots are filled


class HashIndex:
    """A hash's leading bits give its slot. The few that lose theirs to another are left to pandas."""

    def __init__(self, hashes: Ints) -> None:
        """`hashes` are distinct, and there is at least one."""
        bits = len(hashes).bit_length() + _SPARE_BITS
        self._hashes, self._shift = hashes, np.uint64(64 - bits)
        self._places = np.zeros(1 << bits, np.int32)
        self._places[self._slots(hashes)] = np.arange(len(hashes))
        crowded_out = np.flatnonzero(self._places.take(self._slots(hashes)) != np.arange(len(hashes)))
        self._others, self._other_places = pd.Index(hashes[crowded_out]), np.append(crowded_out, -1)

    def places(self, wanted: Ints) -> Ints:
        """-1 for one that is not there."""
        places = self._places.take(self._slots(wanted)).astype(np.intp)
        missed = np.flatnonzero(self._hashes.take(places) != wanted)
        places[missed] = self._other_places[self._others.get_indexer(wanted[missed])]
        return places

    def _slots(self, hashes: Ints) -> Ints:
        return (hashes >> self._shift).view(np.int64)
