"""Fold new rows into a fitted SDCOR model, with no second look at the old ones.

Size alone cannot tell a new segment from a burst of bad rows, but time can: rows that the model does not
explain become a cluster only when they have been there in each of the last few updates.
"""

import operator
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.model import Model, fit_model, learnable, reference_size
from sdcor_spark.core.sdcor.detector import SDCORDetector, fold
from sdcor_spark.core.sdcor.finalise import families, finalise
from sdcor_spark.core.sdcor.growth import MAX_MINICLUSTERS, reoffer
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.seed import seed
from sdcor_spark.core.sdcor.settings import SEED_ROWS, SDCORSettings
from sdcor_spark.core.source import MIN_ROWS, Source
from sdcor_spark.core.stats.nearest import nearest
from sdcor_spark.errors import InputError

LASTING_UPDATES = 3
# Of each of those updates' rows.
LASTING_SHARE = 0.05
# An update with this much more flagged than usual is held back, until that has lasted.
BURST_SHARE = 0.05
# With forgetting, a cluster is dropped once it has faded to this share of the rows.
FADED_SHARE = 0.005
# Explained rows for each unexplained one when seeding, so that plain noise still looks sparse.
_CONTRAST = 4


def require_updatable(model: Model) -> Miniclusters:
    if not isinstance(model.detector, SDCORDetector) or model.detector.miniclusters is None:
        raise InputError(f"The method {model.detector.name} cannot be updated; fit it again on all the rows.")
    return model.detector.miniclusters


def updated(
    model: Model, source: Source, levels: Sequence[int], forget: float = 0.0, weight: float = 1.0
) -> Model:
    """`forget` is the share that the old rows lose of `weight`, which each has beside a new one."""
    miniclusters = require_updatable(model)
    assert model.scaling is not None
    assert model.reference is not None
    recent = _remembering(model.recent, source.sample)

    excess = [_has_excess(model, rows) for rows in (*recent[:-1], source.sample)]
    if excess[-1] and sum(excess) < LASTING_UPDATES:
        # Even its unflagged rows may be the near side of a shifted cluster, so none is learnt. They are
        # still read, since a source knows its rows again only after a whole pass.
        deque(source.reduce_rest(lambda _, chunk: sum(1 for _ in chunk), operator.add), maxlen=0)
        return replace(model, recent=recent)

    if len(model.reference) == model.rows < SEED_ROWS and not (forget or any(excess)):
        # Clusters seeded from so few rows would stick for good, and all those rows are still at hand.
        rows = model.settings.random(6).permutation(
            np.concatenate([model.reference[: round(weight * model.rows)], source.sample])
        )
        together = Source(model.rows + source.rows, rows, source.reduce_rest)
        refitted = fit_model(SDCORDetector, model.settings, together, levels)
        assert isinstance(refitted.detector, SDCORDetector)
        # A segment that has lasted may still be too small for a fit to keep.
        lately = np.concatenate(recent)
        if np.mean(refitted.score(lately).flagged & ~model.score(lately).flagged) <= BURST_SHARE:
            return replace(refitted, detector=replace(refitted.detector, history=None), recent=recent)

    miniclusters = _with_lasting_segments(_faded(miniclusters, weight * (1 - forget)), model, recent)
    miniclusters = deque(fold(miniclusters, source.mapped(partial(learnable, model.scaling))), maxlen=1).pop()
    if forget:
        miniclusters = _without_faded(miniclusters)

    old_rows = round(model.rows * (1 - forget))
    detector = SDCORDetector(finalise(miniclusters), miniclusters)
    fresh = _without_burst(model, source.sample, recent)
    mixed = _mixed(model, model.reference, fresh, old_rows / (old_rows + source.rows))
    reference = mixed[: reference_size(mixed.shape[1])].copy()
    grown = replace(model, detector=detector, rows=old_rows + source.rows, reference=reference, recent=recent)
    return grown.calibrated(mixed, levels)


