"""The limit of a Mahalanobis distance, and the distance on the score's scale."""

import numpy as np

from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.checks.ranges import TIED_SHARE
from sdcor_spark.checks.tails import Tail, tail_of
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE
from sdcor_spark.core.stats.quantiles import quantile
from sdcor_spark.core.threshold import distance_threshold

_FALSE_SHARE = 2e-5
# Between these upper quantiles and the limit, heavy tails put this many times more rows than a Gaussian.
_NEAR_SHARES, _HEAVIER = (0.01, 0.001), 2.5
# Nor are their quartiles this many times further apart than a chi distribution's.
_WIDER_BODY = 1.25
_SHOWING_ROWS, _FEW = 500, 0.04
_LEVEL_WIDTH = 3.0  # in standard deviations
_FAR = 1e9


def gaussian_limit(
    distances: Floats, width: int, near_shares: tuple[float, ...] = _NEAR_SHARES
) -> float | None:
    """The chi-square limit, if the rows under it are Gaussian enough for all above it to be outliers."""
    limit = distance_threshold(distances, width, _FALSE_SHARE)
    lower, upper = quantile(distances, 0.25), quantile(distances, 0.75)
    from scipy.special import chdtri as chi2_above  # here, because executors need only NumPy

    is_even = upper < _WIDER_BODY * np.sqrt(chi2_above(width, 0.25) / chi2_above(width, 0.75)) * lower
    under = distances[distances <= limit]
    few_near = all(
        np.sum(under > distance_threshold(distances, width, share)) <= _HEAVIER * share * len(distances) + 1
        for share in near_shares
    )
    far = np.sum(distances > limit)
    # A few hundred rows cannot show that they are Gaussian, so they may have only a few faults.
    is_shown = is_even and len(distances) >= _SHOWING_ROWS
    return limit if few_near and (is_shown or far <= min(RECURRING_ROWS, 1 + _FEW * len(distances))) else None


def crowd_together(excess: Floats, cluster: Ints, rows: int) -> bool:
    """Whether far rows are a level of one column, such as a capped income, and no scatter of faults.

    `excess` is how many standard deviations each of their cells lies above what its row leads one to expect.
    """
    column = np.abs(excess).argmax(axis=1)
    sizes = excess[np.arange(len(excess)), column].clip(-_FAR, _FAR)
    places = np.sort((cluster * excess.shape[1] + column) * 4 * _FAR + sizes)
    most = (np.searchsorted(places, places + _LEVEL_WIDTH) - np.arange(len(places))).max(initial=0)
    return bool(most >= max(RECURRING_SHARE * rows, RECURRING_ROWS, len(places) / 4))


def leave_a_tie(scaled: Floats, far: Bools) -> bool:
    """Whether far rows are the other values of a column that is mostly its median, such as a rare fee."""
    departs = np.abs(scaled) > 0
    departures, far_departures = departs.sum(axis=0), departs[far].sum(axis=0)
    tied = departures < (1 - TIED_SHARE) * len(scaled)
    far_when_tied = (far.sum() - far_departures) / np.maximum(len(scaled) - departures, 1)
    many = far_departures >= max(RECURRING_SHARE * len(scaled), RECURRING_ROWS)
    return bool((tied & many & (far_departures > 2 * far_when_tied * departures)).any())


def distance_tail(distances: Floats, sound: Bools, width: int, limit: float | None) -> Tail:
    """A real table's distances seldom have a Gaussian `limit`. Theirs is the end of the sound rows' tail."""
    tail = tail_of(np.sort(distances[sound]), int(sound.sum()), _FALSE_SHARE, dimensions=width)
    return Tail(limit or max(tail.end, distance_threshold(distances, width)), tail.slope)


def shares_of_limit(tail: Tail, distances: Floats) -> Floats:
    """Scores that are all under the threshold, and rank rows by their distance alone."""
    share = distances / tail.end
    if len(high := np.flatnonzero(share > 0.9)):
        share[high] = 1 - 0.01 / (share[high] - 0.8)
    return share * THRESHOLD
