"""A period's rows as a count and a checksum, which tell later whether they changed, and by how much."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.dates import DateStyle, is_time
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.columns.values import floats
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.stats.sketches import Checksum
from sdcor_spark.core.sums import added

# The rows that a checksum finds apart are known this well, so only those beyond it are updates.
_CHECKSUM_ERROR = 0.8


@dataclass(frozen=True)
class Census:
    rows: int
    checksum: Checksum | None = None  # None if only the time column was read
    columns: frozenset[str] = frozenset()  # those that have values

    @classmethod
    def of(cls, names: Sequence[str], rows: pa.RecordBatch, start: object = None) -> "Census":
        """A column of nulls leaves the checksum as it is, so adding one to the table changes no period."""
        if not names:
            return cls(rows.num_rows)
        total, filled = np.zeros(rows.num_rows, np.uint64), set()
        for name in names:
            cells = _hashed(rows[name])
            if cells.any():
                salt = np.full(len(cells), zlib.crc32(name.encode()), np.uint64)
                total += together([cells, salt], len(cells)) * (cells != 0)
                filled.add(name)
        return cls(rows.num_rows, Checksum.of(together([total], len(total))), frozenset(filled))

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.rows + other.rows, added(self.checksum, other.checksum), self.columns | other.columns
        )


NO_ROWS = Census(0)
GAINED, LOST, UPDATED = "gained", "lost", "updated"


class Change(NamedTuple):
    """In rows. Those that were both added and deleted count as updated."""

    gained: int
    lost: int
    updated: int

    @classmethod
    def between(cls, before: Census, after: Census, columns: Collection[str]) -> "Change":
        """`columns` are the table's now. Checksums from before one was dropped or renamed tell nothing."""
        net, updated = after.rows - before.rows, 0
        if before.checksum and after.checksum and before.columns <= set(columns):
            apart = before.checksum.rows_apart(after.checksum)
            # Each row that is there twice counts fourfold.
            if apart > abs(net) * (1 + _CHECKSUM_ERROR):
                updated = min(before.rows, after.rows, int(np.ceil((apart - abs(net)) / 2)))
        return cls(max(net, 0), max(-net, 0), updated)


def _hashed(values: pa.Array) -> Ints:
    """The same from either reader, and after a type was widened. 0 for a null."""
    kind = values.type
    if kind_of(kind) is Kind.VECTOR and pa.types.is_list(kind):
        return hashed(values.cast(pa.list_(pa.float64()), safe=False))
    if pa.types.is_list(kind) and pa.types.is_string(kind.value_type):
        return hashed(values)
    if kind.num_fields:  # The readers may spell what is nested deeper in different ways.
        return np.zeros(len(values), np.uint64)
    if is_time(kind):
        return hashed(pa.array(DateStyle().read(values), from_pandas=True))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return hashed(pa.array(floats(values), from_pandas=True))
    return hashed(values)
