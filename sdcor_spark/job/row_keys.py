"""The values by which a reader can find one row again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.features import Features
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.row_names import is_harmless
from sdcor_spark.columns.values import texts, whole
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.row_hashes import together
from sdcor_spark.table.sampling import Sample

_TRIED_COLUMNS, _TRIED_ROWS = 64, 500
# How many other rows of the table a key may be expected to fit, and the most values that are added for that.
_FEW_OTHERS, _MOST_SPARE = 0.001, 3


@dataclass(frozen=True)
class RowKeys:
    """A row that shares its keys with a sampled one also gets the values that tell the two apart."""

    columns: Sequence[str]
    are_stated: bool  # by the user, so that rows which share them are a fault to show
    layout: Features
    sample: Sample
    _hashes: dict[str, Ints] = field(default_factory=dict)  # of the sample's columns

    def of(self, rows: pa.Table) -> list[list[str]]:
        """The columns that name each row."""
        columns = [name for name in self.columns if name in rows.column_names]
        if self._suffice:
            return [columns] * len(rows)
        return [columns + further for further in self._further(rows)]

    @cached_property
    def _suffice(self) -> bool:
        if self.are_stated or not set(self.columns) <= set(self.sample.rows.column_names):
            return True
        return len(pd.unique(self._sampled_keys)) == len(self._sampled_keys)

    @cached_property
    def _sampled_keys(self) -> Ints:
        return together(map(self._sampled, self.columns), len(self.sample.rows))

    def _sampled(self, name: str) -> Ints:
        if name not in self._hashes:
            self._hashes[name] = hashed(whole(self.sample.rows, name))
        return self._hashes[name]

    @cached_property
    def _candidates(self) -> list[str]:
        """The most varied first."""
        layout, first = self.layout, self.sample.rows[:_TRIED_ROWS]
        free_text = [name for name in layout.texts if name not in layout.absent][:_TRIED_COLUMNS]
        names = [
            *layout.needed[:_TRIED_COLUMNS],
            *(name for name in free_text if _are_codes(whole(first, name))),
        ]
        some = {name: whole(first, name) for name in names if name not in self.columns}
        usable = [
            name
            for name, values in some.items()
            if not values.type.num_fields and is_harmless(name, values, layout)
        ]
        return sorted(usable, key=lambda name: -len(some[name].unique()))

    def _further(self, rows: pa.Table) -> list[list[str]]:
        keys = together((hashed(whole(rows, name)) for name in self.columns), len(rows))
        hashes = cache(lambda name: hashed(whole(rows, name)))
        return [self._for_row(row, key, hashes) for row, key in enumerate(keys)]

    def _for_row(self, row: int, key: np.integer, hashes: Callable[[str], Ints]) -> list[str]:
        sampled, is_whole = len(self.sample.rows), len(self.sample.rows) >= self.sample.table_rows
        alike, chosen = np.flatnonzero(self._sampled_keys == key), []
        for name in self._candidates:
            # In a part of the table, the one row that is left may be another.
            if len(alike) <= int(is_whole):
                break
            if not (is_same := self._sampled(name)[alike] == hashes(name)[row]).all():
                alike = alike[is_same]
                chosen.append(name)
        # The rows that were not sampled are told apart by more values, which few rows have.
        others = 0.0 if is_whole else self.sample.table_rows / sampled
        for name in [name for name in self._candidates if name not in chosen][:_MOST_SPARE]:
            if others > _FEW_OTHERS:
                others *= (np.count_nonzero(self._sampled(name) == hashes(name)[row]) + 1) / sampled
                chosen.append(name)
        return chosen


def _are_codes(values: pa.Array) -> bool:
    """Other text may be a person's name."""
    return bool(pc.all(pc.match_substring_regex(texts(values), r"^\S*\d\S*$")).as_py())
