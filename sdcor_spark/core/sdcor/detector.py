"""SDCOR (Naghavi Nozad, Amir Haeri and Folino, 2021): sample, seed, fold, finalise.

It works where normal rows form roughly elliptical clusters, and fails on rings and curves. Fitting is one
pass, and fitting and scoring each cost about p² a row. `model.fitting` then calibrates it, as any method.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, take_rows
from sdcor_spark.core.detector import Blame, Detector, Digester, Scores
from sdcor_spark.core.reasons import gaussian_blame
from sdcor_spark.core.sdcor.finalise import FinalCluster, finalise
from sdcor_spark.core.sdcor.fold import Digest, digest, fold_sample, merge
from sdcor_spark.core.sdcor.history import History
from sdcor_spark.core.sdcor.miniclusters import SMALL, Miniclusters
from sdcor_spark.core.sdcor.regularisation import Regulariser, shrinkage
from sdcor_spark.core.sdcor.seed import seed
from sdcor_spark.core.sdcor.segments import with_segments
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.sdcor.skew import Skew
from sdcor_spark.core.source import MIN_ROWS, Source
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.nearest import nearest
from sdcor_spark.core.threshold import distance_threshold


@dataclass(frozen=True)
class SDCORDetector(Detector):
    name: ClassVar = "sdcor"
    settings_class: ClassVar = SDCORSettings
    takes_checks: ClassVar = True

    final: tuple[FinalCluster, ...]
    miniclusters: Miniclusters | None  # what an update goes on from; executors get none
    skew: Skew | None = None
    history: History | None = None  # never saved

    @classmethod
    def fit(cls, source: Source, settings: SDCORSettings) -> "SDCORDetector":
        return cls.fold(source, settings).finished()

    @classmethod
    def fold(cls, source: Source, settings: SDCORSettings) -> "SDCORFold":
        seeding_rows = max(settings.rows_needed(source.rows), MIN_ROWS)
        sample, rest_of_sample = source.sample[:seeding_rows], source.sample[seeding_rows:]

        model, seeding = seed(sample, settings, Regulariser.of(source.sample, settings.standardize))
        history = History(seeding, {0: model})
        model = fold_sample(model, rest_of_sample, history.record)
        if settings.standardize:
            model = with_segments(model)
        return SDCORFold(model, history)

    @property
    def gaussians(self) -> list[Gaussian]:
        return [cluster.gaussian for cluster in self.final]

    @property
    def clusters(self) -> int:
        return len(self.final)

    @property
    def working_width(self) -> int:
        return self.clusters

    @property
    def small_clusters(self) -> list[int]:
        largest = max((cluster.count for cluster in self.final), default=0)
        return [number for number, cluster in enumerate(self.final) if cluster.count < SMALL * largest]

    def score(self, rows: Floats) -> Scores:
        found = nearest([cluster.for_scores for cluster in self.final], rows)
        stretch = self.skew.stretch(rows, found.index) if self.skew else None
        return Scores(found.distance if stretch is None else found.distance / stretch, found.index)

    def from_large_clusters(self, rows: Floats, found: Scores) -> Floats:
        if not (small := self.small_clusters):
            return found.score
        large = [each.for_scores for number, each in enumerate(self.final) if number not in small]
        distance, own = found.score.copy(), np.flatnonzero(np.isin(found.cluster, small))
        if len(own):
            distance[own] = nearest(large, take_rows(rows, own)).distance
        return distance

    def as_if_unseen(self, scores: Floats, cluster: Ints) -> Floats:
        """Among few rows for their width, each pulls the covariance toward itself (Sherman and Morrison)."""
        if not self.final:
            return scores
        counts, width = np.array([each.count for each in self.final]), len(self.final[0].gaussian.mean)
        pull = (1 - shrinkage(width, counts)) * width / counts
        return scores / np.sqrt(1 - pull)[cluster]

    def default_threshold(self, sample_scores: Floats, width: int) -> float:
        return distance_threshold(sample_scores, width)

    def blame(self, rows: Floats, cluster: Ints) -> Blame:
        return gaussian_blame(self.gaussians, rows, cluster)

    def chosen_settings(self) -> dict[str, Any]:
        if self.miniclusters is None:
            return {}
        chosen = {"eps": self.miniclusters.eps, "min_pts": self.miniclusters.min_pts}
        # Density depends on the sample's size, so the two hold only at the rate that they were chosen at.
        rate = self.miniclusters.settings.sample_rate
        return chosen if rate is None else chosen | {"sample_rate": rate}

    def for_scoring(self) -> Self:
        return replace(self, miniclusters=None, history=None)


@dataclass(frozen=True)
class SDCORFold:
    model: Miniclusters
    history: History | None = None

    @property
    def digester(self) -> Digester:
        return partial(digest, self.model.gaussians, self.model.settings.alpha)

    @property
    def takes_a_share(self) -> bool:
        """The paper's own fit takes every row."""
        return self.model.settings.standardize

    def merged(self, digest: Digest) -> Self:
        model = merge(self.model, digest)
        if self.history:
            self.history.record(model)
        return replace(self, model=model)

    def finished(self) -> SDCORDetector:
        history = self.history.ending_with(self.model) if self.history else None
        return SDCORDetector(finalise(self.model), self.model, history=history)
