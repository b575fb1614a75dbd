"""Where a tail ends: the one extrapolation behind ranges, relations and the distance's limit.

Two quantiles in the tail give a line from normal scores to the logarithm of the excess over the middle. The
line is nearly exact for a log-normal tail, and generous to a lighter one.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sdcor_spark.checks.failures import THRESHOLD, level_rows
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import NUMBER, record
from sdcor_spark.core.recurring import RECURRING_SHARE

_INNER_SHARE = 0.05
_PAST_LEVEL, _A_LITTLE = 1.5, 4.0
# No tail rests on fewer of its values, which may all be faults.
_FEWEST_ROWS = 6
_STEEPEST = 1.5
# In normal scores, over the number of values beyond the outer quantile: a few show little of a tail.
_DOUBT = 2.0


@dataclass(frozen=True)
class Tail:
    end: float
    slope: float  # the growth of the log excess for each step of the normal score

    def score(self, excess: Floats) -> Floats:
        return THRESHOLD + np.log(excess / self.end) / self.slope


ENDLESS = Tail(np.inf, 1.0)
SAVED_TAIL = record(Tail, end=NUMBER, slope=NUMBER)


def normal_score(share: float) -> float:
    """The value that this share of a standard normal's values lie above."""
    return -NormalDist().inv_cdf(share)


def tail_of(excess: Floats, rows: int, false_share: float, sides: int = 1, dimensions: int = 1) -> Tail:
    """`excess` is ascending, and comes from some of a table's `rows`. `false_share` is left beyond the end.

    With two `sides`, it holds the sizes of both. It is never taken to fall off faster than the length of a
    normal vector of these `dimensions`.
    """
    if len(excess) < 2 * _FEWEST_ROWS:
        return ENDLESS
    outer = min(max(RECURRING_SHARE * rows, _FEWEST_ROWS) / len(excess), 2 * _INNER_SHARE)
    inner = max(_INNER_SHARE, 3 * outer)
    near, far = middle_quantile(excess, 1 - inner), middle_quantile(excess, 1 - outer)
    if far <= 0:
        return ENDLESS
    z_near, z_far, z_end = (normal_score(share / sides) for share in (inner, outer, false_share))
    z_end += _DOUBT / (outer * len(excess))
    z_inner, z_outer = (normal_score(share / sides) for share in (_INNER_SHARE, RECURRING_SHARE))

    def normal_growth(start: float, stop: float) -> float:
        centre = np.sqrt(2 * (dimensions - 1))
        return float(np.log((centre + stop) / (centre + start)))

    # A few rows show only the start of a tail, where even a normal one grows fast. Only the surplus goes on.
    surplus = np.log(far / max(near, far * 1e-9)) - normal_growth(z_near, z_far)
    surplus = float(min(max(surplus / (z_far - z_near), 0), _STEEPEST))
    slope = normal_growth(z_inner, z_outer) / (z_outer - z_inner) + surplus
    growth = normal_growth(z_far, z_outer) + surplus * (z_outer - z_far) + slope * (z_end - z_outer)
    return Tail(float(far * np.exp(growth)), slope)


def tail_with_levels(excess: Floats, rows: int, false_share: float) -> Tail:
    """Many rows a little past a column's end are a part of it, as its longest route is."""
    tail, many = tail_of(excess, rows, false_share), level_rows(rows)
    if many >= min(RECURRING_SHARE * rows, len(excess)):
        return tail
    return Tail(float(np.clip(_PAST_LEVEL * excess[-many], tail.end, _A_LITTLE * tail.end)), tail.slope)


def middle_quantile(ordered: Floats, share: float) -> float:
    """Ties are spread over the step to their neighbours, so that whole numbers give distinct quantiles."""
    rank = share * len(ordered)
    value = ordered[int(rank)]
    first, last = ordered.searchsorted(value), ordered.searchsorted(value, "right")
    # The lesser step, since the next value up may be a fault.
    below = value - ordered[max(first - 1, 0)]
    above = ordered[last] - value if last < len(ordered) else below
    return value + min(below, above) * ((rank - first) / (last - first) - 0.5)
