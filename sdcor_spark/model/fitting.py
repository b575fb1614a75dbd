"""Fit any method: scale the sample, let the method learn, count what the checks need, and calibrate."""

from dataclasses import replace
from functools import partial

import numpy as np

from sdcor_spark.checks.categories import CategoryCheck, level_counts
from sdcor_spark.checks.checks import Census, Checks
from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.checks.distance_limit import crowd_together, distance_tail, gaussian_limit, leave_a_tie
from sdcor_spark.checks.pairs import Pairs
from sdcor_spark.checks.relations import TYPICAL
from sdcor_spark.core.arrays import Floats, Ints, Matrix
from sdcor_spark.core.column_kinds import ONLY_MEASURES, ColumnKinds
from sdcor_spark.core.detector import HUGE, Detector
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.core.source import MIN_ROWS, Source, check_width
from sdcor_spark.core.stats.quantiles import quantile
from sdcor_spark.core.threshold import share_threshold
from sdcor_spark.errors import InputError
from sdcor_spark.model.model import Model, learnable
from sdcor_spark.model.rarity import Categories
from sdcor_spark.settings import Settings

# Such a value stands for infinity, as the largest double often does: its square would overflow.
_OVERFLOWING = 1e150
_REFERENCE_ROWS = 15_000
_PROBED_ROWS = 1_000
_REFERENCE_VALUES = 500_000


def fit_model(
    method: type[Detector], settings: Settings, source: Source, kinds: ColumnKinds = ONLY_MEASURES
) -> Model:
    sample, scaling, reference, pairs = source.sample, None, None, None
    if isinstance(sample, np.ndarray):
        check_width(sample.shape[1])
        numbers = sample[:, : kinds.measures(sample.shape[1])]
        scaling = Scaling.of(np.where(np.abs(numbers) < _OVERFLOWING, numbers, np.nan), settings.standardize)
        reference = sample[: reference_size(sample.shape[1])].copy()
        if uses_checks(method, settings):
            pairs = Pairs.of(sample, numbers.shape[1], [len(levels) for levels in kinds.levels])
            source, counted = source.counting(partial(_census, pairs))
        source = source.mapped(partial(learnable, scaling))
    if source.sample.shape[0] < MIN_ROWS:
        raise InputError(
            f"Only {source.sample.shape[0]} of {sample.shape[0]:,} sampled rows hold a finite feature value; "
            f"at least {MIN_ROWS} are needed to learn what is normal."
        )
    model = Model(settings, scaling, method.fit(source, settings), None, np.inf, source.rows, 0.0, reference)
    if pairs is not None:
        census, *tables = counted()
        categories = map(CategoryCheck.of, kinds.levels, level_counts(sample, kinds))
        model = replace(model, checks=Checks(census, tuple(categories), pairs.with_counts(tables)))
    return calibrated(model, sample, kinds)


def uses_checks(method: type[Detector], settings: Settings) -> bool:
    return method.takes_checks and settings.standardize


def reference_size(width: int) -> int:
    return min(_REFERENCE_ROWS, _REFERENCE_VALUES // width)


def calibrated(model: Model, sample: Matrix, kinds: ColumnKinds | None = None) -> Model:
    """With every limit read from a sample. Without `kinds`, only those that depend on the detector."""
    found = replace(model, categories=None, checks=None, accepted=()).score(sample)
    usable = found.score < HUGE
    if not usable.any():
        raise InputError("Every sampled row holds an infinite value; leave out the column that has them.")
    scores, width = found.score[usable], len(model.scaling.centre) if model.scaling else sample.shape[1]
    if checks := model.checks:
        limit = _gaussian_limit(model, sample[usable], scores, found.cluster[usable])
        trusted = scores <= (limit or np.inf)
        if kinds:
            rows = sample[usable][trusted]
            errors = _cluster_errors(model, rows, found.cluster[usable][trusted])
            # A segment would fail the joint check for being few.
            checks = checks.with_limits(
                rows, kinds, errors, joint_too=not (limit or model.detector.small_clusters)
            )
        tail = distance_tail(scores, trusted & ~checks.failing(sample)[usable], width, limit)
        model = replace(model, checks=checks, tail=tail, threshold=THRESHOLD)
    else:
        model = replace(model, threshold=model.detector.default_threshold(scores, width))
        if sample.shape[1] > width:
            headroom = max(model.threshold**2 - float(np.median(scores)) ** 2, model.threshold**2 / 2)
            codes, clusters = sample[usable, width:], model.detector.clusters
            model = replace(model, categories=Categories.of(codes, found.cluster[usable], clusters, headroom))
    return with_threshold(model, sample)


def with_threshold(model: Model, sample: Matrix) -> Model:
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


def _cluster_errors(model: Model, rows: Floats, cluster: Ints) -> Floats:
    """For each measure, its typical distance from the mean of a row's cluster."""
    assert model.scaling is not None
    means = np.array([gaussian.mean for gaussian in model.detector.gaussians])
    errors = np.abs(model.scaled(rows[:_PROBED_ROWS]) - means[cluster[:_PROBED_ROWS]])
    known = (column[np.isfinite(column)] for column in errors.T)
    return (
        np.array([quantile(each, TYPICAL) if len(each) else np.inf for each in known]) * model.scaling.spread
    )


def _census(pairs: Pairs, rows: Floats) -> list:
    rows = np.asfortranarray(rows) if rows.strides[0] != rows.itemsize else rows
    return [Census.of(rows), *pairs.count(rows)]
