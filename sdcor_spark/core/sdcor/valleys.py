"""Cut rows apart along their density valleys, at whatever radius each valley lies.

One eps cannot serve clusters of very different density. This is DBSCAN at every radius at once: rows are
joined in the order that a growing radius would join them, and two peaks stay apart if the density between
them falls well below both. It costs n² in time and memory, so it is given a bounded number of rows.
"""

import math

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, blocks
from sdcor_spark.core.stats.dbscan import squared_distance_blocks

# A peak is this many times as dense as its valley, and more where a count of min_pts rows is too noisy.
_PROMINENCE = 2.0
_STANDARD_ERRORS = 3.0
# Density goes as the radius to the power of the dimension, and real rows seldom fill more than these.
_MOST_DIMENSIONS = 8
# Distances under this share of the rows' extent are rounding.
_ROUNDING = 1e-7


def density_peaks(rows: Floats, min_pts: int) -> tuple[list[Ints], Floats]:
    """The rows under each peak, and each row's distance to its `min_pts`-th nearest."""
    least = _resolution(rows)
    # Single precision halves the memory, and makes equal distances tie in any unit.
    distances = np.empty((len(rows), len(rows)), np.float32)
    for block, squared in zip(blocks(len(rows), len(rows)), squared_distance_blocks(rows, rows), strict=True):
        np.sqrt(np.maximum(squared, least**2, out=squared), out=distances[block])
    min_pts = min(min_pts, len(rows))
    core = np.partition(distances, min_pts - 1, axis=1)[:, min_pts - 1].copy()
    prominence = max(_PROMINENCE, math.exp(_STANDARD_ERRORS / math.sqrt(min_pts)))
    ratio = prominence ** (1 / min(rows.shape[1], _MOST_DIMENSIONS))

    leader, size, born = list(range(len(rows))), [1] * len(rows), [math.inf] * len(rows)

    def peak_of(row: int) -> int:
        while leader[row] != row:
            leader[row] = leader[leader[row]]
            row = leader[row]
        return row

    for radius, one, other in sorted(_spanning_tree(distances, core)):
        one, other = peak_of(one), peak_of(other)
        if radius <= ratio * max(born[one], born[other]):
            leader[other] = one
            size[one] += size[other]
            born[one] = min(born[one], born[other], radius if size[one] >= min_pts else math.inf)
    peaks = np.array([peak_of(row) for row in range(len(rows))])
    return [np.flatnonzero(peaks == peak) for peak in np.unique(peaks)], core.astype(float)


def _resolution(rows: Floats) -> float:
    """The least distance that means anything: half a cell's diagonal, in a grid of the finest column's step.

    Rows of whole numbers repeat by chance, and each repeated row would pass for an infinitely dense peak.
    """
    steps = np.diff(np.sort(rows, axis=0), axis=0)
    finest = steps[steps > 0].min() if steps.any() else 0.0
    rounding = _ROUNDING * np.median(np.linalg.norm(rows, axis=1))
    return float(max(finest * math.sqrt(rows.shape[1]) / 2, rounding))


def _spanning_tree(distances: Floats, core: Floats) -> list[tuple[float, int, int]]:
    """Prim's algorithm. An edge's length is the least eps at which DBSCAN would join its ends as cores.

    It overwrites `distances`.
    """
    np.maximum(distances, core[:, None], out=distances)
    outside = core.copy()  # infinite once a row is in the tree
    best, source = np.full_like(core, np.inf), np.zeros(len(core), int)
    row, edges = int(core.argmin()), []
    for _ in range(len(core) - 1):
        outside[row] = best[row] = np.inf
        lengths = np.maximum(distances[row], outside)
        nearer = (lengths < best).nonzero()[0]
        source[nearer], best[nearer] = row, lengths[nearer]
        row = int(best.argmin())
        edges.append((best.item(row), source.item(row), row))
    return edges
