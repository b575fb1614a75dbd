"""A row that is extreme in many correlated columns at once must not count as one odd value.

A Mahalanobis distance gives a cluster's longest axis no more say than its shortest, so in a wide table the
noise of the many short axes drowns it. Scores are measured with the long axes shortened.
"""

import numpy as np

from sdcor_spark.core.stats.gaussian import Gaussian

# In variances of a typical column. One pair of correlated columns never makes an axis this long.
_LONG = 2.0
# Times root p, the most that an axis counts for. The noise in a squared distance grows as root p too, so
# Gaussian rows keep nearly the same tail.
_MOST_WEIGHT = 0.5


def shortened(gaussian: Gaussian, variance_ratio: float) -> Gaussian | None:
    """None if it has no long axis. Padding stays whole: it is what keeps a rare flag from scoring high."""
    shown = gaussian.covariance - np.diag(gaussian.padding)
    most = _MOST_WEIGHT * np.sqrt(len(shown))
    long = _LONG * max(1.0, float(np.median(np.diag(shown))))
    if most <= 1 or np.linalg.norm(shown, np.inf) <= long:  # that norm bounds every axis
        return None
    variances, axes = np.linalg.eigh(shown)
    if variances[-1] <= long:
        return None
    surplus = variances - variances / (variances / long).clip(1, most)
    return Gaussian.of(gaussian.mean, shown - (axes * surplus) @ axes.T, gaussian.padding, variance_ratio)
