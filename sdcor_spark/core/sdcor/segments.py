"""Small segments: dense groups in the retained set that recur, and lie apart from every cluster."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE
from sdcor_spark.core.sdcor.dense_groups import APART, FINE_PTS, dense_cores, deviations_between, settled
from sdcor_spark.core.sdcor.growth import MAX_MINICLUSTERS, reoffer
from sdcor_spark.core.sdcor.miniclusters import SMALL, Miniclusters
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.core.stats.moments import Moments

# A group this many times wider than the cluster beside it is a spray of faults.
_WIDEST = 20


def with_segments(model: Miniclusters) -> Miniclusters:
    """Each becomes a parent. Among hundreds of clusters, one is large enough if the others are no larger."""
    retained, counts = model.retained, [member.moments.count for member in model.members]
    fewest = max(RECURRING_ROWS, min(RECURRING_SHARE * (sum(counts) + retained.count), SMALL * max(counts)))
    if retained.count < fewest:
        return model
    rows, taken = filled_from_neighbours(retained.rows, retained.rows), np.zeros(len(retained.rows), bool)
    grown = model
    for group in segments(model, rows, fewest / retained.weight)[: MAX_MINICLUSTERS - len(model.members)]:
        born = model.minicluster_of(Moments.of(rows[group]).weighted(retained.weight), len(grown.limits))
        grown = replace(
            grown, members=(*grown.members, born), limits=(*grown.limits, born.gaussian.log_determinant)
        )
        taken[group] = True
    grown = replace(grown, retained=retained.without(taken))
    return reoffer(grown, list(range(len(model.members), len(grown.members))))


def segments(model: Miniclusters, rows: Floats, fewest: float, least_apart: float = APART) -> Sequence[Ints]:
    """Among complete `rows` that the model does not explain, the groups of at least `fewest`."""
    cores = dense_cores(rows, FINE_PTS, model.allowance, fewest)
    groups = settled(rows, cores, model.allowance, model.settings.alpha) if cores else []
    clusters = [member.gaussian for member in model.initial]
    means, covariances = (
        np.array([getattr(each, part) for each in clusters]) for part in ("mean", "covariance")
    )
    found = []
    for group in groups:
        own = model.allowance.gaussian(Moments.of(rows[group]))
        distance, ours, theirs = deviations_between(own.mean, own.covariance, means, covariances)
        apart = distance / (ours + theirs)
        beside = apart.argmin()
        if len(group) >= fewest and apart[beside] >= least_apart and ours[beside] <= _WIDEST * theirs[beside]:
            found.append(group)
    return found
