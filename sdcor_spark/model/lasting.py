"""What the last few updates have in common: only that can become normal without being accepted."""

import numpy as np

from sdcor_spark.checks.categories import level_counts, meant_codes
from sdcor_spark.checks.failures import Kind
from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.column_kinds import ColumnKinds
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.sdcor.dense_groups import APART
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.segments import segments
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.model.fitting import reference_size
from sdcor_spark.model.model import Model

LASTING_UPDATES = 3
# An update with this much more flagged than usual is held back. A new segment has this share of each.
BURST_SHARE = 0.05
_REMEMBERED_ROWS = 2_000


def remembering(recent: tuple[Floats, ...], sample: Floats) -> tuple[Floats, ...]:
    """A few rows of each of the last updates. Updates too small to show a cluster count as one."""
    if recent and len(recent[-1]) < MIN_ROWS:
        recent, sample = recent[:-1], np.concatenate([recent[-1], sample])
    size = min(_REMEMBERED_ROWS, reference_size(sample.shape[1]) // LASTING_UPDATES)
    return (*recent, sample[:size].copy())[-LASTING_UPDATES:]


def has_excess(model: Model, flagged: Bools) -> bool:
    """Whether clearly more of the rows are flagged than is usual, and than chance allows."""
    usual = model.flagged_share * len(flagged)
    return bool(flagged.sum() > usual + max(BURST_SHARE * len(flagged), 3 * np.sqrt(usual) + 1))


def excess_has_lasted(model: Model) -> bool:
    earlier = model.recent[:-1]
    return sum(has_excess(model, model.score(rows).flagged) for rows in earlier) == LASTING_UPDATES - 1


def breaks_most_rows(model: Model, flagged: Bools, rows: int) -> bool:
    """Most of the rows that used to come are gone. A segment beside them may be larger than they are."""
    return bool(1 - flagged.mean() < min(1.0, (model.usual_rows or rows) / rows) / 2)


def new_segments(model: Model, miniclusters: Miniclusters, kinds: ColumnKinds) -> Floats:
    """The flagged rows of the dense groups that each of the last updates has had."""
    assert model.scaling is not None
    rows = np.concatenate(model.recent)
    sizes = np.array([len(each) for each in model.recent])
    strays = model.score(rows).flagged & (np.abs(model.scaled(rows)) < np.inf).any(axis=1)
    for failure in model.checks.failures_alone(np.asfortranarray(rows)) if model.checks else ():
        strays[failure.rows] &= failure.kind not in (Kind.NULL, Kind.NEGATIVE, Kind.MISSPELT)
    strays = model.settings.random(5).permutation(np.flatnonzero(strays))
    if len(strays) < MIN_ROWS:
        return rows[:0]
    scaled, update = model.scaled(rows[strays]), np.repeat(np.arange(len(sizes)), sizes)[strays]
    # Having lasted, a group need not lie as far apart. Faults that surround a cluster still do not.
    found = segments(miniclusters, filled_from_neighbours(scaled, scaled), MIN_ROWS / 2, APART / 2)
    kept = [
        strays[group]
        for group in found
        if (np.bincount(update[group], minlength=len(sizes)) >= BURST_SHARE * sizes * 0.9).all()
    ]
    return rows[np.concatenate([strays[:0], *kept])]


def new_categories(model: Model, sample: Floats, kinds: ColumnKinds) -> Bools:
    """The rows that are flagged only for a category that each of the last updates has had, and is no slip."""
    mended, found = sample.copy(), np.zeros(len(sample), bool)
    if len(model.recent) < LASTING_UPDATES or not kinds.levels:
        return found
    shares = zip(
        *([each / len(rows) for each in level_counts(rows, kinds)] for rows in model.recent), strict=True
    )
    for place, (by_update, levels) in enumerate(zip(shares, kinds.levels, strict=True)):
        column, lasted = place - len(kinds.levels), np.min(by_update, axis=0) >= RECURRING_SHARE
        assert model.reference is not None
        known = level_counts(model.reference, kinds)[place]
        slips = (meant_codes(levels, known) > 0) & (np.min(by_update, axis=0) < BURST_SHARE)
        lasted &= (known < RECURRING_SHARE * known.sum()) & ~slips
        own = np.isin(sample[:, column], np.flatnonzero(lasted))
        mended[own, column], found = known.argmax(), found | own
    if found.any():
        found[found] = ~model.score(mended[found]).flagged
    return found
