"""Distance to the nearest k-means centre.

It works where clusters are round and of like size, and is the cheapest method: a row costs one distance
for each centre.
"""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import Scores
from sdcor_spark.core.source import Source
from sdcor_spark.errors import InputError
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import PointsDetector, ReferenceSettings, fence
from sdcor_spark.settings import between, setting

_REFERENCE_ROWS = 5_000
_CLUSTERS = 8
_ROWS_PER_CLUSTER = 10
_STARTS = 3
_TRIMS = 4
_TINY_SHARE_OF_MEAN = 0.1
# A centre is a mean, so rounding leaves it this far, relative to its size, from a pile of copies.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class KMeansSettings(ReferenceSettings):
    n_clusters: int | None = setting(None, "How many clusters to make. Chosen if absent.", between(1, 1_000))


@dataclass(frozen=True)
class KMeansDetector(PointsDetector):
    name: ClassVar = "kmeans"
    settings_class: ClassVar = KMeansSettings

    @classmethod
    def fit(cls, source: Source, settings: KMeansSettings) -> Self:
        rows = settings.reference(source.sample, _REFERENCE_ROWS)
        wanted = settings.n_clusters or min(_CLUSTERS, -(-len(rows) // _ROWS_PER_CLUSTER))
        if settings.n_clusters and wanted > (distinct := len(np.unique(rows, axis=0))):
            raise InputError(
                f"n_clusters is {wanted}, but the sample has {distinct} distinct rows; lower it."
            )
        centres = _centres(rows, wanted, int(settings.random(1).integers(2**31)))
        distances = Neighbours(centres).nearest(rows, 1).distance[:, 0]
        rounding = _ROUNDING * np.abs(centres).max()
        return cls(max(fence(np.where(distances > rounding, distances, 0.0)), rounding), centres)

    @property
    def clusters(self) -> int:
        return len(self.points)

    def score(self, rows: Floats) -> Scores:
        found = self.search.nearest(rows, 1)
        return Scores(found.distance[:, 0], found.index[:, 0])

    def chosen_settings(self) -> dict[str, Any]:
        return {"n_clusters": self.clusters}


def _centres(rows: Floats, wanted: int, seed: int) -> Floats:
    """A far outlier wins its own centre and would score 0, so tiny clusters go and the rest are refitted."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    for _ in range(_TRIMS):
        count = min(wanted, len(np.unique(rows, axis=0)))
        # It warns of empty clusters, which are dropped here.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = KMeans(count, n_init=_STARTS, random_state=seed).fit(rows)
        sizes = np.bincount(fitted.labels_, minlength=count)
        kept = sizes >= min(max(2, _TINY_SHARE_OF_MEAN * sizes.mean()), sizes.max())
        if kept.all():
            break
        rows = rows[kept[fitted.labels_]]
    return fitted.cluster_centers_[kept]
