"""The retained-set steps: offer its rows again, and turn its dense parts into new miniclusters."""

from dataclasses import replace

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.sdcor.miniclusters import SMALL, Miniclusters, offer
from sdcor_spark.core.stats.dbscan import dbscan
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.core.stats.nearest import nearest

MAX_MINICLUSTERS = 1_000
# In radii of the parent. A dense group further out is a segment of its own, or a burst of faults.
_REACH = 1.5
_MOST_FOR_A_PARENT = 32
_MAX_OFFERS = 10
_MAX_PARTS = 8


def reoffer(model: Miniclusters, changed: list[int]) -> Miniclusters:
    """Offer the retained set to the miniclusters that just changed, until none does."""
    for _ in range(_MAX_OFFERS):
        retained = model.retained
        if not (changed and len(retained.rows)):
            break
        gaussians = [model.members[number].gaussian for number in changed]
        absorbed, taken = offer(gaussians, model.settings.alpha, retained.rows)
        gains = {changed[place]: moments.weighted(retained.weight) for place, moments in absorbed.items()}
        model, changed = replace(model.absorbing(gains), retained=retained.without(taken)), list(gains)
    return model


def grow(model: Miniclusters) -> Miniclusters:
    """Run DBSCAN on the retained set. Each cluster that is small enough, or splits so, joins its parent."""
    retained = model.retained
    whole = np.flatnonzero(~np.isnan(retained.rows).any(axis=1))
    labels = _dense_parts(model, retained.rows[whole])
    members, initial, taken = list(model.members), model.initial, np.zeros(len(retained.rows), bool)
    for label in range(labels.max(initial=-1) + 1):
        own = whole[labels == label]
        rows = retained.rows[own]
        if len(rows) <= rows.shape[1] or len(members) >= MAX_MINICLUSTERS:
            continue
        found = nearest([each.gaussian for each in initial], rows.mean(axis=0, keepdims=True))
        parent = int(found.index[0])
        reach = _REACH * model.settings.alpha * np.sqrt(initial[parent].gaussian.components)
        if found.distance[0] > reach or sum(each.parent == parent for each in members) >= _MOST_FOR_A_PARENT:
            continue
        for part in _parts_within_limit(model, rows, model.limits[parent]):
            born = model.minicluster_of(
                Moments.of(retained.rows[own[part]]).weighted(retained.weight), parent
            )
            # One born in thin noise would swell without end, and take its parent's rows.
            if born.log_density >= initial[parent].log_density + np.log(SMALL):
                members.append(born)
                taken[own[part]] = True
    return replace(model, members=tuple(members), retained=retained.without(taken))


def _dense_parts(model: Miniclusters, rows: Floats) -> Ints:
    return dbscan(rows, model.settings.eps_coefficient * model.eps, model.min_pts)


def _parts_within_limit(model: Miniclusters, rows: Floats, limit: float) -> list[Ints]:
    """The fewest k-means parts that are each non-singular, within the limit and in one piece; or none."""

    def small_enough(part: Floats) -> bool:
        return len(part) > part.shape[1] and model.gaussian_of(Moments.of(part)).log_determinant <= limit

    if small_enough(rows):
        return [np.arange(len(rows))]
    # Here, because executors import this module and need only NumPy. scikit-learn takes far longer to load.
    from scipy.cluster.vq import kmeans, vq

    for count in range(2, min(len(rows) // (rows.shape[1] + 1), _MAX_PARTS) + 1):
        centres, _ = kmeans(rows, count, iter=1, seed=model.settings.random(8, count))
        labels, _ = vq(rows, centres)
        parts: list[Ints] = [np.flatnonzero(labels == label) for label in range(count)]
        if all(small_enough(rows[part]) and _dense_parts(model, rows[part]).max() < 1 for part in parts):
            return parts
    return []
