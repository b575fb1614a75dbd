"""Fit any method: scale the sample, let the method learn, count what the checks need, and calibrate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.distance_limit import crowd_together, distance_tail, gaussian_limit, leave_a_tie
from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.checks.registry import CHECKS
from sdcor_spark.checks.relations import typical
from sdcor_spark.checks.tails import ENDLESS
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.detector import HUGE, Detector, Fold
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.source import MIN_ROWS, Source, check_width
from sdcor_spark.core.sums import States, added
from sdcor_spark.core.threshold import share_threshold
from sdcor_spark.errors import InputError
from sdcor_spark.model.model import Model, learnable
from sdcor_spark.model.passes import Batch, Dataset, OnlySample, Reducer, totals
from sdcor_spark.model.ranking import Ranking
from sdcor_spark.model.rarity import CategoryRarity
from sdcor_spark.model.reducers import Counting, Digesting
from sdcor_spark.settings import Settings

# Such a value stands for infinity, as the largest double often does: its square would overflow.
_OVERFLOWING = 1e150
_REFERENCE_ROWS = 15_000
_PROBED_ROWS = 1_000
_REFERENCE_VALUES = 500_000

F = TypeVar("F", bound=Fold)


def fit_model(method: type[Detector], settings: Settings, data: Dataset) -> Model:
    return Folded.of(method, settings, data, CHECKS).calibrated(data.sample)


@dataclass(frozen=True)
class Folded:
    """A fit after its one pass. It has no limits yet."""

    model: Model
    checks: Checks | None
    counts: States | None  # of `Counting`
    totals: States  # of the reducers that rode on the pass

    @classmethod
    def of(
        cls,
        method: type[Detector],
        settings: Settings,
        data: Dataset,
        kinds: Sequence[type[Check]],
        also: Sequence[Reducer] = (),
    ) -> Self:
        checks = Checks.begin(kinds, data.sample) if uses_checks(method, settings) else None
        counting = Counting(checks or Checks(())) if not data.sample.layout.sparse else no_state
        model, (counts, *others) = fit_detector(method, settings, data, [counting, *also])
        return cls(model, checks, counts, States(others))

    def calibrated(self, sample: Cells) -> Model:
        """`sample` is uniform, as the one that began the fit need not have been."""
        model, counts = replace(self.model, checks=self.checks), self.counts
        if model.reference is not None:
            model = replace(model, reference=sample.matrix[: reference_size(sample.matrix.shape[1])].copy())
        if self.checks and counts:
            counts += Counting(self.checks).of_sample(sample)
            sample = replace(sample, layout=sample.layout.with_levels_of(counts[0]))
        return calibrated(model, sample, counts)


def fit_detector(
    method: type[Detector], settings: Settings, data: Dataset, reducers: Sequence[Reducer] = ()
) -> tuple[Model, States]:
    """A model that has no limits yet. A method that needs no pass lets the reducers see only the sample."""
    sample, scaling, reference = data.sample.matrix, None, None
    if not data.sample.layout.sparse:
        check_width(sample.shape[1])
        numbers = sample[:, : data.sample.layout.numeric_width]
        scaling = Scaling.of(np.where(np.abs(numbers) < _OVERFLOWING, numbers, np.nan), settings.standardize)
        reference = sample[: reference_size(sample.shape[1])].copy()
        if not numbers.shape[1]:
            model = Model(settings, scaling, SDCORDetector((), None), None, np.inf, data.rows, 0.0, reference)
            return model, totals(data, reducers)
    source = Source(data.rows, learnable(scaling, sample))
    if source.sample.shape[0] < MIN_ROWS:
        raise InputError(
            f"Only {source.sample.shape[0]} of {sample.shape[0]:,} sampled rows hold a finite feature value; "
            f"at least {MIN_ROWS} are needed to learn what is normal."
        )
    if fold := method.fold(source, settings):
        fold, states = folded_in(fold, data.read([Digesting.of(fold, scaling, data), *reducers]))
        detector = fold.finished()
    else:
        detector, states = method.fit(source, settings), totals(OnlySample(data.rows, data.sample), reducers)
    return Model(settings, scaling, detector, None, np.inf, data.rows, 0.0, reference), states


def folded_in(fold: F, partitions: Iterable[Sequence[Any]]) -> tuple[F, States]:
    """Each partition's first state is a digest, which the driver merges in turn. The others are added up."""
    total = None
    for digest, *others in partitions:
        fold = fold if digest is None else fold.merged(digest)
        total = added(total, States(others))
    return fold, total or States()


