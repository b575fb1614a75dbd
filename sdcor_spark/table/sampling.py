"""A table as the algorithm's `Source`: a bounded sample on the driver, and a pass over the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.features import Features
from sdcor_spark.core.arrays import Ints, Matrix
from sdcor_spark.core.source import Source, added
from sdcor_spark.settings import Settings
from sdcor_spark.table.fingerprint import Checksum, has_format_1_input
from sdcor_spark.table.levels import LevelCounts, count_levels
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
        self,
        table: Table,
        sample: Sample,
        layout: Features,
        group_by: Sequence[str],
        settings: Settings,
        known: Sequence[str] = (),
    ) -> None:
        """`known` holds the fingerprints that these rows will be looked for among."""
        self._table, self._sample, self._layout = table, sample, layout
        self._checksum = Checksum(
            0 if layout.sparse else layout.first_category,
            (*(each.column for each in layout.categorical), *group_by),
            has_format_1_input(known, sample.table_rows),
        )
        rows = layout.matrix(sample.rows)
        self._total = self._checksum.of(rows, sample.rows)
        self.level_counts: list[LevelCounts] = []  # of the whole table, if it is more than the sample
        self.source = Source(
            sample.table_rows, rows[settings.random().permutation(rows.shape[0])], self._reduce
        )

    @property
    def fingerprint(self) -> str:
        """The same for the same rows in any order and any files, once the pass over them has run."""
        return self._checksum.fingerprints(self.source.rows, self._total)[0]

    def is_among(self, fingerprints: Sequence[str]) -> bool:
        return not set(fingerprints).isdisjoint(self._checksum.fingerprints(self.source.rows, self._total))

    def _reduce(self, task: Callable[..., Any], combine: Callable[..., Any]) -> Iterator[Any]:
        if self._sample.is_whole:
            return
        layout, checksum = self._layout, self._checksum

        def checked_task(partition: int, batches: Iterator[pa.RecordBatch]) -> tuple[Any, list[Any]]:
            totals: list[Any] = []

            def matrices() -> Iterator[Matrix]:
                for batch in batches:
                    rows = layout.matrix(batch)
                    levels = count_levels(layout, rows, batch) if layout.categorical else []
                    totals[:] = added(totals, [checksum.of(rows, batch), *levels])
                    yield _without(rows, np.flatnonzero(batch[DRAWN].to_numpy(zero_copy_only=False)))

            return task(partition, matrices()), totals

        def combine_checked(first: Any, second: Any) -> tuple[Any, list[Any]]:
            return combine(first[0], second[0]), added(first[1], second[1])

        # From this pass alone: where the rows' order varies, it marks other rows than the sample took.
        self._total = checksum.zero()
        columns = list(dict.fromkeys([*layout.columns, *checksum.named]))
        for result, totals in self._table.reduce(columns, checked_task, combine_checked, self._sample.draw):
            self._total = self._total + totals[0]
            self.level_counts = added(self.level_counts, totals[1:])
            yield result


def _without(rows: Matrix, unwanted: Ints) -> Matrix:
    """The other rows, in any order. The last ones fill the holes, which spares a copy of them all."""
    count = rows.shape[0] - len(unwanted)
    if not isinstance(rows, np.ndarray):
        return rows[np.delete(np.arange(rows.shape[0]), unwanted)]
    rows[unwanted[unwanted < count]] = rows[np.setdiff1d(np.arange(count, len(rows)), unwanted)]
    return rows[:count]
