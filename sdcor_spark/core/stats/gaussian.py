"""One Gaussian, ready to measure Mahalanobis distances and to fill gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdcor_spark.core.arrays import Floats, has_gaps, squared_norms
from sdcor_spark.core.stats import gaps
from sdcor_spark.core.stats.moments import Moments

# Keeps collinear columns factorisable: rounding in a scatter matrix is well under this share of a variance.
_RELATIVE_FLOOR = 1e-10
# Rows of a triangular matrix that are worked on at once. Fewer would slow the matrix product.
_STRIP = 32


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    covariance: Floats
    whitener: Floats  # one row for each leading component; it maps a residual to unit variance
    reach: float  # at least the largest variance in any direction; infinite when components are left out
    padding: Floats  # the part of each variance that the rows themselves did not show

    @classmethod
    def of(
        cls, mean: Floats, covariance: Floats, floor: Floats | float, variance_ratio: float = 1.0
    ) -> "Gaussian":
        """`floor` is added to each variance, so that a row that departs from a constant scores high."""
        padding = floor + _RELATIVE_FLOOR * covariance.diagonal()
        covariance = covariance + np.diag(padding)
        if variance_ratio >= 1:
            whitener = _triangular_inverse(np.linalg.cholesky(covariance))
            reach = float(np.linalg.norm(covariance @ covariance.T) ** 0.5)
            return cls(mean, covariance, whitener, reach, padding)
        variances, axes = np.linalg.eigh(covariance)
        variances, axes = variances[::-1], axes[:, ::-1]
        leading = np.searchsorted(np.cumsum(variances), variance_ratio * variances.sum()) + 1
        return cls(mean, covariance, (axes[:, :leading] / np.sqrt(variances[:leading])).T, np.inf, padding)

    @property
    def components(self) -> int:
        return len(self.whitener)

    @cached_property
    def precision(self) -> Floats:
        whole = self.components == len(self.mean)
        return self.whitener.T @ self.whitener if whole else np.linalg.inv(self.covariance)

    @cached_property
    def gap_costs(self) -> Floats:
        """What each column adds to a typical row's squared distance: 1, or 0 if it never varies."""
        padded_share = np.diag(self.precision) * self.padding
        return (1 - padded_share).clip(0) * self.components / len(self.mean)

    @cached_property
    def log_determinant(self) -> float:
        return float(np.linalg.slogdet(self.covariance)[1])

    def residuals(self, rows: Floats, out: Floats | None = None) -> Floats:
        """The rows less the mean, column by column in memory. Each gap is at its expected value."""
        residuals = np.subtract(rows, self.mean, order="F", out=out)
        if has_gaps(residuals):
            gaps.complete(residuals, np.isnan(residuals), self.covariance, self.precision)
        return residuals

    def squared_distances(self, rows: Floats) -> Floats:
        return self.squared_lengths(self.residuals(rows))

    def squared_lengths(self, residuals: Floats) -> Floats:
        """A whole whitener is triangular, so a strip of its rows reads no column past its own last."""
        squared = np.zeros(len(residuals))
        for start in range(0, self.components, _STRIP):
            read = slice(start + _STRIP if self.reach < np.inf else None)
            squared += squared_norms((self.whitener[start : start + _STRIP, read] @ residuals.T[read]).T)
        return squared

    def moments(self, rows: Floats) -> Moments:
        """Of rows that it takes. Their gaps count as in EM's E-step, with the spread that they would have."""
        found = Moments.of(self.residuals(rows))
        hidden = gaps.hidden_scatter(np.isnan(rows), self.precision, self.padding) if has_gaps(rows) else 0.0
        return Moments(found.count, self.mean + found.mean, found.scatter + hidden)


def _triangular_inverse(lower: Floats) -> Floats:
    """By halves. NumPy's general inverse takes several times as long on a wide matrix."""
    if len(lower) <= _STRIP:
        return np.linalg.inv(lower)
    first, second = slice(len(lower) // 2), slice(len(lower) // 2, None)
    inverse = np.zeros_like(lower)
    for half in (first, second):
        inverse[half, half] = _triangular_inverse(lower[half, half])
    inverse[second, first] = -inverse[second, second] @ lower[second, first] @ inverse[first, first]
    return inverse
