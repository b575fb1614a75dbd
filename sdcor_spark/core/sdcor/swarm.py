"""The authors' particle swarm over eps and min_pts. It runs on a bounded part of the sample."""

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.stats.dbscan import NOISE

_ROWS = 600


def swarm_search(
    rows: Floats, settings: SDCORSettings, eps: float, min_pts: int
) -> tuple[float, int, Floats]:
    """The best eps and min_pts for `rows`, and the best cost after each round.

    One particle starts at the values given, and they stand if no position has a finite cost.
    """
    from scipy.spatial.distance import cdist  # here, because executors import this module
    from sklearn.cluster import DBSCAN

    part = rows[:_ROWS]
    distances = cdist(part, part)

    def thinned(count: float) -> int:
        """The count that means the same density in the part."""
        return min(max(2, round(count * len(part) / len(rows))), len(part))

    def cost(position: Floats) -> float:
        clustering = DBSCAN(position[0], min_samples=thinned(position[1]), metric="precomputed")
        return clustering_cost(part, distances, clustering.fit_predict(distances))

    fewest = min(max(2, int(np.log(len(rows)))), settings.swarm_max_min_pts)
    spans = np.sort(distances, axis=1)[:, thinned(fewest) - 1].clip(np.finfo(float).tiny)
    low = np.array([settings.eps or spans.min(), settings.min_pts or fewest])
    high = np.array([settings.eps or spans.max(), settings.min_pts or settings.swarm_max_min_pts])
    high[1] = settings.min_pts or max(low[1], min(high[1], len(rows) // 2))

    random = settings.random(5)
    positions = random.uniform(low, high, (settings.swarm_particles, 2))
    positions[0] = np.clip([eps, min_pts], low, high)
    velocities, bests = np.zeros_like(positions), positions.copy()
    best_costs = np.array([cost(position) for position in positions])
    history = np.empty(settings.swarm_rounds)
    for number in range(settings.swarm_rounds):
        own, shared = random.random((2, *positions.shape))
        velocities *= settings.swarm_inertia * settings.swarm_damping**number
        velocities += settings.swarm_own_pull * own * (bests - positions)
        velocities += settings.swarm_shared_pull * shared * (bests[best_costs.argmin()] - positions)
        positions = np.clip(positions + velocities, low, high)
        costs = np.array([cost(position) for position in positions])
        better = costs < best_costs
        bests[better], best_costs[better] = positions[better], costs[better]
        history[number] = best_costs.min()
    if np.isfinite(best_costs.min()):
        eps, min_pts = bests[best_costs.argmin()]
    return float(eps), round(min_pts), history


def clustering_cost(rows: Floats, distances: Floats, labels: Ints) -> float:
    """Davies-Bouldin index + CS index + share of noise, with the noise as one more group."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    noise = float(np.mean(labels == NOISE))
    if not 0 < noise < 1 or min(map(len, groups[1:])) <= rows.shape[1]:
        return np.inf
    centres = np.array([rows[group].mean(axis=0) for group in groups])
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.fill_diagonal(apart, np.inf)
    if not apart.all():
        return np.inf
    radii = np.array(
        [np.linalg.norm(rows[group] - rows[group].mean(axis=0), axis=1).mean() for group in groups]
    )
    davies_bouldin = ((radii[:, None] + radii) / apart).max(axis=1).mean()
    diameters = sum(distances[np.ix_(group, group)].max(axis=1).mean() for group in groups)
    return float(davies_bouldin + diameters / apart.min(axis=1).sum() + noise)
