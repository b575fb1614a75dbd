"""From DBSCAN's clusters to groups of rows that are common, apart from each other, and free of strays."""

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.sdcor.cuts import cut_at_gaps
from sdcor_spark.core.sdcor.miniclusters import RARE
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.valleys import density_peaks
from sdcor_spark.core.stats.dbscan import NOISE
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.core.stats.nearest import nearest

_VALLEY_ROWS = 2_000
# Groups are apart when their centres are this many times the sum of their deviations from each other.
_APART = 3.0
# A peak's core is its denser half, less any rows this many times sparser than its densest tenth.
_CORE = 2.0
_BODY_ALPHA = 2.0
# In one column that radius would trim so much that neighbouring bumps looked apart.
_LEAST_BODY_RADIUS = 2.8
_SETTLING_ROUNDS = 10
_SETTLED = 0.002
_TIE = 1e-4


def dense_cores(rows: Floats, labels: Ints, min_pts: int, allowance: Regulariser) -> list[Ints]:
    """The dense middle of each common, distinct group among the rows that DBSCAN clustered."""
    clustered = np.flatnonzero(labels != NOISE)
    chosen = clustered[:_VALLEY_ROWS]
    rows = rows[chosen]
    min_pts = max(2, round(min_pts * len(chosen) / len(clustered)))
    peaks, sparseness = density_peaks(rows, min_pts)
    peaks = [peaks[number] for number in _common(peaks)]

    alpha = max(_BODY_ALPHA, _LEAST_BODY_RADIUS / np.sqrt(rows.shape[1]))

    def body(peak: Ints) -> Floats:
        """A peak also gathers the noise around it, which says nothing of its width."""
        return rows[peak[settled(rows[peak], [_core(sparseness[peak], _CORE)], allowance, alpha)[0]]]

    pieces, cores = [], []
    for numbers in _joined([body(peak) for peak in peaks], allowance) if len(peaks) > 1 else [[0]]:
        for piece in cut_at_gaps(rows, np.concatenate([peaks[number] for number in numbers]), min_pts):
            pieces.append(piece)
            # Joined peaks differ in density, and the densest alone would not stand for them.
            cores.append(piece[_core(sparseness[piece], _CORE if len(numbers) == 1 else np.inf)])
    return [chosen[cores[number]] for number in _common(pieces)]


def settled(rows: Floats, groups: list[Ints], allowance: Regulariser, alpha: float) -> list[Ints]:
    """Each group takes the rows within its radius and lets go of the others, until little changes."""
    for _ in range(_SETTLING_ROUNDS):
        before = sum(map(len, groups))
        groups = _within_radius(rows, groups, allowance, alpha)
        if abs(sum(map(len, groups)) - before) <= _SETTLED * len(rows):
            break
    return groups


def _within_radius(rows: Floats, groups: list[Ints], allowance: Regulariser, alpha: float) -> list[Ints]:
    found = nearest([allowance.gaussian(Moments.of(rows[group])) for group in groups], rows)
    owner = np.where(found.distance <= alpha * np.sqrt(rows.shape[1]), found.index, NOISE)
    taken = [np.flatnonzero(owner == number) for number in range(len(groups))]
    return [group for group in taken if len(group)] or groups


def _core(sparseness: Floats, contrast: float) -> Ints:
    densest, median = np.quantile(sparseness, [0.1, 0.5])
    # Repeated rows are infinitely dense, so they set no contrast.
    limit = min(median, contrast * densest) if densest > _TIE * median else median
    return np.flatnonzero(sparseness <= limit * (1 + _TIE))


def _common(groups: list[Ints]) -> list[int]:
    """The groups' numbers, largest first. A rare group is a burst of outliers, however dense it is."""
    order = sorted(range(len(groups)), key=lambda number: (-len(groups[number]), groups[number].min()))
    return [number for number in order if len(groups[number]) >= RARE * len(groups[order[0]])]


def _joined(bodies: list[Floats], allowance: Regulariser) -> list[list[int]]:
    """Join the least separated pair until all are apart: real tables have many bumps and few clusters."""
    bodies, numbers = list(bodies), [[number] for number in range(len(bodies))]
    while len(bodies) > 1:
        centres = np.array([body.mean(axis=0) for body in bodies])
        lines = centres[:, None] - centres
        # Each body's deviation along the line to every other, times that line's length.
        widths = np.sqrt(
            [
                (body @ line.T).var(axis=0) + line**2 @ (allowance.discrete + allowance.floor)
                for body, line in zip(bodies, lines, strict=True)
            ]
        )
        separation = (lines**2).sum(axis=2) / (widths + widths.T + np.finfo(float).tiny)
        np.fill_diagonal(separation, np.inf)
        one, other = sorted(np.unravel_index(separation.argmin(), separation.shape))
        if separation[one, other] >= _APART:
            break
        numbers[one] += numbers.pop(other)
        bodies[one] = np.concatenate([bodies[one], bodies.pop(other)])
    return numbers
