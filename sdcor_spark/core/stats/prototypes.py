"""How sparse a table is around a row, judged from a few weighted points that stand for its ordinary rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import CACHED_VALUES, Floats, blocks, has_gaps, squared_norms
from sdcor_spark.core.stats.gaps import zeroed
from sdcor_spark.core.stats.quantiles import quantile

_POINTS, _ROUNDS, _MOST_ROWS = 8, 6, 3_000
# In units. One wild column must not outweigh a row that is odd in many.
_FURTHEST = 4.0
# A column that hardly varies among ordinary rows keeps this share of its spread among all.
_LEAST_UNIT = 0.3


@dataclass(frozen=True)
class Prototypes:
    centre: Floats
    unit: Floats
    points: Floats  # k-means centres, in those units
    weights: Floats
    blur: float  # a typical row's squared distance from its own point

    @classmethod
    def of(cls, rows: Floats, ordinary: Floats) -> Self:
        """Both are shuffled. They may have gaps."""
        centre, overall = _mean_and_spread(rows)
        unit = np.maximum(_mean_and_spread(ordinary)[1], _LEAST_UNIT * overall)
        unit[unit == 0] = 1.0
        own = zeroed(((ordinary[:_MOST_ROWS] - centre) / unit).clip(-_FURTHEST, _FURTHEST))
        points = own[:_POINTS]
        for _ in range(_ROUNDS):
            squared = squared_norms(points) - 2 * own @ points.T
            members = np.eye(len(points))[squared.argmin(axis=1)]
            members = members[:, members.any(axis=0)]
            points = members.T @ own / members.sum(axis=0)[:, None]
        blur = quantile(squared.min(axis=1) + squared_norms(own), 0.5)
        return cls(centre, unit, points, members.mean(axis=0), max(float(blur), 0.01))

    def log_sparseness(self, rows: Floats) -> Floats:
        """Minus the log of a density whose kernel falls as the fourth power of the distance."""
        found, width = np.empty(len(rows), np.float32), rows.shape[1]
        centre, inverse, products, weights = self._single
        for block in blocks(len(rows), min(width, len(weights)) + 2, CACHED_VALUES):
            terms = np.empty((width + 2, block.stop - block.start), np.float32)
            own = np.subtract(rows[block].T, centre, out=terms[:width], casting="same_kind")
            own *= inverse
            own.clip(-_FURTHEST, _FURTHEST, out=own)
            if has_gaps(own):
                own[:] = zeroed(own)
            terms[width], terms[width + 1] = squared_norms(own.T), 1.0
            kernels = products @ terms
            np.reciprocal(np.square(kernels, out=kernels), out=kernels)
            np.einsum("k,kn->n", weights, kernels, out=found[block])
        return -np.log(found)

    @cached_property
    def _single(self) -> list[Floats]:
        """One product gives each squared distance, blurred. Single precision is ample for an order."""
        squares = squared_norms(self.points) + self.blur
        products = np.column_stack([-2 * self.points, np.ones(len(squares)), squares])
        parts = self.centre[:, None], 1 / self.unit[:, None], products, self.weights
        return [each.astype(np.float32) for each in parts]


def _mean_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    given = np.maximum(len(rows) - np.isnan(rows).sum(axis=0), 1)
    mean = zeroed(rows).sum(axis=0) / given
    return mean, np.sqrt(squared_norms(zeroed(rows - mean).T) / given)
