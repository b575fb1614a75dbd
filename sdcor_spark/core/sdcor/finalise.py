"""From miniclusters to final clusters: one for each parent, by regeneration and pruning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.sdcor.long_axes import shortened
from sdcor_spark.core.sdcor.miniclusters import SMALL, Minicluster, Miniclusters
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_REGENERATED_ROWS = 5_000
# In volumes of the parent's limit. A minicluster that feeds on noise grows without end.
_SWOLLEN = 4.0


@dataclass(frozen=True)
class FinalCluster:
    gaussian: Gaussian
    count: float
    shortened: Gaussian | None  # scores are measured with this, if the cluster has long axes

    @property
    def for_scores(self) -> Gaussian:
        return self.shortened or self.gaussian


def families(model: Miniclusters) -> list[list[Minicluster]]:
    return [
        [member for member in model.members if member.parent == parent] for parent in range(len(model.limits))
    ]


def finalise(model: Miniclusters) -> tuple[FinalCluster, ...]:
    return tuple(_final_cluster(model, without_bursts(model, family)) for family in families(model))


def regenerated(model: Miniclusters, family: Sequence[Minicluster]) -> Floats:
    """Gaussian points from each of a parent's miniclusters, less those far from the pool."""
    random, width = model.settings.random(2, family[0].parent), len(model.floor)
    rate = _REGENERATED_ROWS / sum(member.moments.count for member in family)
    pool = np.concatenate(
        [
            random.multivariate_normal(
                member.gaussian.mean,
                Gaussian.of(member.moments.mean, member.moments.covariance, model.floor).covariance,
                max(width + 1, math.ceil(rate * member.moments.count)),
                method="cholesky",
            )
            for member in family
        ]
    )
    squared = model.allowance.gaussian(Moments.of(pool)).squared_distances(pool)
    return pool[squared <= max(model.settings.beta**2 * width, np.sort(squared)[width])]


def without_bursts(model: Miniclusters, family: Sequence[Minicluster]) -> list[Minicluster]:
    """A minicluster that is small or swollen holds outliers, and must not pull it."""
    first, *later = family
    return [first] + [
        member
        for member in later
        if member.moments.count >= SMALL * first.moments.count
        and member.gaussian.log_determinant <= model.limits[first.parent] + 2 * np.log(_SWOLLEN)
    ]


def _final_cluster(model: Miniclusters, family: Sequence[Minicluster]) -> FinalCluster:
    total = sum((member.moments for member in family[1:]), family[0].moments)
    gaussian, settings = family[0].gaussian, model.settings
    if len(family) > 1:
        pruned = Moments.of(regenerated(model, family))
        gaussian = model.gaussian_of(Moments(pruned.count, total.mean, pruned.scatter))
    short = shortened(gaussian, settings.variance_ratio) if settings.standardize else None
    return FinalCluster(gaussian, total.count, short)
