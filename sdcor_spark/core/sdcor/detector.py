"""SDCOR (Naghavi Nozad, Amir Haeri and Folino, 2021): sample, seed, fold, finalise.

It works where normal rows form roughly elliptical clusters, and fails on rings and curves. Fitting is one
pass, and fitting and scoring each cost about p² a row.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from sdcor_spark.core.arrays import Floats, Ints, blocks
from sdcor_spark.core.detector import Blame, Detector, Scores
from sdcor_spark.core.reasons import gaussian_blame
from sdcor_spark.core.sdcor.finalise import FinalCluster, finalise
from sdcor_spark.core.sdcor.fold import Digest, digest, merge
from sdcor_spark.core.sdcor.history import History
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.seed import seed
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.sdcor.skew import Skew
from sdcor_spark.core.source import MIN_ROWS, Source
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.nearest import nearest
from sdcor_spark.core.threshold import distance_threshold

_WARM_UP_CHUNKS = 10
_TAIL_ROWS = 10_000


@dataclass(frozen=True)
class SDCORDetector(Detector):
    name: ClassVar = "sdcor"
    settings_class: ClassVar = SDCORSettings

    final: tuple[FinalCluster, ...]
    miniclusters: Miniclusters | None  # what an update goes on from; executors get none
    skew: Skew | None = None
    history: History | None = None  # never saved

    @classmethod
    def fit(cls, source: Source, settings: SDCORSettings) -> Self:
        seen = max(settings.rows_needed(source.rows), MIN_ROWS)
        allowance = Regulariser.of(source.sample, settings.standardize)
        seeded, seeding = seed(source.sample[:seen], settings, allowance)
        history = History.of(seeding, fold(seeded, replace(source, sample=source.sample[seen:])))
        return cls(finalise(history.last), history.last, history=history)

    @property
    def gaussians(self) -> list[Gaussian]:
        return [cluster.gaussian for cluster in self.final]

    @property
    def clusters(self) -> int:
        return len(self.final)

    def score(self, rows: Floats) -> Scores:
        found = nearest([cluster.shortened or cluster.gaussian for cluster in self.final], rows)
        stretch = self.skew.stretch(rows, found.index) if self.skew else 1.0
        return Scores(found.distance / stretch, found.index)

    def calibrated(self, sample: Floats) -> Self:
        assert self.miniclusters is not None
        plain, some = replace(self, skew=None), sample[:_TAIL_ROWS]
        if not self.miniclusters.settings.standardize:
            return plain
        if not (skew := Skew.of(self.gaussians, some, plain.score(some).cluster)):
            return plain
        found = plain.score(sample)
        cut = distance_threshold(found.score, sample.shape[1])
        return replace(self, skew=skew.calibrated(sample, found.cluster, found.score, cut))

    def default_threshold(self, sample_scores: Floats, width: int) -> float:
        return self.skew.threshold if self.skew else distance_threshold(sample_scores, width)

    def blame(self, rows: Floats, cluster: Ints) -> Blame:
        return gaussian_blame(self.gaussians, rows, cluster)

    def chosen_settings(self) -> dict[str, Any]:
        assert self.miniclusters is not None
        chosen = {"eps": self.miniclusters.eps, "min_pts": self.miniclusters.min_pts}
        # Density depends on the sample's size, so the two hold only at the rate that they were chosen at.
        rate = self.miniclusters.settings.sample_rate
        return chosen if rate is None else chosen | {"sample_rate": rate}

    def for_scoring(self) -> Self:
        return replace(self, miniclusters=None, history=None)


def fold(model: Miniclusters, source: Source) -> Iterator[Miniclusters]:
    """The model as it starts, and after each chunk.

    The sample goes first, so the model is close to settled before any partition meets it, however the
    table is sorted.
    """
    settings, sample = model.settings, source.sample
    yield model
    # Every merge factorises each covariance, which is worth doing only for enough rows to change it.
    fewest = 2 * len(model.members) * sample.shape[1]
    size = settings.chunk_size or max(-(-len(sample) // _WARM_UP_CHUNKS), fewest)
    for number, chunk in enumerate(blocks(len(sample), 1, size)):
        model = merge(
            model, digest(model.gaussians, settings.alpha, [sample[chunk]], settings.random(3, number))
        )
        yield model

    settled = model.gaussians

    def digest_partition(number: int, partition: Iterator[Floats]) -> Digest:
        return digest(settled, settings.alpha, partition, settings.random(4, number))

    for partition_digest in source.reduce_rest(digest_partition, operator.add):
        model = merge(model, partition_digest)
        yield model
