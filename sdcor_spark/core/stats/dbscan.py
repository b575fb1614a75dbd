"""DBSCAN in bounded memory. scikit-learn's keeps every neighbourhood, so one tight blob costs it n²."""

from collections.abc import Iterator

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, blocks, squared_norms

NOISE = -1


def squared_distance_blocks(rows: Floats, others: Floats) -> Iterator[Floats]:
    """The squared lengths join the product as two more columns, which spares two passes over a block."""
    left = np.column_stack([-2 * rows, squared_norms(rows), np.ones(len(rows))])
    right = np.column_stack([others, np.ones(len(others)), squared_norms(others)])
    return (left[block] @ right.T for block in blocks(len(rows), len(others)))


def k_distances(rows: Floats, k: int) -> Floats:
    """Each row's distance to its k-th nearest row, counting itself as DBSCAN does."""
    place = min(k, len(rows)) - 1
    squared = [np.partition(block, place)[:, place].copy() for block in squared_distance_blocks(rows, rows)]
    return np.sqrt(np.concatenate(squared).clip(0))


def dbscan(rows: Floats, eps: float, min_pts: int, distances: Floats | None = None) -> Ints:
    """A cluster number from 0 for each row, or NOISE. Known k-distances at `min_pts` spare a pass."""
    labels = np.full(len(rows), NOISE)
    if len(rows) < min_pts:
        return labels
    core = _neighbours(rows, eps) >= min_pts if distances is None else distances <= eps
    cluster = 0
    while len(frontier := np.flatnonzero(core & (labels == NOISE))[:1]):
        labels[frontier] = cluster
        while len(frontier) and len(free := np.flatnonzero(labels == NOISE)):
            near = [
                (block <= eps**2).any(axis=1) for block in squared_distance_blocks(rows[free], rows[frontier])
            ]
            reached = free[np.concatenate(near)]
            labels[reached] = cluster
            frontier = reached[core[reached]]
        cluster += 1
    return labels


def _neighbours(rows: Floats, eps: float) -> Ints:
    """Counting them is several times faster than finding the k-th."""
    near = (block <= eps**2 for block in squared_distance_blocks(rows, rows))
    return np.concatenate([each.sum(axis=1, dtype=np.int32) for each in near])
