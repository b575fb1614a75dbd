"""For each key, how often it came with each combination of values: exact, mergeable and bounded.

Past `MOST_LINES` it keeps the keys whose hashes are lowest, each with all its rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sdcor_spark.core.arrays import Floats, Ints

MOST_LINES = 2_000_000
_ALL_KEYS = np.uint64(2**64 - 1)


class Lines(NamedTuple):
    identity: Ints  # a hash of the key and the values together
    key: Ints  # a hash
    values: Ints  # a row for each column
    rows: Floats

    def only(self, kept: np.ndarray) -> "Lines":
        return Lines(self.identity[kept], self.key[kept], self.values[:, kept], self.rows[kept])


@dataclass(frozen=True)
class Votes:
    """Parts wait to be merged until they outweigh the first, since merging costs as much as all of them."""

    parts: tuple[Lines, ...]
    highest_key: np.uint64 = _ALL_KEYS

    def __add__(self, other: "Votes") -> "Votes":
        both = Votes(self.parts + other.parts, min(self.highest_key, other.highest_key))
        first, *later = (len(each.key) for each in both.parts)
        return both.merged() if sum(later) > max(2 * first, MOST_LINES // 8) else both

    def weighted(self, weight: float) -> "Votes":
        return Votes(tuple(each._replace(rows=each.rows * weight) for each in self.parts), self.highest_key)

    def __reduce__(self) -> tuple:
        merged = self.merged()
        return Votes, (merged.parts, merged.highest_key)

    def merged(self) -> "Votes":
        """With one part, in which no line comes twice."""
        lines = Lines(*(np.concatenate(each, axis=-1) for each in zip(*self.parts, strict=True)))
        if self.highest_key < _ALL_KEYS:
            lines = lines.only(np.flatnonzero(lines.key <= self.highest_key))
        places, distinct = pd.factorize(lines.identity)
        some = np.empty(len(distinct), np.intp)
        some[places] = np.arange(len(places))
        lines = lines.only(some)._replace(
            rows=np.bincount(places, lines.rows, len(distinct)).astype(np.float32)
        )
        if len(distinct) <= MOST_LINES:
            return Votes((lines,), self.highest_key)
        highest = np.partition(lines.key, MOST_LINES)[MOST_LINES] - np.uint64(1)
        return Votes((lines.only(np.flatnonzero(lines.key <= highest)),), highest)
