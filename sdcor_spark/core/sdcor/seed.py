"""The first miniclusters: the dense, common clusters of a sample."""

from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, has_gaps
from sdcor_spark.core.sdcor.dense_groups import FINE_PTS, dense_cores, settled
from sdcor_spark.core.sdcor.eps_search import choose
from sdcor_spark.core.sdcor.lobes import lobes
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.stats.dbscan import NOISE, dbscan, squared_distance_blocks
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.errors import InputError

_EM_ROUNDS = 15
# A correlation that moves less than this in a round is far inside its own sampling error.
_EM_SETTLED = 1e-3


@dataclass(frozen=True)
class Seeding:
    """What DBSCAN saw and decided."""

    rows: Floats  # with any gaps filled
    labels: Ints
    k_distances: Floats
    swarm_costs: Floats  # the best cost after each round; empty unless the swarm ran


def seed(rows: Floats, settings: SDCORSettings, allowance: Regulariser) -> tuple[Miniclusters, Seeding]:
    whole = filled_from_neighbours(rows, rows)
    choice = choose(whole, settings)
    labels = dbscan(whole, choice.eps, choice.min_pts, choice.k_distances)
    if (labels == NOISE).all():
        raise InputError(
            f"DBSCAN finds no cluster in {len(rows):,} sampled rows with eps={choice.eps:g} and "
            f"min_pts={choice.min_pts}; raise eps or sample_rate, lower min_pts, or leave them unset."
        )
    clustered = np.flatnonzero(labels != NOISE)
    min_pts = FINE_PTS if _has_tiny_clusters(whole, choice.min_pts) else max(2, choice.min_pts)
    cores = dense_cores(whole[clustered], min_pts, allowance)
    groups = settled(whole, [clustered[core] for core in cores], allowance, settings.alpha)
    if settings.standardize:  # k-means in the columns' own units would see only the widest
        groups = [lobe for group in groups for lobe in lobes(whole, group, allowance)]

    empty = RetainedSet.empty(rows.shape[1])
    model = Miniclusters(settings, choice.eps, choice.min_pts, allowance, (), (), empty)
    members = tuple(
        model.minicluster_of(_moments(model, rows[group], whole[group]), parent)
        for parent, group in enumerate(groups)
    )
    model = replace(
        model,
        members=members,
        limits=tuple(member.gaussian.log_determinant for member in members),
        retained=empty + RetainedSet.of(np.delete(rows, np.concatenate(groups), axis=0), settings.random(1)),
    )
    return model, Seeding(whole, labels, choice.k_distances, choice.swarm_costs)


def _has_tiny_clusters(rows: Floats, min_pts: int) -> bool:
    """Whether most rows' `min_pts` neighbours lie much further off than their nearest few suggest."""
    if not FINE_PTS < min_pts < len(rows):
        return False
    nearest = np.partition(next(squared_distance_blocks(rows, rows)), min_pts - 1)[:, :min_pts]
    squared = np.sort(nearest)
    near, far = np.sqrt(np.median(squared[:, [FINE_PTS - 1, min_pts - 1]], axis=0).clip(0))
    return bool(0 < 2 * near * (min_pts / (FINE_PTS - 1)) ** (1 / rows.shape[1]) < far)


def _moments(model: Miniclusters, rows: Floats, whole: Floats) -> Moments:
    """Borrowed values blur the links between columns, so EM on the real values takes over from them."""
    moments = Moments.of(whole)
    for _ in range(_EM_ROUNDS if has_gaps(rows) else 0):
        before, moments = moments, model.gaussian_of(moments).moments(rows)
        deviations = np.sqrt(moments.scatter.diagonal().clip(0))
        if (np.abs(moments.scatter - before.scatter) <= _EM_SETTLED * np.outer(deviations, deviations)).all():
            break
    return moments
