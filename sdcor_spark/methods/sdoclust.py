"""SDOclust (Iglesias, Zseby, Hartl and Zimek, 2023): SDO's score, and clusters of connected observers.

It finds clusters of any shape with no settings, and joins clusters that touch. A row costs one search
of the observers, whose number levels off at a few thousand.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from sdcor_spark.core.arrays import Floats, Ints, blocks
from sdcor_spark.core.detector import NO_CLUSTER, Scores
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import by_size, majority
from sdcor_spark.methods.sdo import MAX_OBSERVERS, SDODetector, SDOSettings, outlierness

_FEWEST_LINKS = 8
_LINK_SHARE = 0.05
_OWN_REACH = 0.6
_LARGEST_DROPPED = 3


@dataclass(frozen=True)
class SDOclustSettings(SDOSettings):
    pass


@dataclass(frozen=True)
class SDOclustDetector(SDODetector):
    name: ClassVar = "sdoclust"
    settings_class: ClassVar = SDOclustSettings
    extra_columns: ClassVar = {"membership": float}
    # Tracing a cluster's shape takes all the observers that the authors' formula gives.
    most_observers: ClassVar = MAX_OBSERVERS

    labels: Ints  # of the observers; NO_CLUSTER for those in a dropped component

    @classmethod
    def of_observers(cls, cut: float, active: Floats, drawn: int, neighbours: int) -> Self:
        return cls(cut, active, drawn, neighbours, observer_clusters(active))

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def _voters(self) -> Neighbours:
        return Neighbours(self.points[self.labels != NO_CLUSTER])

    def score(self, rows: Floats) -> Scores:
        found = self.search.others(rows, self.neighbours)
        votes = self.labels[found.index]
        cluster, membership = majority(votes)
        spoilt = (votes == NO_CLUSTER).any(axis=1)
        voters = self._voters.others(rows[spoilt], self.neighbours).index
        cluster[spoilt], membership[spoilt] = majority(self.labels[self.labels != NO_CLUSTER][voters])
        return Scores(outlierness(found), cluster, {"membership": membership})


def observer_clusters(observers: Floats) -> Ints:
    """Connected components, largest first, where two observers link when each is within the other's reach."""
    count = len(observers)
    links = min(max(_FEWEST_LINKS, int(_LINK_SHARE * count)), count - 1)
    parts = list(blocks(count, count))
    own = np.concatenate(
        [np.partition(cdist(observers[b], observers), links)[:, links].copy() for b in parts]
    )
    # Never zero, so that coincident observers link.
    reach = np.maximum(_OWN_REACH * own + (1 - _OWN_REACH) * own.mean(), np.finfo(float).tiny)
    linked = [
        sparse.csr_matrix(cdist(observers[b], observers) < np.minimum(reach[b, None], reach)) for b in parts
    ]
    _, component = connected_components(sparse.vstack(linked), directed=False)
    sizes = np.bincount(component)
    kept = (sizes > _LARGEST_DROPPED) | (sizes.max() <= _LARGEST_DROPPED)
    return np.where(kept[component], by_size(component), NO_CLUSTER)
