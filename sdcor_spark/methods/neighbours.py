"""Nearest points by Euclidean distance, in bounded memory, with the same answer alone as in a batch.

A row with gaps is measured on the columns that it has, so a gap can only bring it nearer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from sdcor_spark.core.arrays import Floats, Ints, blocks, has_gaps, squared_norms
from sdcor_spark.core.stats.gaps import zeroed

# In more columns than this, a tree visits so many points that a matrix product is faster.
_TREE_COLUMNS = 4
_CACHED_VALUES = 2**18
_MAX_FOLDS = 32
_NEVER = 1e300
# Each point is moved back by its own tiny amount, so that rounding never settles a tie.
_TIE_STEP = 1e-14
# A matrix product cannot tell apart squared distances under this share of a row's squared norm.
_RESOLUTION = 1e-7


@dataclass(frozen=True)
class Found:
    """A line for each row, nearest first."""

    distance: Floats
    index: Ints

    def without_self(self) -> "Found":
        """One neighbour fewer: the row's own copy if it is among the points, or else the farthest."""
        itself = self.distance[:, :1] == 0
        return Found(*(np.where(itself, each[:, 1:], each[:, :-1]) for each in (self.distance, self.index)))


class Neighbours:
    def __init__(self, points: Floats) -> None:
        self.points = np.ascontiguousarray(points)

    def others(self, rows: Floats, k: int) -> Found:
        """The k nearest, where a row that is one of the points does not count itself."""
        return self.nearest(rows, k + 1).without_self()

    def nearest(self, rows: Floats, k: int) -> Found:
        k = min(k, len(self.points))
        found = Found(np.empty((len(rows), k)), np.empty((len(rows), k), np.intp))
        for places, part in _by_wholeness(rows):
            direct = part.shape[1] <= _TREE_COLUMNS and not has_gaps(part)
            some = self._directly(part, k) if direct else self._by_product(part, k)
            found.distance[places], found.index[places] = some.distance, some.index
        return found

    def squared_distances(self, rows: Floats, scale: float) -> Iterator[tuple[Ints, Floats]]:
        """Row numbers, and those rows' squared distances to every point, to a small share of `scale`²."""
        for places, part in _by_wholeness(rows):
            norms = squared_norms(zeroed(part))
            for block, squared in self._products(part):
                squared = squared[:, : len(self.points)]
                squared += norms[block, None]
                blurred = _RESOLUTION * norms[block] > scale**2
                squared[blurred] = self._squared_to_all(part[block][blurred])
                yield places[block], squared

    def squared_to(self, rows: Floats, index: Ints) -> Floats:
        """Exact squared distances from each row to its own line of points."""
        squared = np.empty(index.shape)
        for block in blocks(len(rows), index.shape[1] * rows.shape[1], _CACHED_VALUES // 4):
            steps = self.points.take(index[block], axis=0)
            steps -= rows[block, None]
            if has_gaps(rows[block]):
                steps = zeroed(steps)
            squared[block] = np.einsum("nkp,nkp->nk", steps, steps)
        return squared

    def _squared_to_all(self, rows: Floats) -> Floats:
        count = len(self.points)
        return self.squared_to(rows, np.broadcast_to(np.arange(count), (len(rows), count)))

    def _directly(self, rows: Floats, k: int) -> Found:
        if not has_gaps(rows):
            return Found(*(each.reshape(-1, k) for each in self._tree.query(rows, k)))
        parts = blocks(len(rows), len(self.points))
        return self._measured(rows, np.vstack([smallest(self._squared_to_all(rows[b]), k) for b in parts]))

    def _by_product(self, rows: Floats, k: int) -> Found:
        found = self._measured(rows, np.vstack([smallest(ranks, k) for _, ranks in self._products(rows)]))
        reach = found.distance[:, -1] ** 2
        blurred = (reach > 0) & (reach < _RESOLUTION * squared_norms(zeroed(rows)))
        if blurred.any():
            again = self._directly(rows[blurred], k)
            found.distance[blurred], found.index[blurred] = again.distance, again.index
        return found

    def _measured(self, rows: Floats, index: Ints) -> Found:
        index.sort(axis=1)  # so that equally near points always come in one order
        squared = self.squared_to(rows, index)
        order = squared.argsort(axis=1, kind="stable")
        return Found(np.sqrt(np.take_along_axis(squared, order, 1)), np.take_along_axis(index, order, 1))

    def _products(self, rows: Floats) -> Iterator[tuple[slice, Floats]]:
        """Squared distances less each row's squared norm, padded on the right with huge values."""
        ones = np.ones((len(rows), 1))
        if has_gaps(rows):
            left, right = np.hstack([zeroed(rows), ~np.isnan(rows), ones]), self._factor_for_gaps
        else:
            left, right = np.hstack([rows, ones]), self._factor
        # Wide rows need taller blocks, or the time goes on reading the points again.
        values = max(_CACHED_VALUES, right.shape[1] * min(len(right), 256))
        for block in blocks(len(rows), right.shape[1], values):
            yield block, left[block] @ right

    def _padded(self, factor: Floats, offset: Floats | float) -> Floats:
        count, norms = len(self.points), squared_norms(self.points)
        padded = np.zeros((len(factor) + 1, count + -count % _MAX_FOLDS))
        padded[:-1, :count] = factor
        padded[-1, :count] = offset + _TIE_STEP * np.arange(count) * (norms + np.median(norms))
        padded[-1, count:] = _NEVER
        return padded

    @cached_property
    def _factor(self) -> Floats:
        return self._padded(-2 * self.points.T, squared_norms(self.points))

    @cached_property
    def _factor_for_gaps(self) -> Floats:
        return self._padded(np.vstack([-2 * self.points.T, self.points.T**2]), 0.0)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, leafsize=16)


def smallest(values: Floats, k: int) -> Ints:
    """The columns of each line's k smallest values, in no order."""
    lines, count = values.shape
    if k == 1:
        return values.argmin(axis=1)[:, None]
    folds = _MAX_FOLDS
    while folds > 1 and (count % folds or folds**2 * k > 2 * count):
        folds //= 2
    if folds <= 2:
        return values.argpartition(k - 1, axis=1)[:, :k]
    # Taking minima is far quicker than partitioning, and the k smallest lie in the k groups with the least.
    groups = count // folds
    best = values.reshape(lines, folds, groups).min(axis=1).argpartition(k - 1, axis=1)[:, :k]
    starts = np.arange(lines)[:, None] * count
    cells = ((best + starts)[:, None, :] + np.arange(0, count, groups)[:, None]).reshape(lines, -1)
    return np.take_along_axis(cells, values.take(cells).argpartition(k - 1, axis=1)[:, :k], 1) - starts


def _by_wholeness(rows: Floats) -> Iterator[tuple[Ints, Floats]]:
    """The whole rows and then those with gaps, each with their numbers."""
    gappy = np.isnan(rows).any(axis=1)
    for places in (np.flatnonzero(~gappy), np.flatnonzero(gappy)):
        if len(places):
            yield places, np.ascontiguousarray(rows[places])
