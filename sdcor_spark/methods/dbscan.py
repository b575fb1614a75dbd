"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996) on the reference rows: the distance to a core row.

It finds clusters of any shape at one density, and its noise is what is flagged. A row costs one search of
the reference rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.detector import NO_CLUSTER, Scores
from sdcor_spark.core.source import Source
from sdcor_spark.core.stats.dbscan import dbscan
from sdcor_spark.errors import InputError
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import (
    MAX_NEIGHBOURS,
    PointsDetector,
    ReferenceSettings,
    fence,
    neighbour_count,
)
from sdcor_spark.settings import POSITIVE, between, setting

_REFERENCE_ROWS = 2_000
_MIN_PTS = 10
_FENCE_STEPS = 1.0
_ROLES = np.array(["noise", "border", "core"], object)


@dataclass(frozen=True)
class DBSCANSettings(ReferenceSettings):
    eps: float | None = setting(
        None, "DBSCAN's radius, in standardised units unless standardize is off. Chosen if absent.", POSITIVE
    )
    min_pts: int | None = setting(
        None, "Reference rows within eps that make a row dense. Chosen if absent.", between(2, MAX_NEIGHBOURS)
    )


@dataclass(frozen=True)
class DBSCANDetector(PointsDetector):
    name: ClassVar = "dbscan"
    settings_class: ClassVar = DBSCANSettings
    extra_columns: ClassVar = {"role": str}

    min_pts: int
    core: Bools
    labels: Ints  # of the core points, and NO_CLUSTER for the others

    @classmethod
    def fit(cls, source: Source, settings: DBSCANSettings) -> Self:
        points = settings.reference(source.sample, _REFERENCE_ROWS)
        min_pts = neighbour_count(settings.min_pts, _MIN_PTS, len(points), "min_pts")
        reach = Neighbours(points).nearest(points, min_pts).distance[:, -1]
        eps = settings.eps or fence(reach, _FENCE_STEPS)
        core = reach <= eps
        if not core.any():
            raise InputError(
                f"None of {len(points):,} sampled rows has min_pts={min_pts} rows within eps={eps:g}; "
                f"raise eps above {reach.min():.3g}, lower min_pts, or leave them unset."
            )
        labels = np.full(len(points), NO_CLUSTER)
        labels[core] = dbscan(points[core], eps, 1, reach[core])
        return cls(eps, points, min_pts, core, labels)

    @property
    def eps(self) -> float:
        return self.cut

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def working_width(self) -> int:
        return self.min_pts

    @cached_property
    def _core_search(self) -> Neighbours:
        return Neighbours(self.points[self.core])

    def score(self, rows: Floats) -> Scores:
        found = self.search.others(rows, self.min_pts - 1)
        dense = found.distance[:, -1] <= self.eps
        to_core = np.where(self.core[found.index], found.distance, np.inf)
        distance = to_core.min(axis=1)
        cluster = self.labels[found.index[np.arange(len(rows)), to_core.argmin(axis=1)]]

        unsettled = distance > self.eps
        nearest = self._core_search.nearest(rows[unsettled], 1)
        distance[unsettled] = nearest.distance[:, 0]
        cluster[unsettled] = self.labels[self.core][nearest.index[:, 0]]

        distance[dense] = distance[dense].clip(max=self.eps)  # a core row is never noise
        reached = distance <= self.eps
        role = _ROLES[reached.astype(int) + dense]
        return Scores(distance, np.where(reached, cluster, NO_CLUSTER), {"role": role})

    def chosen_settings(self) -> dict[str, Any]:
        return {"eps": self.eps, "min_pts": self.min_pts}
