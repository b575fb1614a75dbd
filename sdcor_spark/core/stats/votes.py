"""For each key, how often it came with each combination of values: exact, mergeable and bounded.

Past `MOST_LINES` it keeps the keys whose hashes are lowest, each with all its rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from sdcor_spark.core.arrays import CACHED_VALUES, Floats, Ints
from sdcor_spark.core.hash_index import HashIndex
from sdcor_spark.core.row_hashes import together

MOST_LINES = 2_000_000
_PROBED_ROWS = 16_384
_ALL_KEYS = np.uint64(2**64 - 1)
_PAST_FIRST_BYTE = np.uint64(56)


class Lines(NamedTuple):
    key: Ints  # a hash
    values: Ints  # a row for each column
    rows: Floats

    def only(self, kept: Ints) -> "Lines":
        return Lines._make(each.take(kept, axis=-1) for each in self)

    def in_order(self) -> "Lines":
        """By the first byte of the key."""
        return self.only(np.argsort((self.key >> _PAST_FIRST_BYTE).astype(np.uint8), kind="stable"))

    def shares(self, count: int) -> Iterator["Lines"]:
        """Of lines that are in order. A key is in the same share of any lines."""
        first_bytes = np.arange(count, dtype=np.uint64) * np.uint64(256) // np.uint64(count)
        starts = self.key.searchsorted(first_bytes << _PAST_FIRST_BYTE).tolist()
        for start, end in pairwise([*starts, len(self.key)]):
            yield Lines._make(each[..., start:end] for each in self)

    def distinct(self) -> "Lines":
        index = HashIndex(together([self.key, *self.values], len(self.key)))
        kept = np.flatnonzero(index.stands_for_all)
        rows = np.bincount(index.own_places, self.rows).take(kept).astype(self.rows.dtype)
        return self.only(kept)._replace(rows=rows)


@dataclass(frozen=True)
class Votes:
    """Parts wait to be merged until they outweigh the first, since merging costs as much as all of them."""

    parts: tuple[Lines, ...]  # each in order
    highest_key: np.uint64 = _ALL_KEYS
    is_merged: bool = False

    @classmethod
    def of(cls, keys: Ints, values: Ints) -> "Votes":
        """One for each row. Where keys are few, most rows repeat another, and are counted with it at once."""
        lines = Lines(keys, values, np.ones(len(keys), np.float32))
        if 2 * len(pd.unique(keys[:_PROBED_ROWS])) > _PROBED_ROWS:
            return cls((lines.in_order(),))
        places, distinct = pd.factorize(keys)
        speakers = np.empty(len(distinct), np.intp)
        speakers[places] = np.arange(len(keys))
        differing = np.flatnonzero((values != values[:, speakers].take(places, axis=1)).any(axis=0))
        agreeing = np.bincount(places) - np.bincount(places[differing], minlength=len(distinct))
        agreed = lines.only(speakers)._replace(rows=agreeing.astype(np.float32))
        return cls((agreed.in_order(), lines.only(differing).in_order()))

    def __add__(self, other: "Votes") -> "Votes":
        highest = min(self.highest_key, other.highest_key)
        both = Votes(self._up_to(highest) + other._up_to(highest), highest)
        first, *later = (len(each.key) for each in both.parts)
        return both.merged() if sum(later) > max(2 * first, MOST_LINES // 8) else both

    def _up_to(self, highest: np.uint64) -> tuple[Lines, ...]:
        if highest == self.highest_key:
            return self.parts
        return tuple(each.only(np.flatnonzero(each.key <= highest)) for each in self.parts)

    def weighted(self, weight: float) -> "Votes":
        return Votes(tuple(each._replace(rows=each.rows * weight) for each in self.parts), self.highest_key)

    def __reduce__(self) -> tuple:
        merged = self.merged()
        return Votes, (merged.parts, merged.highest_key, True)

    def merged(self) -> "Votes":
        """With one part, in which no line comes twice."""
        if self.is_merged:
            return self
        # One share of the keys at a time, so that the work stays in cache and asks for little fresh memory.
        count = min(1 + sum(len(each.key) for each in self.parts) // CACHED_VALUES, 256)
        shares = zip(*(each.shares(count) for each in self.parts), strict=True)
        lines = _joined(_joined(share).distinct().in_order() for share in shares)
        if len(lines.key) <= MOST_LINES:
            return Votes((lines,), self.highest_key, is_merged=True)
        highest = np.partition(lines.key, MOST_LINES)[MOST_LINES] - np.uint64(1)
        return Votes((lines.only(np.flatnonzero(lines.key <= highest)),), highest, is_merged=True)


def _joined(parts: Iterable[Lines]) -> Lines:
    return Lines._make(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
