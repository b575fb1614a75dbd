"""How rare a row's categories are in its cluster, as an addition to its squared score.

It serves the models that have no checks: the other methods, and SDCOR on columns in their own units.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.detector import Blame

# Rarity is the share of the cluster's rows whose category is no more common than this one, so a column
# of many equally small categories has no rare ones. Above COMMON it costs nothing; at RARE it alone
# carries a typical row to the threshold.
COMMON = 0.05
RARE = 0.002
# What a category that was never seen counts for, in rows.
_UNSEEN_ROWS = 0.1


@dataclass(frozen=True)
class CategoryRarity:
    # For each column, rows by cluster and code. The last line is for rows in no cluster.
    counts: tuple[Floats, ...]
    headroom: float  # from a typical row's squared score up to the squared threshold

    @classmethod
    def of(cls, codes: Floats, cluster: Ints, clusters: int, headroom: float) -> "CategoryRarity":
        counts = tuple(np.zeros((clusters + 1, int(known) + 1)) for known in np.nan_to_num(codes).max(axis=0))
        for table, column in zip(counts, codes.T, strict=True):
            present = ~np.isnan(column)
            np.add.at(table, (cluster[present], column[present].astype(int)), 1)
        return cls(counts, headroom)

    @cached_property
    def _penalties(self) -> tuple[Floats, ...]:
        rarities = (np.stack([_rarity(line) for line in table]) for table in self.counts)
        return tuple(
            self.headroom * (np.log(COMMON / np.minimum(rarity, COMMON)) / np.log(COMMON / RARE)) ** 2
            for rarity in rarities
        )

    def blame(self, codes: Floats, cluster: Ints) -> Blame:
        """Each cell's penalty, and the cluster's commonest code."""
        strength, expected = np.zeros(codes.shape, order="F"), np.empty(codes.shape, order="F")
        for number, (table, column) in enumerate(zip(self.counts, codes.T, strict=True)):
            present = ~np.isnan(column)
            # An update may bring codes that are newer than these counts.
            code = np.where(column[present] < table.shape[1], column[present], 0).astype(int)
            strength[present, number] = self._penalties[number][cluster[present], code]
            expected[:, number] = table.argmax(axis=1)[cluster]
        return Blame(strength, expected)


def _rarity(counts: Floats) -> Floats:
    ordered = np.sort(counts)
    # Where categories keep turning up once, another new one is no surprise (Good and Turing).
    no_commoner = np.cumsum(ordered)[np.searchsorted(ordered, np.maximum(counts, 1), side="right") - 1]
    return np.maximum(no_commoner, _UNSEEN_ROWS) / max(counts.sum(), _UNSEEN_ROWS)
