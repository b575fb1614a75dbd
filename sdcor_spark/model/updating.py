"""Fold new rows into a fitted SDCOR model, with no second look at the old ones.

Flagged rows are never learnt, so faults that come every day do not wear the model down. Size alone cannot
tell a new segment from a burst of bad rows, but time can: see `lasting`.
"""

import operator
from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np

from sdcor_spark.checks.categories import CategoryCheck, level_counts
from sdcor_spark.checks.checks import Census, Checks
from sdcor_spark.checks.pairs import Pairs
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.column_kinds import ONLY_MEASURES, ColumnKinds
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.finalise import families, finalise
from sdcor_spark.core.sdcor.fold import fold_partitions, fold_sample
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.settings import SEED_ROWS
from sdcor_spark.core.source import Source
from sdcor_spark.errors import InputError
from sdcor_spark.model import lasting
from sdcor_spark.model.fitting import calibrated, fit_model, reference_size, uses_checks, with_threshold
from sdcor_spark.model.model import Model, learnable

# Old rows for each one of a change that is now normal: few enough for the change to be a large cluster.
_OLD_FOR_EACH_NEW = 4


def require_updatable(model: Model) -> Miniclusters:
    if not isinstance(model.detector, SDCORDetector) or model.detector.miniclusters is None:
        raise InputError(f"The method {model.detector.name} cannot be updated; fit it again on all the rows.")
    return model.detector.miniclusters


def updated(
    model: Model,
    source: Source,
    kinds: ColumnKinds = ONLY_MEASURES,
    forget: float = 0.0,
    weight: float = 1.0,
    accept: bool = False,
) -> Model:
    """`forget` is the share that the old rows lose of `weight`, which each has beside a new one.

    With `accept`, the rows are normal whatever they are like. Rows that are held back leave the detector.
    """
    miniclusters = require_updatable(model)
    model = replace(model, recent=lasting.remembering(model.recent, source.sample))
    assert model.reference is not None
    flagged = model.score(source.sample).flagged
    if lasting.has_excess(model, flagged):
        if accept:
            return _refitted(model, source, source.sample, kinds, forget)
        if not lasting.excess_has_lasted(model) or lasting.breaks_most_rows(model, flagged, source.rows):
            # Even its unflagged rows may be the near side of a shifted cluster, so none is learnt.
            _read_through(source)
            return model
        if len(segment := lasting.new_segments(model, miniclusters, kinds)):
            return _refitted(model, source, segment, kinds, forget)
    elif len(model.reference) == model.rows < SEED_ROWS and not forget:
        # Clusters seeded from so few rows would stick for good, and all those rows are still at hand.
        rows = np.concatenate([model.reference[: round(weight * model.rows)], source.sample])
        together = Source(
            model.rows + source.rows, model.settings.random(6).permutation(rows), source.reduce_rest
        )
        return _succeeding(model, fit_model(SDCORDetector, model.settings, together, kinds), source)
    sound = source.sample[~flagged | accept | lasting.new_categories(model, source.sample, kinds)]
    return _folded(model, source, sound, kinds, forget, weight)


def _folded(
    model: Model, source: Source, sound: Floats, kinds: ColumnKinds, forget: float, weight: float
) -> Model:
    assert model.scaling is not None
    assert model.reference is not None
    scaled = source.mapped(partial(learnable, model.scaling))
    miniclusters = fold_sample(_faded(require_updatable(model), weight * (1 - forget)), scaled.sample)
    miniclusters = fold_partitions(miniclusters, scaled.reduce_rest)
    if forget:
        miniclusters = _without_faded(miniclusters)
    old_rows = round(model.rows * (1 - forget))
    mixed = _mixed(model, model.reference, sound, old_rows / (old_rows + source.rows))
    checks = _counting(model, kinds, 1 - forget, sound, source.rows / len(source.sample))
    # A threshold of the user's own is in the units of the score that it was chosen for.
    skew = None if checks else getattr(model.detector, "skew", None)
    grown = replace(
        model,
        detector=SDCORDetector(finalise(miniclusters), miniclusters, skew),
        rows=old_rows + source.rows,
        reference=mixed[: reference_size(mixed.shape[1])].copy(),
        usual_rows=source.rows,
        checks=checks,
        categories=None,
    )
    grown = calibrated(grown, mixed, kinds)
    if model.settings.contamination:  # The sound rows have lost the very share that it asks for.
        return with_threshold(grown, _mixed(model, model.reference, source.sample, 0.5))
    # The flagged rows were left out, and still belong to what is usual.
    flagged = old_rows * model.flagged_share + source.rows * (1 - len(sound) / len(source.sample))
    return replace(grown, flagged_share=flagged / grown.rows)