def no_state(batch: Batch) -> None:
    return None


def uses_checks(method: type[Detector], settings: Settings) -> bool:
    return method.takes_checks and settings.standardize


def reference_size(width: int) -> int:
    return min(_REFERENCE_ROWS, _REFERENCE_VALUES // max(width, 1))


def calibrated(model: Model, sample: Cells, counts: States | None = None, with_ranking: bool = True) -> Model:
    """With every limit read from a sample. Without what `Counting` counts, the checks stay as they are."""
    found = replace(model, categories=None, checks=None, accepted=()).score(sample.without_text())
    usable = found.score < HUGE
    if not usable.any():
        raise InputError("Every sampled row holds an infinite value; leave out the column that has them.")
    scores, cluster, matrix = found.score[usable], found.cluster[usable], sample.matrix
    width = len(model.scaling.centre) if model.scaling else matrix.shape[1]
    model = replace(model, profile=counts[0]) if counts else model

    if checks := model.checks:
        scores = model.detector.as_if_unseen(scores, cluster)
        limit = _gaussian_limit(model, matrix[usable], scores, cluster) if width else None
        trusted = scores <= (limit or np.inf)
        if counts:
            rows = sample[np.flatnonzero(usable)[trusted]]
            errors = _cluster_errors(model, rows.matrix, cluster[trusted]) if width else np.empty(0)
            clusters_suffice = bool(limit or model.detector.small_clusters)
            checks = checks.learn(Evidence(counts[0], rows, errors, clusters_suffice), States(counts[1:]))
            checks = checks.within_budget(sample) if sample.arrow else checks
        sound = trusted & ~checks.failing(sample.without_text())[usable]
        tail = distance_tail(scores, sound, width, limit) if width else ENDLESS
        ranking = _ranking(model, matrix) if width and with_ranking else None
        model = replace(model, checks=checks, tail=tail, threshold=THRESHOLD, ranking=ranking)
    else:
        model = replace(model, threshold=model.detector.default_threshold(scores, width))
        if matrix.shape[1] > width:
            headroom = max(model.threshold**2 - float(np.median(scores)) ** 2, model.threshold**2 / 2)
            rarity = CategoryRarity.of(matrix[usable, width:], cluster, model.detector.clusters, headroom)
            model = replace(model, categories=rarity)
    return with_threshold(model, sample)


def with_threshold(model: Model, sample: Cells) -> Model:
    """The user's own, if there is one, and the share of the sample that it flags."""
    scores, threshold = model.score(sample).score, model.threshold
    if model.settings.contamination:
        # Infinite rows take up part of the share, but can never push the cut above every other row.
        threshold = share_threshold(
            scores[scores < HUGE], model.settings.contamination - np.mean(scores >= HUGE)
        )
    elif model.settings.threshold is not None:
        threshold = model.settings.threshold
    return replace(model, threshold=threshold, flagged_share=float(np.mean(scores > threshold)))


def _gaussian_limit(model: Model, rows: Floats, distances: Floats, cluster: Ints) -> float | None:
    """Where the clusters are Gaussian, faults are known however many they are, and teach no check."""
    assert model.scaling is not None
    if not (limit := gaussian_limit(distances, len(model.scaling.centre))):
        return None
    far, scaled = distances > limit, model.scaled(rows)
    blame = model.detector.blame(scaled[far], cluster[far])
    excess = np.nan_to_num(np.sign(scaled[far] - blame.expected) * np.sqrt(blame.strength))
    return None if crowd_together(excess, cluster[far], len(rows)) or leave_a_tie(scaled, far) else limit


def _ranking(model: Model, sample: Floats) -> Ranking:
    rows = learnable(model.scaling, sample[: reference_size(sample.shape[1])])
    return Ranking.of(rows, model.detector.from_large_clusters(rows, model.detector.score(rows)))


def _cluster_errors(model: Model, rows: Floats, cluster: Ints) -> Floats:
    """For each measure, its typical distance from the mean of a row's cluster."""
    assert model.scaling is not None
    means = np.array([gaussian.mean for gaussian in model.detector.gaussians])
    errors = np.abs(model.scaled(rows[:_PROBED_ROWS]) - means[cluster[:_PROBED_ROWS]])
    return np.array([typical(each) for each in errors.T]) * model.scaling.spread
