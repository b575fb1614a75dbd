"""Why a row is far from its cluster: each value against what the row's other values lead one to expect."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.detector import Blame
from sdcor_spark.core.stats import gaps
from sdcor_spark.core.stats.gaussian import Gaussian

# A value this many standard deviations out would drown its row's other values in rounding.
_WILD = 1e10


def gaussian_blame(gaussians: Sequence[Gaussian], rows: Floats, cluster: Ints) -> Blame:
    """A cell's strength is how far the squared distance would fall if that one value were unknown."""
    strength, expected = np.zeros(rows.shape), np.zeros(rows.shape)
    for number in np.unique(cluster):
        gaussian, own = gaussians[number], cluster == number
        deviations = (rows[own] - gaussian.mean) ** 2 / gaussian.covariance.diagonal()
        wild = deviations > _WILD**2
        unknown = wild | np.isnan(deviations)
        residuals = gaussian.residuals(np.where(unknown, np.nan, rows[own]))
        # A cell's precision is never below that of its column alone, whatever rounding says.
        precisions = gaps.marginal_precisions(unknown, gaussian.precision).clip(
            1 / gaussian.covariance.diagonal()
        )
        excess = np.where(unknown, 0.0, residuals @ gaussian.precision / precisions)
        strength[own] = np.where(wild, deviations, excess**2 * precisions)
        expected[own] = gaussian.mean + residuals - excess
    return Blame(strength, expected)
