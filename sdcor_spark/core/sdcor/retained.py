"""The retained set: rows that no minicluster has taken, as a bounded uniform sample with their true count."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats

MAX_RETAINED_ROWS = 2_000


@dataclass(frozen=True)
class RetainedSet:
    """It keeps the rows whose random keys are smallest, so sets merge to the same sample in any order."""

    rows: Floats
    keys: Floats
    count: float
    cutoff: float = 1.0  # every undecided row with a key under this is in `rows`

    @classmethod
    def empty(cls, width: int) -> "RetainedSet":
        return cls(np.empty((0, width)), np.empty(0), 0.0)

    @classmethod
    def of(cls, rows: Floats, random: np.random.Generator) -> "RetainedSet":
        return cls(rows, random.random(len(rows)), float(len(rows)))

    def __add__(self, other: "RetainedSet") -> "RetainedSet":
        keys, cutoff = np.concatenate([self.keys, other.keys]), min(self.cutoff, other.cutoff)
        if len(keys) > MAX_RETAINED_ROWS:
            cutoff = min(cutoff, float(np.partition(keys, MAX_RETAINED_ROWS)[MAX_RETAINED_ROWS]))
        rows = np.concatenate([self.rows[self.keys < cutoff], other.rows[other.keys < cutoff]])
        return RetainedSet(rows, keys[keys < cutoff], self.count + other.count, cutoff)

    @property
    def weight(self) -> float:
        """How many undecided rows each kept row stands for."""
        return self.count / max(1, len(self.rows))

    def without(self, taken: Bools) -> "RetainedSet":
        count = self.count - self.weight * int(taken.sum())
        return RetainedSet(self.rows[~taken], self.keys[~taken], count, self.cutoff)
