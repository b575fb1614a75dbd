"""Choosing DBSCAN's eps and min_pts. A manual value always wins."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.sdcor.swarm import swarm_search
from sdcor_spark.core.stats.dbscan import k_distances
from sdcor_spark.core.stats.quantiles import quantile

_MIN_PTS_SHARE = 0.01
_FEWEST_PTS = 5
# Wide enough for the sparsest cluster. Denser ones that it joins are cut apart again along their valleys.
_AUTO_QUANTILE = 0.98
_SMALLEST_EPS = 1e-6
# Keeps rows that lie exactly eps apart on the same side of it in any unit.
_MARGIN = 1 + 1e-6


@dataclass(frozen=True)
class Choice:
    eps: float
    min_pts: int
    k_distances: Floats  # each row's, at min_pts
    swarm_costs: Floats  # the best cost after each round; empty unless the swarm ran


def choose(rows: Floats, settings: SDCORSettings) -> Choice:
    min_pts = settings.min_pts or min(max(_FEWEST_PTS, round(_MIN_PTS_SHARE * len(rows))), len(rows))
    distances = k_distances(rows, min_pts)
    eps = float(quantile(distances, _AUTO_QUANTILE)) if settings.eps_search == "auto" else knee(distances)
    costs: Floats = np.empty(0)
    if settings.eps_search == "pso" and not (settings.eps and settings.min_pts):
        eps, min_pts, costs = swarm_search(rows, settings, eps, min_pts)
        distances = k_distances(rows, min_pts)
    return Choice(settings.eps or max(eps * _MARGIN, _SMALLEST_EPS), min_pts, distances, costs)


def knee(distances: Floats) -> float:
    """The valley of the k-distance graph: where the sorted curve lies furthest below its chord."""
    # One wild row would otherwise set the chord, and put the valley at the curve's very end.
    curve = np.sort(distances)[: int(np.ceil(0.995 * len(distances)))]
    return float(curve[(np.linspace(curve[0], curve[-1], len(curve)) - curve).argmax()])
