"""Rows that were loaded twice: copies, in a table whose rows are otherwise too varied to be alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.values import Rows, is_text, whole
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.recurring import RECURRING_ROWS
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.stats.sketches import Distinct

_COMPARED_ROWS = 50_000
KEPT_HASHES = 2 * _COMPARED_ROWS
_TRIED_ROWS, _TRIED_COLUMNS, _FEWEST_VALUES = 2_000, 30, 100
# Rows that are alike by nature come in threes too. A second load makes only pairs.
_MOST_THREES = 0.05
_BEYOND_CHANCE = 1_000


@dataclass(frozen=True)
class Copies:
    """It compares a share of the rows, chosen by one column's value, so that each brings its copies."""

    columns: tuple[str, ...]
    chosen_by: str
    share: float
    chance: float  # that two rows would be alike, were the columns unrelated

    @classmethod
    def of(cls, sample: pa.Table, columns: Sequence[str], table_rows: int) -> Self | None:
        """None where no column has enough values to choose by."""
        some, alike = sample.take(np.arange(0, len(sample), max(1, len(sample) // _TRIED_ROWS))), {}
        for name in columns[:_TRIED_COLUMNS]:
            counts = np.bincount(pd.factorize(hashed(whole(some, name)))[0])
            alike[name] = float(1 + counts @ (counts - 1)) / max(1, len(some)) ** 2
        varied = [name for name, chance in alike.items() if len(some) and chance * _FEWEST_VALUES < 1]
        if not varied:
            return None
        chosen_by = min(varied, key=lambda name: (is_text(some[name].type), alike[name]))
        share = min(1.0, max(_COMPARED_ROWS / table_rows, 4 * alike[chosen_by]))
        return cls(tuple(columns), chosen_by, share, math.prod(alike.values()))

    def __call__(self, rows: Rows) -> Ints:
        """The hashes of the chosen rows."""
        if self.share < 1:
            lots = hashed(whole(rows, self.chosen_by))
            rows = rows.take(np.flatnonzero((lots > 0) & (lots < np.uint64(self.share * 2**64))))
        return self._hashes(rows)

    def are_among(self, seen: Distinct, table_rows: int) -> bool:
        """Whether more rows are alike than could be by nature."""
        pairs, threes = np.count_nonzero(seen.counts == 2), np.count_nonzero(seen.counts > 2)
        by_chance = self.chance * int(seen.counts.sum()) * table_rows / 2
        return bool(
            pairs >= max(RECURRING_ROWS, _BEYOND_CHANCE * by_chance) and threes <= _MOST_THREES * pairs
        )

    def rows_of(self, sample: pa.Table, seen: Distinct) -> Ints:
        """The sampled rows that are known to have a copy."""
        return np.flatnonzero(np.isin(self._hashes(sample), seen.hashes[seen.counts > 1]))

    def _hashes(self, rows: Rows) -> Ints:
        return together((hashed(whole(rows, name)) for name in self.columns), rows.num_rows)
