"""Exact linear rules among columns, such as a total and its parts. A row that breaks one must stand out."""

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_ROWS = 2_000
_ROWS_PER_COLUMN = 3
# Of the columns' variance. It leaves room for rounding to whole cents.
_UNEXPLAINED = 5e-4
_RULE_BREAKERS = 0.01
_CONSTANT = 1e-20


def exact_rules(rows: Floats, eligible: Bools) -> Floats:
    """Orthonormal directions, one a column, in which nearly all complete rows have the same value."""
    rows = rows[np.flatnonzero(np.isfinite(rows).all(axis=1))[:_ROWS]]
    if len(rows) <= _ROWS_PER_COLUMN * rows.shape[1]:
        return np.empty((rows.shape[1], 0))
    moments = Moments.of(rows)
    squared = Gaussian.of(moments.mean, moments.covariance, _CONSTANT).squared_distances(rows)
    covariance = Moments.of(rows[squared <= np.quantile(squared, 1 - _RULE_BREAKERS) * (1 + 1e-6)]).covariance

    columns = np.flatnonzero(eligible & (np.diag(covariance) > _CONSTANT))
    deviations = np.sqrt(np.diag(covariance))[columns, None]
    variances, axes = np.linalg.eigh(covariance[np.ix_(columns, columns)] / deviations / deviations.T)
    rules = np.zeros((rows.shape[1], int((variances < _UNEXPLAINED).sum())))
    rules[columns] = axes[:, : rules.shape[1]] / deviations
    return np.linalg.qr(rules)[0]