def _remembering(recent: tuple[Floats, ...], sample: Floats) -> tuple[Floats, ...]:
    """A few rows of each of the last updates. Updates too small to show a cluster count as one."""
    if recent and len(recent[-1]) < MIN_ROWS:
        recent, sample = recent[:-1], np.concatenate([recent[-1], sample])
    return (*recent, sample[: reference_size(sample.shape[1]) // LASTING_UPDATES].copy())[-LASTING_UPDATES:]


def _has_excess(model: Model, rows: Floats) -> bool:
    """Whether clearly more of the rows are flagged than is usual."""
    usual = model.flagged_share * len(rows)
    return model.score(rows).flagged.sum() > usual + max(BURST_SHARE * len(rows), _by_chance(usual))


def _by_chance(count: float) -> float:
    """How far above its expected value a count can lie by chance."""
    return 3 * np.sqrt(count) + 1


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
    kept = np.flatnonzero(counts >= FADED_SHARE * counts.sum()).tolist()
    members = tuple(
        replace(each, parent=kept.index(each.parent)) for each in model.members if each.parent in kept
    )
    return replace(model, members=members, limits=tuple(model.limits[parent] for parent in kept))


def _with_lasting_segments(
    miniclusters: Miniclusters, model: Model, recent: Sequence[Floats]
) -> Miniclusters:
    assert model.scaling is not None
    samples = [learnable(model.scaling, rows) for rows in recent]
    if len(samples) < LASTING_UPDATES or not all(map(len, samples)):
        return miniclusters
    strays = [model.detector.score(rows).score > model.threshold for rows in samples]
    if min(stray.mean() for stray in strays) < LASTING_SHARE:
        return miniclusters
    rows, stray = np.concatenate(samples), np.concatenate(strays)
    random = model.settings.random(5)
    pool = np.concatenate([rows[stray], random.permutation(rows[~stray])[: _CONTRAST * stray.sum()]])
    if len(pool) < MIN_ROWS:
        return miniclusters
    # Manual eps and min_pts were chosen for another sample's density.
    seeded, _ = seed(random.permutation(pool), SDCORSettings(seed=model.settings.seed))
    seeded = reoffer(seeded, list(range(len(seeded.members))))

    found = nearest(seeded.gaussians, rows)
    update = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
    for number, member in enumerate(seeded.members):
        own = (found.index == number) & (found.distance <= model.threshold)
        lasting = (np.bincount(update, own & stray) / np.bincount(update)).min() >= LASTING_SHARE
        if lasting and stray[own].mean() > 0.5 and len(miniclusters.members) < MAX_MINICLUSTERS:
            parent = miniclusters.minicluster_of(member.moments, len(miniclusters.limits))
            miniclusters = replace(
                miniclusters,
                members=(*miniclusters.members, parent),
                limits=(*miniclusters.limits, parent.gaussian.log_determinant),
            )
    return miniclusters


def _without_burst(model: Model, sample: Floats, recent: Sequence[Floats]) -> Floats:
    """A bad day must not raise the threshold, so of its flagged rows only an excess that has lasted stays."""
    flagged = model.score(sample).flagged
    usual = model.flagged_share * len(sample)
    if flagged.sum() <= usual + _by_chance(usual):
        return sample
    lasting = min(model.score(rows).flagged.mean() for rows in recent) * (len(recent) == LASTING_UPDATES)
    return sample[~flagged | (np.cumsum(flagged) <= lasting * len(sample) - usual)]


def _mixed(model: Model, old: Floats, new: Floats, old_share: float) -> Floats:
    """A shuffled sample with old and new rows in proportion, as far as it stays as large as the old one."""
    size = max(len(old), min(len(old) / max(old_share, 1e-9), len(new) / max(1 - old_share, 1e-9)))
    new = new[: round(size * (1 - old_share))]
    return model.settings.random(6, model.rows).permutation(
        np.concatenate([old[: round(size) - len(new)], new])
    )
