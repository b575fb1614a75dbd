"""How sparse a table is around a row, judged from a few weighted points that stand for its ordinary rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import CACHED_VALUES, Floats, Ints, blocks, has_gaps, squared_norms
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
        own = ((ordinary[:_MOST_ROWS] - centre) / unit).clip(-_FURTHEST, _FURTHEST)
        is_given, own = ~np.isnan(own), zeroed(own)
        nearest = _halved(own)
        for _ in range(_ROUNDS):
            members = (nearest == np.unique(nearest)[:, None]).astype(float)
            points = members @ own / (members @ is_given).clip(1)
            squared = points**2 @ is_given.T - 2 * points @ own.T
            nearest = squared.round(9).argmin(axis=0)
        for_each_value = (squared.min(axis=0) + squared_norms(own)) / is_given.sum(axis=1).clip(1)
        blur = own.shape[1] * quantile(for_each_value, 0.5)
        return cls(centre, unit, points, members.mean(axis=1), max(float(blur), 0.01))

    def log_sparseness(self, rows: Floats) -> Floats:
        """Minus the log of a density whose kernel falls as the fourth power of the distance."""
        density, width = np.empty(len(rows)), rows.shape[1]
        for block in blocks(len(rows), min(width, len(self.weights)) + 2, CACHED_VALUES):
            terms = np.empty((width + 2, block.stop - block.start))
            own = np.subtract(rows[block].T, self.centre[:, None], out=terms[:width])
            own *= 1 / self.unit[:, None]
            own.clip(-_FURTHEST, _FURTHEST, out=own)
            missing = np.isnan(own) if has_gaps(own) else None
            if missing is not None:
                own[:] = zeroed(own)
            terms[width], terms[width + 1] = squared_norms(own.T), 1.0
            squared = self._to_squared_distances @ terms
            if missing is not None:  # A gap adds what a typical value does.
                squared += (self.blur / width - self.points**2) @ missing
            density[block] = self.weights @ np.reciprocal(np.square(squared, out=squared), out=squared)
        return -np.log(density)

    @cached_property
    def _to_squared_distances(self) -> Floats:
        """From a row, its squared length and 1, in one product. They come blurred."""
        squares = squared_norms(self.points) + self.blur
        return np.column_stack([-2 * self.points, np.ones(len(squares)), squares])


def _halved(rows: Floats) -> Ints:
    """Each row's part, after the widest part is halved again and again. No seed or order changes them."""
    parts, scatters = np.zeros(len(rows), int), [1.0]
    for new in range(1, _POINTS):
        widest = int(np.argmax(np.round(scatters, 6)))
        own = np.flatnonzero(parts == widest)
        centred = rows[own] - rows[own].mean(axis=0)
        along = centred @ (squared_norms(centred) @ centred)
        for _ in range(_ROUNDS):  # power iteration, toward the longest axis
            along = centred @ (along @ centred) / max(np.abs(along).max(), 1e-9)
        parts[own[along > 1e-9 * np.abs(along).max()]] = new
        scatters.append(0.0)
        for part in widest, new:
            members = rows[parts == part]
            scatters[part] = len(members) * members.var(axis=0).sum() if len(members) else -1.0
    return parts


def _mean_and_spread(rows: Floats) -> tuple[Floats, Floats]:
    given = np.maximum(len(rows) - np.isnan(rows).sum(axis=0), 1)
    mean = zeroed(rows).sum(axis=0) / given
    return mean, np.sqrt(squared_norms(zeroed(rows - mean).T) / given)
