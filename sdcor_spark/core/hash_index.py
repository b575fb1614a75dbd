"""Finds hashes among very many.

pandas waits for memory at each hash in turn. NumPy's `take` asks for many places at once.
"""

import numpy as np
import pandas as pd

from sdcor_spark.core.arrays import Bools, Ints

_SPARE_BITS = 1  # so that at most half the slots are filled


class HashIndex:
    """A hash's leading bits give its slot. Up to a fifth lose it to another, and pandas finds those."""

    def __init__(self, hashes: Ints) -> None:
        """Of equal hashes, one stands for all. `own_places` gives that one for each of `hashes`."""
        bits = len(hashes).bit_length() + _SPARE_BITS
        self._hashes, self._shift = hashes, np.uint64(64 - bits)
        self._places = np.zeros(1 << bits, np.int32)
        self._places[self._slots(hashes)] = np.arange(len(hashes), dtype=np.int32)
        self.own_places, crowded_out = self._in_slots(hashes)
        numbers, others = pd.factorize(hashes[crowded_out])
        self._others, self._other_places = pd.Index(others), np.full(len(others) + 1, -1)
        self._other_places[numbers] = crowded_out
        self.own_places[crowded_out] = self._other_places[numbers]

    def places(self, wanted: Ints) -> Ints:
        """-1 for one that is not there. The index must not be empty."""
        places, missed = self._in_slots(wanted)
        places[missed] = self._other_places[self._others.get_indexer(wanted[missed])]
        return places

    def missing(self, wanted: Ints) -> Ints:
        """The places, among `wanted`, of those that are not there."""
        return np.flatnonzero(self.places(wanted) < 0) if len(self._hashes) else np.arange(len(wanted))

    @property
    def stands_for_all(self) -> Bools:
        """True for one copy of each hash."""
        return self.own_places == np.arange(len(self._hashes))

    def _slots(self, hashes: Ints) -> Ints:
        return (hashes >> self._shift).view(np.int64)

    def _in_slots(self, hashes: Ints) -> tuple[Ints, Ints]:
        """The place in each hash's slot, and the hashes whose slot holds a different one."""
        places = self._places.take(self._slots(hashes)).astype(np.intp)
        return places, np.flatnonzero(self._hashes.take(places) != hashes)
