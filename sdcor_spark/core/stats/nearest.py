"""The Mahalanobis distance to the nearest of several Gaussians: the kernel that every front uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints, has_gaps, squared_norms, take_rows
from sdcor_spark.core.stats import gaps
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Measured:
    """Some rows against one Gaussian."""

    number: int
    gaussian: Gaussian
    rows: Ints
    residuals: Floats  # completed
    missing: Bools | None

    @classmethod
    def of(cls, number: int, gaussian: Gaussian, rows: Floats, chosen: Ints, gappy: bool) -> "_Measured":
        residuals = np.array(rows, order="F") if len(chosen) == len(rows) else take_rows(rows, chosen)
        residuals -= gaussian.mean
        missing = np.isnan(residuals) if gappy else None
        if missing is not None:
            gaps.complete(residuals, missing, gaussian.covariance, gaussian.precision)
        return cls(number, gaussian, chosen, residuals, missing)

    def only(self, kept: Bools) -> "_Measured":
        missing = None if self.missing is None else self.missing[kept]
        return replace(self, rows=self.rows[kept], residuals=self.residuals[kept], missing=missing)

    def squared(self) -> Floats:
        return self.gaussian.squared_lengths(self.residuals)

    def moments(self, kept: Bools) -> Moments:
        """Summed about the Gaussian's mean, which kept rows are near, so nothing is lost to rounding."""
        count, residuals = int(kept.sum()), self.residuals
        residuals[np.flatnonzero(~kept)] = 0.0
        shift = np.ones(len(residuals)) @ residuals / count
        scatter = residuals.T @ residuals - np.outer(shift, count * shift)
        np.fill_diagonal(scatter, np.diag(scatter).clip(0))
        moments = Moments(count, self.gaussian.mean + shift, scatter)
        return self.gaussian.with_hidden_scatter(moments, self.missing, kept.nonzero()[0])


@dataclass(frozen=True)
class Nearest:
    index: Ints
    distance: Floats
    _measured: list[_Measured]

    def moments(self, taken: Bools) -> dict[int, Moments]:
        """Of the taken rows, by their nearest Gaussian. It uses up the residuals, so call it once."""
        found: dict[int, Moments] = {}
        for each in self._measured:
            if (kept := taken[each.rows] & (self.index[each.rows] == each.number)).any():
                moments = each.moments(kept)
                found[each.number] = found[each.number] + moments if each.number in found else moments
        return found


def nearest(gaussians: Sequence[Gaussian], rows: Floats) -> Nearest:
    """Each row's nearest Gaussian and its distance. Exact; pass a block of rows at a time.

    A cheap lower bound rules most Gaussians out, so a row costs about p² however many there are. A row
    with gaps is measured on the columns that it has, plus what the others would add on average.
    """
    index, best = np.zeros(len(rows), np.int32), np.full(len(rows), np.inf)
    gappy, measured = has_gaps(rows), []
    missing = np.isnan(rows).astype(float) if gappy else None

    def measure(candidates: Bools) -> None:
        for number, line in enumerate(candidates):
            if not len(chosen := line.nonzero()[0]):
                continue
            part = _Measured.of(number, gaussians[number], rows, chosen, gappy)
            squared = part.squared()
            if not (nearer := squared < best[chosen]).all():
                part, squared = part.only(nearer), squared[nearer]
            index[part.rows], best[part.rows] = number, squared
            measured.append(part)

    if len(gaussians) == 1:
        measured.append(_Measured.of(0, gaussians[0], rows, np.arange(len(rows)), gappy))
        best = measured[0].squared()
    else:
        bounds = _lower_bounds(gaussians, rows, missing)
        likeliest = bounds == bounds.min(axis=0)
        measure(likeliest)
        measure((bounds < best) & ~likeliest)
    if missing is not None:
        costs = np.array([each.gap_costs for each in gaussians]) @ missing.T
        best += costs.take(index * len(rows) + np.arange(len(rows)))
    return Nearest(index, np.sqrt(best), measured)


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
