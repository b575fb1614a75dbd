"""Fold new rows into a fitted SDCOR model, with no second look at the old ones.

Flagged rows are never learnt, so faults that come every day do not wear the model down. `lasting` says when
they stop being faults.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.registry import CHECKS
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.sdcor.detector import SDCORDetector, SDCORFold
from sdcor_spark.core.sdcor.finalise import families
from sdcor_spark.core.sdcor.fold import fold_sample
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.settings import SEED_ROWS
from sdcor_spark.core.sums import States
from sdcor_spark.errors import InputError
from sdcor_spark.model import newcomers
from sdcor_spark.model.fitting import (
    calibrated,
    fit_detector,
    folded_in,
    no_state,
    reference_size,
    uses_checks,
    with_threshold,
)
from sdcor_spark.model.lasting import keeps_old_rows
from sdcor_spark.model.model import Model, learnable
from sdcor_spark.model.passes import Batch, Dataset, OnlySample, Reducer, totals
from sdcor_spark.model.reducers import Counting, Digesting, counted

# Old rows for each one of a change that is now normal: few enough for the change to be a large cluster.
_OLD_FOR_EACH_NEW = 4


class Updated(NamedTuple):
    model: Model
    is_learnt: bool  # or else the rows are held back, and the model only remembers a few of them
    totals: States


def require_updatable(model: Model) -> None:
    if not isinstance(model.detector, SDCORDetector):
        raise InputError(f"The method {model.detector.name} cannot be updated; fit it again on all the rows.")


def miniclusters_of(model: Model) -> Miniclusters:
    """Of a model that can be updated, and has measures."""
    assert isinstance(model.detector, SDCORDetector)
    assert model.detector.miniclusters is not None
    return model.detector.miniclusters


def updated(
    model: Model,
    data: Dataset,
    forget: float = 0.0,
    weight: float = 1.0,
    accept: bool = False,
    also: Sequence[Reducer] = (),
) -> Updated:
    """`forget` is the share that the old rows lose of `weight`, which each has beside a new one.

    With `accept`, the rows are normal whatever they are like. The reducers `also` ride on the one pass.
    """
    require_updatable(model)
    sample = data.sample
    model = replace(model, recent=newcomers.remembering(model.recent, sample.matrix))
    assert model.reference is not None
    flagged = model.score(sample).flagged
    is_sound = _every_row if accept else newcomers.SoundRows.of(model, sample.layout)

    if newcomers.has_excess(model, flagged):
        if accept:
            return Updated(_with_change(model, data, sample, forget), True, totals(data, also))
        usual_rows = min(model.usual_rows or data.rows, data.rows)
        if not (
            newcomers.excess_has_lasted(model) and keeps_old_rows(np.mean(~flagged) * data.rows, usual_rows)
        ):
            # Even its unflagged rows may be the near side of a shifted cluster, so none is learnt.
            return Updated(model, False, totals(data, also))
        segment = (
            newcomers.new_segments(model, miniclusters_of(model), sample.layout) if model.has_measures else ()
        )
        if len(segment):
            return Updated(
                _with_change(model, data, Cells(sample.layout, segment), forget), True, totals(data, also)
            )
    elif _remembers_its_rows(model) and model.rows < SEED_ROWS and not forget:
        # Clusters seeded from so few rows would stick for good, and those rows are still at hand.
        old, new = model.reference[: round(weight * model.rows)], sample[is_sound(sample)]
        return Updated(_refitted(model, data, old, new, new.matrix, forget), True, totals(data, also))
    return _folded(model, data, is_sound, forget, weight, also)


@dataclass(frozen=True)
class _Learning:
    """The digest and the counts of the sound rows."""

    is_sound: Callable[[Cells], Bools]
    digesting: Reducer
    checks: Checks

    def __call__(self, batch: Batch) -> States:
        sound = batch.only(self.is_sound(batch.cells))
        counts = self.checks.count(sound.cells.by_column(), every_row=True, with_flagged=batch.cells)
        return States((self.digesting(sound), States((sound.cells.profile(), *counts))))


def _remembers_its_rows(model: Model) -> bool:
    """All but the flagged ones."""
    assert model.reference is not None
    return (1 - newcomers.BURST_SHARE) * model.rows <= len(model.reference) <= model.rows


def _every_row(cells: Cells) -> Bools:
    return np.ones(len(cells), bool)


def _folded(
    model: Model,
    data: Dataset,
    is_sound: Callable[[Cells], Bools],
    forget: float,
    weight: float,
    also: Sequence[Reducer],
) -> Updated:
    assert model.reference is not None
    layout, kept = data.sample.layout, weight * (1 - forget)
    sound_cells, checks = data.sample[is_sound(data.sample)], _checks_of(model, layout)
    sound = sound_cells.matrix

    members, detector = checks or Checks(()), model.detector
    if model.has_measures:
        fold = SDCORFold(fold_sample(_faded(miniclusters_of(model), kept), learnable(model.scaling, sound)))
        learning = _Learning(is_sound, Digesting.of(fold, model.scaling, data), members)
        fold, (counts, *others) = folded_in(
            fold, ((*own, *more) for own, *more in data.read([learning, *also]))
        )
        detector = SDCORFold(_without_faded(fold.model) if forget else fold.model).finished()
        if not checks:  # A threshold of the user's own is in the units of the score that it was chosen for.
            detector = replace(detector, skew=getattr(model.detector, "skew", None))
    else:
        (_, counts), *others = totals(data, [_Learning(is_sound, no_state, members), *also])
    counts += Counting(members).of_sample(sound_cells)

    old_rows = round(model.rows * (1 - forget))
    mixed = mixed_sample(model, model.reference, sound, old_rows / (old_rows + data.rows))
    grown = replace(
        model,
        detector=detector,
        rows=old_rows + data.rows,
        reference=mixed[: reference_size(mixed.shape[1])].copy(),
        usual_rows=data.rows,
        checks=checks,
        categories=None,
    )
    grown = calibrated(grown, Cells(layout, mixed), _counts_of(model, checks).weighted(kept) + counts)
    if model.settings.contamination:  # The sound rows have lost the very share that it asks for.
        grown = with_threshold(
            grown, Cells(layout, mixed_sample(model, model.reference, data.sample.matrix, 0.5))
        )
    else:
        # The flagged rows were left out, and still belong to what is usual.
        flagged = old_rows * model.flagged_share + data.rows * (1 - len(sound) / len(data.sample))
        grown = replace(grown, flagged_share=flagged / grown.rows)
    return Updated(grown, True, States(others))


def _with_change(model: Model, data: Dataset, normal: Cells, forget: float) -> Model:
    """With these rows as a large part of all, since a change may alter any scale or relation."""
    assert model.reference is not None
    old = model.reference[: max(_OLD_FOR_EACH_NEW * len(normal), SEED_ROWS)]
    count = np.clip(len(normal), len(old) // _OLD_FOR_EACH_NEW, len(old))
    return _refitted(model, data, old, normal, np.resize(normal.matrix, (count, old.shape[1])), forget)


def _refitted(model: Model, data: Dataset, old: Floats, normal: Cells, new: Floats, forget: float) -> Model:
    """Fitted afresh to `old` rows of the model's sample, and `new` ones that stand for the `normal` rows."""
    assert model.profile is not None
    total = round(model.rows * (1 - forget)) + data.rows
    sample = Cells(normal.layout, model.settings.random(6).permutation(np.concatenate([old, new])))
    fitted, _ = fit_detector(SDCORDetector, model.settings, OnlySample(total, sample))
    if fitted.has_measures:
        fitted = replace(
            fitted, detector=SDCORFold(_faded(miniclusters_of(fitted), total / len(sample))).finished()
        )

    # The sample has no text, and so few rows would forget the smaller categories. Those counts go on.
    of_text = model.checks.of_text() if model.checks else Checks(())
    weight = model.profile.rows / len(old) * len(new) / max(1, len(normal))
    profile, *text_counts = _counts_of(model, of_text) + counted(of_text, normal).weighted(weight)
    checks = None
    if uses_checks(SDCORDetector, model.settings):
        checks = Checks.begin((kind for kind in CHECKS if not kind.reads_text), sample)
    counts = States((profile, *(checks.count(sample.by_column()) if checks else ()), *text_counts))
    fitted = replace(fitted, checks=checks and checks + of_text)
    fitted = calibrated(fitted, sample, counts)
    return replace(fitted, recent=model.recent, usual_rows=data.rows, accepted=model.accepted)


def _checks_of(model: Model, layout: Features) -> Checks | None:
    """A model of format 1 has none, and gains them from its sample."""
    assert model.reference is not None
    if model.checks or not uses_checks(SDCORDetector, model.settings) or model.settings.threshold is not None:
        return model.checks
    return Checks.begin((kind for kind in CHECKS if not kind.reads_text), Cells(layout, model.reference))


def _counts_of(model: Model, checks: Checks | None) -> States:
    return States((model.profile, *(checks.counts if checks else ())))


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


def mixed_sample(model: Model, old: Floats, new: Floats, old_share: float) -> Floats:
    """A shuffled sample with old and new rows in proportion, as far as it stays as large as the old one."""
    size = max(len(old), min(len(old) / max(old_share, 1e-9), len(new) / max(1 - old_share, 1e-9)))
    new = new[: round(size * (1 - old_share))]
    return model.settings.random(6, model.rows).permutation(
        np.concatenate([old[: round(size) - len(new)], new])
    )
