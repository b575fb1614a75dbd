"""From DBSCAN's clusters to groups of rows that are common, apart from each other, and free of strays."""

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.sdcor.miniclusters import SMALL
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.valleys import density_peaks
from sdcor_spark.core.stats.dbscan import NOISE
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.core.stats.nearest import nearest
from sdcor_spark.core.stats.quantiles import quantile

_VALLEY_ROWS = 2_000
# Few enough to tell hundreds of clusters apart.
FINE_PTS = 5
# Groups are apart when their centres are this many times the sum of their deviations from each other.
APART = 3.0
# A peak's core is its denser half, less any rows this many times sparser than its densest tenth.
_CORE = 2.0
_BODY_ALPHA = 2.0
# In one column that radius would trim so much that neighbouring bumps looked apart.
_LEAST_BODY_RADIUS = 2.8
_SETTLING_ROUNDS = 10
_SETTLED = 0.002
_TIE = 1e-4


def dense_cores(
    rows: Floats, min_pts: int, allowance: Regulariser, fewest: float | None = None
) -> list[Ints]:
    """The dense middle of each distinct group of at least `fewest` rows, or else of each but the small."""
    if min_pts > FINE_PTS and len(rows) > _VALLEY_ROWS:
        rows, min_pts = rows[:_VALLEY_ROWS], round(min_pts * _VALLEY_ROWS / len(rows))
    rows = rows[: 2 * _VALLEY_ROWS]
    peaks, sparseness = density_peaks(rows, min_pts)
    if not (peaks := [peaks[number] for number in _common(peaks, fewest)]):
        return []

    alpha = max(_BODY_ALPHA, _LEAST_BODY_RADIUS / np.sqrt(rows.shape[1]))

    def body(peak: Ints) -> Floats:
        """A peak also gathers the noise around it, which says nothing of its width."""
        return rows[peak[settled(rows[peak], [_core(sparseness[peak], _CORE)], allowance, alpha)[0]]]

    groups, cores = [], []
    for numbers in _joined([body(peak) for peak in peaks], allowance) if len(peaks) > 1 else [[0]]:
        group = np.concatenate([peaks[number] for number in numbers])
        groups.append(group)
        # Joined peaks differ in density, and the densest alone would not stand for them.
        cores.append(group[_core(sparseness[group], _CORE if len(numbers) == 1 else np.inf)])
    return [cores[number] for number in _common(groups, fewest)]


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
    densest, median = quantile(sparseness, 0.1), quantile(sparseness, 0.5)
    # Repeated rows are infinitely dense, so they set no contrast.
    limit = min(median, contrast * densest) if densest > _TIE * median else median
    return np.flatnonzero(sparseness <= limit * (1 + _TIE))


def _common(groups: list[Ints], fewest: float | None) -> list[int]:
    """The groups' numbers, largest first."""
    order = sorted(range(len(groups)), key=lambda number: (-len(groups[number]), groups[number].min()))
    return [number for number in order if len(groups[number]) >= (fewest or SMALL * len(groups[order[0]]))]


def deviations_between(
    mean: Floats, covariance: Floats, means: Floats, covariances: Floats
) -> tuple[Floats, Floats, Floats]:
    """The distance from one group to each other, and the deviation of both along that line."""
    lines = means - mean
    distance = np.linalg.norm(lines, axis=1)
    lines = lines / distance.clip(np.finfo(float).tiny)[:, None]
    ours, theirs = (
        ((each * lines).sum(axis=1))
        for each in (lines @ covariance, (covariances @ lines[:, :, None])[..., 0])
    )
    return distance, *(np.sqrt(each.clip(np.finfo(float).tiny)) for each in (ours, theirs))


def _joined(bodies: list[Floats], allowance: Regulariser) -> list[list[int]]:
    """Join the least separated pair until all are apart: real tables have many bumps and few clusters."""
    moments, padding = [Moments.of(body) for body in bodies], np.diag(allowance.discrete + allowance.floor)
    numbers = {number: [number] for number in range(len(bodies))}
    means = np.array([each.mean for each in moments])
    covariances = np.array([each.scatter / each.count + padding for each in moments])
    separation = np.full((len(bodies), len(bodies)), np.inf)

    def measure(one: int) -> None:
        distance, ours, theirs = deviations_between(means[one], covariances[one], means, covariances)
        others = [number for number in numbers if number != one]
        separation[one, others] = separation[others, one] = (distance / (ours + theirs))[others]

    for number in numbers:
        measure(number)
    while separation.min() < APART:
        one, other = sorted(map(int, np.unravel_index(separation.argmin(), separation.shape)))
        numbers[one] += numbers.pop(other)
        moments[one] += moments[other]
        means[one], covariances[one] = moments[one].mean, moments[one].scatter / moments[one].count + padding
        separation[other] = separation[:, other] = np.inf
        measure(one)
    return list(numbers.values())
