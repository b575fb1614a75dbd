"""Where to cut the scores. A row is flagged when it scores above the threshold."""

from functools import cache

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.quantiles import quantile

_FENCE = 3.0
# Scores this close are one value: the last bits of a matrix product depend on the batch.
_TIE = 1e-9
_FALSE_ALARMS = 1e-4
_FEWEST_DEGREES = 0.7
_QUARTILE_DOUBT = 0.5
_MEDIAN_DOUBT = 4.0
# As shares of the scores: the most that one value counts for, and the least that must then be left.
_MOST_TIED = 0.01
_LEAST_UNTIED = 0.2


def distance_threshold(scores: Floats, width: int, false_share: float = _FALSE_ALARMS) -> float:
    """The cut for Mahalanobis distances over `width` columns, from the shape of their lower half.

    Gaussian rows give chi-square distances with `width` degrees of freedom. Heavier tails look like fewer
    degrees, so the degrees and the scale are read from the scores, where no outlier can move them far.
    """
    # Here, because executors import this module and need only NumPy. scipy.stats takes far longer to load.
    from scipy.special import chdtri as chi2_above

    body = _few_ties(scores)
    # Few scores show a heavy tail or a short median by chance. Both readings allow for that error.
    error = 1 / np.sqrt(len(body))
    quartile, median = (
        quantile(body, share) ** 2 for share in (0.25 + min(_QUARTILE_DOUBT * error, 0.25), 0.5)
    )
    median_doubt = 1 + _MEDIAN_DOUBT * error / np.sqrt(width)
    degrees, quartile_shares = _shapes(width)
    fitted = degrees[np.abs(quartile_shares * median - quartile).argmin()]
    squared = median * median_doubt * chi2_above(fitted, false_share) / chi2_above(fitted, 0.5)
    return float(np.sqrt(max(squared, chi2_above(1, false_share))))


@cache
def _shapes(width: int) -> tuple[Floats, Floats]:
    """Degrees of freedom, and for each the lower quartile of chi-square as a share of its median."""
    from scipy.special import chdtri as chi2_above

    degrees = np.geomspace(_FEWEST_DEGREES, width, 100)
    return degrees, chi2_above(degrees, 0.75) / chi2_above(degrees, 0.5)


def _few_ties(scores: Floats) -> Floats:
    """Repeated rows say nothing of the others' spread, so they count for little, unless they are all."""
    _, first, counts = np.unique(np.log1p(scores).round(7), return_index=True, return_counts=True)
    thinned = np.repeat(scores[first], np.minimum(counts, max(1, int(_MOST_TIED * len(scores)))))
    return thinned if len(thinned) >= _LEAST_UNTIED * len(scores) else scores


def tail_threshold(scores: Floats) -> float:
    """A fence above the bulk of any method's scores."""
    middle, upper = np.quantile(scores, [0.5, 0.9])
    return float(upper + _FENCE * (upper - middle) + _TIE * max(abs(upper), 1.0))


def share_threshold(scores: Floats, share: float) -> float:
    """The cut between two distinct scores that flags nearest to `share` of them."""
    ordered = np.sort(scores)
    steps = np.flatnonzero(np.diff(ordered) > _TIE * np.abs(ordered[1:]))
    if not len(steps):
        return float(ordered[-1] + _TIE * max(abs(ordered[-1]), 1.0))
    step = steps[np.abs(len(ordered) - 1 - steps - share * len(ordered)).argmin()]
    return float(ordered[step] + ordered[step + 1]) / 2
