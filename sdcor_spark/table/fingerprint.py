"""Know a table's rows again, in any order and any files, so that a retried update is not learnt twice."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.row_hashes import together
from sdcor_spark.model.passes import Batch


@dataclass(frozen=True)
class Fingerprint:
    """The sum of the rows' hashes. Unlike a sum of floats, it does not depend on their order."""

    rows: int
    total: int

    @classmethod
    def of(cls, batch: Batch) -> "Fingerprint":
        cells = batch.cells
        if cells.layout.sparse:
            return cls(len(cells), 0)
        layout = cells.layout
        numbers = np.ascontiguousarray(cells.matrix.T[: layout.first_category]).view(np.uint64)
        texts = (cells.text(column) for column in labelling_columns(cells))
        # Other text is dear to hash, and is needed only where no number tells the rows apart.
        others = [] if len(numbers) else [each for each in cells.text_columns if each >= layout.first_text]
        hashes = together(
            [*numbers, *(each.hashes for each in texts if each), *map(cells.hashes, others)], len(cells)
        )
        return cls(len(cells), int(hashes.sum(dtype=np.uint64)))

    def __add__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(self.rows + other.rows, (self.total + other.total) % 2**64)

    def __str__(self) -> str:
        return f"{self.rows}/{self.total:016x}"


def labelling_columns(cells: Cells) -> list[int]:
    """The categories and the group keys."""
    layout = cells.layout
    return [
        *range(layout.first_category, layout.first_text),
        *(each for each in cells.arrow if each >= cells.width),
    ]
