"""Micro-partition filtering (Bilgin and Camurcu). The steps are theirs; the formulas are a reconstruction.

Cut a similarity graph into many small parts, remove the tiny ones, and cut the rest into clusters of any
size. A row scores by how unlike it is to the nearest rows that stayed. It is the method for sparse rows.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from sdcor_spark.core.arrays import Ints, Matrix
from sdcor_spark.core.detector import HUGE, Scores
from sdcor_spark.core.source import Source
from sdcor_spark.errors import InputError
from sdcor_spark.methods.documents import UNRELATED, Documents, distance, holds_infinity
from sdcor_spark.methods.graph_cut import Graph, coarse_cut, fine_cut
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import (
    FencedDetector,
    NeighbourSettings,
    by_size,
    fence,
    majority,
    neighbour_count,
    usual_distance,
)
from sdcor_spark.methods.space import Space
from sdcor_spark.settings import between, one_of, setting

_REFERENCE_ROWS = 5_000
_DENSE_REFERENCE_ROWS = 2_000
_NEIGHBOURS = 10
_ROWS_PER_PART = 4
# A sparse row that shares no term with the others is a stray, however loose the rest are.
_SHARES_NOTHING = (2 * UNRELATED) ** -0.5


@dataclass(frozen=True)
class MicroPartitionSettings(NeighbourSettings):
    n_clusters: int | None = setting(None, "How many clusters to make. Chosen if absent.", between(1, 200))
    similarity: str | None = setting(
        None,
        "How sparse rows are compared: by cosine if absent. Dense rows are compared by distance.",
        one_of("cosine", "jaccard"),
    )
    objective: str = setting(
        "association",
        "What the micro-partitions maximise: the ratio association or the normalised cut's association.",
        one_of("association", "normalised"),
    )
    tiny_rows: int = setting(1, "Micro-partitions of at most this many rows are removed.", between(0, 100))


@dataclass(frozen=True)
class MicroPartitionDetector(FencedDetector):
    name: ClassVar = "micropartition"
    settings_class: ClassVar = MicroPartitionSettings
    takes_sparse: ClassVar = True

    kept: Space
    labels: Ints
    neighbours: int

    @classmethod
    def fit(cls, source: Source, settings: MicroPartitionSettings) -> Self:
        space, k = _reference(source.sample, settings)
        # Copies are one vertex, or they would fill each other's lists of neighbours.
        firsts, vertex = np.unique(space.search.nearest(space.rows, 1).index[:, 0], return_inverse=True)
        distinct = space.only(firsts)
        graph = Graph.of(distinct.graph(k, relative=True), settings.objective == "normalised")
        part = fine_cut(graph, -(-len(firsts) // _ROWS_PER_PART))[vertex]
        stays = np.bincount(part)[part] > settings.tiny_rows
        if not stays.any() or stays.sum() <= k:
            raise InputError(
                f"Only {stays.sum()} rows are in micro-partitions of over tiny_rows={settings.tiny_rows} "
                f"rows, too few for neighbours={k}; lower one of them."
            )
        staying, vertex = np.unique(vertex[stays], return_inverse=True)
        labels = _clusters(distinct.only(staying), k, settings)[vertex]
        detector = cls(np.inf, space.only(stays), labels, k)
        cut = fence(detector.score(space.rows).score)
        return replace(detector, cut=min(cut, _SHARES_NOTHING) if space.documents else cut)

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def sampled_rows(self) -> Matrix:
        """For plots, since a model keeps no sparse rows of its own."""
        return self.kept.rows

    def score(self, rows: Matrix) -> Scores:
        if sparse.issparse(rows) != bool(self.kept.documents):
            kind = "sparse" if self.kept.documents else "dense"
            raise InputError(f"This model learnt from {kind} rows; give it {kind} rows to score.")
        alike, index = self.kept.alike(rows, self.neighbours)
        score = distance(alike.mean(axis=1))
        if self.kept.documents:
            score[holds_infinity(rows)] = HUGE
        return Scores(score, majority(self.labels[index])[0])

    def chosen_settings(self) -> dict[str, Any]:
        return {"n_clusters": self.clusters, "neighbours": self.neighbours}

    def for_scoring(self) -> Self:
        return replace(self, kept=self.kept.only(np.arange(len(self.labels))))


def _reference(sample: Matrix, settings: MicroPartitionSettings) -> tuple[Space, int]:
    if sparse.issparse(sample):
        rows = sample[: settings.reference_rows or _REFERENCE_ROWS]
        k = neighbour_count(settings.neighbours, _NEIGHBOURS, rows.shape[0])
        return Space(None, Documents.of(rows, settings.similarity == "jaccard"), 1.0), k
    if settings.similarity:
        raise InputError(f"similarity={settings.similarity} needs sparse vectors; drop it for dense columns.")
    rows = settings.reference(sample, _DENSE_REFERENCE_ROWS)
    k = neighbour_count(settings.neighbours, _NEIGHBOURS, len(rows))
    return Space(rows, None, usual_distance(Neighbours(rows).others(rows, k).distance[:, -1])), k


def _clusters(space: Space, k: int, settings: MicroPartitionSettings) -> Ints:
    """Numbered from the largest. The normalised cut lets a loose cluster count as much as a tight one."""
    count = space.rows.shape[0]
    if (settings.n_clusters or 0) > count:
        raise InputError(f"n_clusters is {settings.n_clusters}, but {count} distinct rows remain; lower it.")
    graph = Graph.of(space.graph(k), normalised=True)
    # Topics overlap, so the jump after a single cluster would hide every other.
    fewest = 2 if space.documents else 1
    return by_size(coarse_cut(graph, settings.n_clusters, int(settings.random(1).integers(2**31)), fewest))