def _refitted(model: Model, source: Source, normal: Floats, kinds: ColumnKinds, forget: float) -> Model:
    """Fitted afresh to the model's sample and these rows, since a change may alter any scale or relation."""
    assert model.reference is not None
    _read_through(source)
    old = model.reference[: max(_OLD_FOR_EACH_NEW * len(normal), SEED_ROWS)]
    new = np.resize(normal, (np.clip(len(normal), len(old) // _OLD_FOR_EACH_NEW, len(old)), old.shape[1]))
    rows, total = np.concatenate([old, new]), round(model.rows * (1 - forget)) + source.rows
    fitted = fit_model(
        SDCORDetector, model.settings, Source(total, model.settings.random(6).permutation(rows)), kinds
    )
    miniclusters = _faded(require_updatable(fitted), total / len(rows))
    fitted = replace(fitted, detector=SDCORDetector(finalise(miniclusters), miniclusters))
    if fitted.checks and model.checks:
        # So few rows would forget the smaller categories.
        counted = _counting(model, kinds, 1.0, new, model.checks.census.rows / len(old))
        assert counted is not None
        fitted = replace(
            fitted, checks=replace(fitted.checks, census=counted.census, categories=counted.categories)
        )
    return _succeeding(model, fitted, source)


def _succeeding(model: Model, fitted: Model, source: Source) -> Model:
    assert isinstance(fitted.detector, SDCORDetector)
    detector = replace(fitted.detector, history=None)
    return replace(
        fitted, detector=detector, recent=model.recent, usual_rows=source.rows, accepted=model.accepted
    )


def _counting(model: Model, kinds: ColumnKinds, kept: float, rows: Floats, weight: float) -> Checks | None:
    """The model's checks with their counts faded to `kept`, and these rows counted `weight` times each."""
    assert model.reference is not None
    if checks := model.checks:
        counts = [each.counts for each in checks.categories]
    elif uses_checks(SDCORDetector, model.settings) and model.settings.threshold is None:
        # Format 1 had none. Its samples stand for the rows that it learnt from.
        reference, levels = model.reference, [len(each) for each in kinds.levels]
        pairs = Pairs.of(reference, kinds.measures(reference.shape[1]), levels)
        checks = Checks(Census.of(reference), (), pairs.with_counts(pairs.count(reference)))
        counts = [table.sum(axis=0) for table in model.categories.counts] if model.categories else []
    else:
        return None
    categories = tuple(
        CategoryCheck.of(levels, np.pad(old * kept, (0, len(new) - len(old))) + new * weight)
        for levels, old, new in zip(kinds.levels, counts, level_counts(rows, kinds), strict=True)
    )
    return replace(
        checks, census=checks.census.weighted(kept) + Census.of(rows).weighted(weight), categories=categories
    )


def _read_through(source: Source) -> None:
    """A source knows its rows again only after a whole pass."""
    deque(source.reduce_rest(lambda _, chunk: sum(1 for _ in chunk), operator.add), maxlen=0)


def _faded(model: Miniclusters, kept: float) -> Miniclusters:
    def fade(count: float) -> float:
        # A covariance needs some rows behind it, however old.
        return max(kept, min(1.0, 2 * (len(model.floor) + 1) / count))

    members = tuple(
        replace(each, moments=each.moments.weighted(fade(each.moments.count))) for each in model.members
    )
    # Old undecided rows would pile up day by day until plain noise looked dense.
    return replace(model, members=members, retained=model.retained.empty(len(model.floor)))


def _without_faded(model: Miniclusters) -> Miniclusters:
    counts = np.array([sum(member.moments.count for member in family) for family in families(model)])
    kept = np.flatnonzero(counts >= RECURRING_SHARE * counts.max()).tolist()
    members = tuple(
        replace(each, parent=kept.index(each.parent)) for each in model.members if each.parent in kept
    )
    return replace(model, members=members, limits=tuple(model.limits[parent] for parent in kept))


def _mixed(model: Model, old: Floats, new: Floats, old_share: float) -> Floats:
    """A shuffled sample with old and new rows in proportion, as far as it stays as large as the old one."""
    size = max(len(old), min(len(old) / max(old_share, 1e-9), len(new) / max(1 - old_share, 1e-9)))
    new = new[: round(size * (1 - old_share))]
    return model.settings.random(6, model.rows).permutation(
        np.concatenate([old[: round(size) - len(new)], new])
    )
