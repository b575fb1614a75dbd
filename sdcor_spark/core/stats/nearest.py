"""The Mahalanobis distance to the nearest of several Gaussians: the kernel that every front uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints, has_gaps, squared_norms, take_rows
from sdcor_spark.core.stats import gaps
from sdcor_spark.core.stats.gaussian import Gaussian

_ROUNDING = 1e-12
# Most real tables have no more, and theirs overlap, so a bound would cost more than it spares.
_FEW_GAUSSIANS = 2


@dataclass(frozen=True)
class Nearest:
    index: Ints
    distance: Floats


def nearest(gaussians: Sequence[Gaussian], rows: Floats) -> Nearest:
    """Each row's nearest Gaussian and its distance. Exact; pass a block of rows at a time.

    A row with gaps is measured on the columns that it has, plus what the others would add on average.
    """
    missing = np.isnan(rows).astype(float) if has_gaps(rows) else None
    if len(gaussians) <= _FEW_GAUSSIANS:
        index, squared = _among_all(gaussians, rows)
    else:
        index, squared = _among_candidates(gaussians, rows, missing)
    if missing is not None:
        costs = np.array([each.gap_costs for each in gaussians]) @ missing.T
        squared += costs.take(index * len(rows) + np.arange(len(rows)))
    return Nearest(index, np.sqrt(squared))


def _among_all(gaussians: Sequence[Gaussian], rows: Floats) -> tuple[Ints, Floats]:
    index, best = np.zeros(len(rows), np.int32), gaussians[0].squared_distances(rows)
    for number, gaussian in enumerate(gaussians[1:], 1):
        squared = gaussian.squared_distances(rows)
        # Numbers only rise, so this sets the index without a mask, which would branch at each row.
        np.maximum(index, (squared < best) * np.int32(number), out=index)
        np.minimum(best, squared, out=best)
    return index, best


def _among_candidates(
    gaussians: Sequence[Gaussian], rows: Floats, missing: Floats | None
) -> tuple[Ints, Floats]:
    """A cheap lower bound rules most Gaussians out, so a row costs about p² however many there are."""
    index, best = np.zeros(len(rows), np.int32), np.full(len(rows), np.inf)

    def measure(candidates: Bools) -> None:
        for number, line in enumerate(candidates):
            if not len(chosen := line.nonzero()[0]):
                continue
            gaussian, own = gaussians[number], take_rows(rows, chosen)
            squared = gaussian.squared_lengths(gaussian.residuals(own, out=own))
            if not (nearer := squared < best[chosen]).all():
                chosen, squared = chosen[nearer], squared[nearer]
            index[chosen], best[chosen] = number, squared

    bounds = _lower_bounds(gaussians, rows, missing)
    likeliest = bounds == bounds.min(axis=0)
    measure(likeliest)
    measure((bounds < best) & ~likeliest)
    return index, best


def _lower_bounds(gaussians: Sequence[Gaussian], rows: Floats, missing: Floats | None) -> Floats:
    """Squared Euclidean distance over the largest variance, with one line for each Gaussian."""
    means = np.array([each.mean for each in gaussians])
    if missing is not None:
        rows = gaps.zeroed(rows)
    bounds = (-2 * means) @ rows.T
    bounds += (1 - _ROUNDING) * squared_norms(rows)
    bounds += (1 - _ROUNDING) * squared_norms(means)[:, None]
    if missing is not None:
        bounds -= means**2 @ missing.T
    bounds *= 1 / np.array([[each.reach] for each in gaussians])
    return bounds
