"""A bent or lopsided cluster gets two Gaussians, since one would cover the empty space beside it."""

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.sdcor.miniclusters import SMALL
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.stats.moments import Moments

_FEWEST_ROWS = 20
_ROWS_PER_COLUMN = 3
_MEANS_ROUNDS = 20
# In log-likelihood a row, with each row kept to one half. A uniform column gains nothing, and a normal loses.
_LEAST_GAIN = 0.1


def lobes(rows: Floats, group: Ints, allowance: Regulariser) -> list[Ints]:
    """The group, or its k-means halves where they are distinct and explain it better than one Gaussian."""
    own, width = rows[group], rows.shape[1]
    fewest = max(_FEWEST_ROWS, _ROWS_PER_COLUMN * width)
    if len(own) < 2 * fewest:
        return [group]
    side = _two_means(own)
    halves = [group[side], group[~side]]
    smaller, larger = sorted(map(len, halves))
    if smaller < max(fewest, SMALL * larger):
        return [group]

    def log_density(part: Ints) -> Floats:
        gaussian = allowance.gaussian(Moments.of(rows[part]))
        return np.log(len(part)) - (gaussian.log_determinant + gaussian.squared_distances(own)) / 2

    # Akaike's correction: a second Gaussian's parameters gain this much on any rows.
    whole = log_density(group).mean() + width * (width + 3) / 2 / len(group)
    return halves if np.maximum(*map(log_density, halves)).mean() - whole > _LEAST_GAIN else [group]


def _two_means(rows: Floats) -> Bools:
    """Started from a cut across the longest axis, so that no seed or sign changes the halves."""
    moments = Moments.of(rows)
    centred = rows - moments.mean
    along = centred @ np.linalg.eigh(moments.scatter)[1][:, -1]
    side = along * along[0] > 0
    for _ in range(_MEANS_ROUNDS):
        if not 0 < (count := np.count_nonzero(side)) < len(rows):
            break
        # The halves' sums cancel, so both means lie along this line.
        line = side @ centred
        before, side = side, centred @ line > line @ line * (1 / count - 1 / (len(rows) - count)) / 2
        if (side == before).all():
            break
    return side
