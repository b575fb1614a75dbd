"""The reducers of a fit and of an update."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Bools, Ints, blocks, take_rows
from sdcor_spark.core.detector import Digester, Fold
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.core.sums import States, added
from sdcor_spark.model.model import learnable
from sdcor_spark.model.passes import Batch, Dataset

_SAMPLES, _LEAST_SHARE = 4, 0.02


@dataclass(frozen=True)
class Digesting:
    """A method's digest of the rows outside the sample, so that it meets no row twice."""

    digester: Digester
    scaling: Scaling | None
    share: float = 1.0  # of those rows that are drawn, to stand for all

    @classmethod
    def of(cls, fold: Fold, scaling: Scaling | None, data: Dataset) -> "Digesting":
        """More rows than these would hardly move a mean or a covariance."""
        share = max(_SAMPLES * len(data.sample) / data.rows, _LEAST_SHARE)
        return cls(fold.digester, scaling, min(share, 1.0) if fold.takes_a_share else 1.0)

    def __call__(self, batch: Batch) -> Any:
        matrix, rest, total = batch.cells.matrix, unsampled(batch.sampled), None
        count = math.ceil(self.share * len(rest))
        drawn = rest if count == len(rest) else np.sort(batch.random.choice(rest, count, replace=False))
        for block in blocks(len(drawn), matrix.shape[1]):
            rows = learnable(self.scaling, take_rows(matrix, drawn[block]))
            total = added(total, self.digester(rows, batch.random))
        return total if drawn is rest or total is None else total.standing_for(len(rest) / count)


@dataclass(frozen=True)
class Counting:
    """The rows' profile, and then each check's own counts."""

    checks: Checks

    def __call__(self, batch: Batch) -> States:
        cells = batch.cells.by_column()
        return States((cells.profile(), *self.checks.count(cells, every_row=True)))

    def of_sample(self, sample: Cells) -> States:
        """What the other checks count, to be added to the pass's total."""
        return States((None, *self.checks.count(sample.by_column(), every_row=False)))


def counted(checks: Checks, cells: Cells) -> States:
    cells = cells.by_column()
    return States((cells.profile(), *checks.count(cells)))


def unsampled(sampled: Bools) -> Ints:
    """The last rows fill the places of the sampled ones."""
    rows, count = np.arange(len(sampled)), len(sampled) - np.count_nonzero(sampled)
    rows[:count][sampled[:count]] = rows[count:][~sampled[count:]]
    return rows[:count]
