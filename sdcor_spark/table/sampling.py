"""A Spark table as the algorithm's `Source`: a bounded sample on the driver, and a pass over the rest."""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sdcor_spark.core.arrays import Ints, Matrix
from sdcor_spark.core.source import Source
from sdcor_spark.settings import Settings
from sdcor_spark.table.features import Features, Rows, texts, whole
from sdcor_spark.table.protocol import DRAWN, Draw, Table


@dataclass(frozen=True)
class Sample:
    table_rows: int
    draw: Draw
    rows: pa.Table  # in the table's order

    @classmethod
    def of(cls, table: Table, columns: Sequence[str], table_rows: int, size: int, seed: int) -> "Sample":
        draw = Draw(min(1.0, size / max(1, table_rows)), seed)
        return cls(table_rows, draw, table.sample(columns, draw))

    @property
    def is_whole(self) -> bool:
        return self.draw.fraction >= 1


class TableSource:
    """It also fingerprints the rows as they pass, which costs no scan of its own."""

    def __init__(
        self, table: Table, sample: Sample, layout: Features, group_by: Sequence[str], settings: Settings
    ) -> None:
        self._table, self._sample, self._layout = table, sample, layout
        rows = layout.matrix(sample.rows)
        self._named = [*(each.column for each in layout.categorical), *group_by]
        self._checksum = _checksum(layout, rows, self._named, sample.rows)
        self.source = Source(
            sample.table_rows, rows[settings.random().permutation(rows.shape[0])], self._reduce
        )

    @property
    def fingerprint(self) -> str:
        """The same for the same rows in any order and any files, once the pass over them has run."""
        return f"{self.source.rows}-{hashlib.sha256(self._checksum.tobytes()).hexdigest()[:24]}"

    def _reduce(self, task: Callable[..., Any], combine: Callable[..., Any]) -> Iterator[Any]:
        if self._sample.is_whole:
            return
        layout, named = self._layout, self._named

        def checked_task(partition: int, batches: Iterator[pa.RecordBatch]) -> tuple[Any, Ints]:
            checksum = np.zeros(0 if layout.sparse else layout.numeric_width + len(named), np.uint64)

            def matrices() -> Iterator[Matrix]:
                for batch in batches:
                    rows = layout.matrix(batch)
                    checksum[:] += _checksum(layout, rows, named, batch)
                    yield _without(rows, np.flatnonzero(batch[DRAWN].to_numpy(zero_copy_only=False)))

            return task(partition, matrices()), checksum

        def combine_checked(first: tuple[Any, Ints], second: tuple[Any, Ints]) -> tuple[Any, Ints]:
            return combine(first[0], second[0]), first[1] + second[1]

        # From this pass alone: where the rows' order varies, it marks other rows than the sample took.
        self._checksum = np.zeros_like(self._checksum)
        for result, checksum in self._table.reduce(
            list(dict.fromkeys([*layout.columns, *named])), checked_task, combine_checked, self._sample.draw
        ):
            self._checksum = self._checksum + checksum
            yield result


def _without(rows: Matrix, unwanted: Ints) -> Matrix:
    """The other rows, in any order. The last ones fill the holes, which spares a copy of them all."""
    count = rows.shape[0] - len(unwanted)
    if not isinstance(rows, np.ndarray):
        return rows[np.delete(np.arange(rows.shape[0]), unwanted)]
    rows[unwanted[unwanted < count]] = rows[np.setdiff1d(np.arange(count, len(rows)), unwanted)]
    return rows[:count]


def _checksum(layout: Features, rows: Matrix, named: Sequence[str], batch: Rows) -> Ints:
    """For each column, the sum of its values' bits or hashes: unlike a float sum, it ignores their order."""
    if layout.sparse:
        return np.zeros(0, np.uint64)
    bits = np.ascontiguousarray(rows.T[: layout.numeric_width]).view(np.uint32).sum(axis=1, dtype=np.uint64)
    counted = (texts(whole(batch, name), name).value_counts().to_pylist() for name in named)
    hashes = [
        sum(zlib.crc32(repr(each["values"]).encode()) * each["counts"] for each in found) for found in counted
    ]
    return np.append(bits, np.array(hashes, np.uint64))
