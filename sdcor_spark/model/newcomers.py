"""What the last few updates have in common that the model flags: new segments and new categories."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.checks.nulls import NULL
from sdcor_spark.checks.ranges import NEGATIVE
from sdcor_spark.checks.twins import Twins
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.text import CodedText
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.sdcor.dense_groups import APART
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.segments import segments
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.model.fitting import reference_size
from sdcor_spark.model.lasting import LASTING, has_lasted
from sdcor_spark.model.model import Model

# An update with this much more flagged than usual is held back. A new segment has this share of each.
BURST_SHARE = 0.05
_REMEMBERED_ROWS = 2_000


def remembering(recent: tuple[Floats, ...], sample: Floats) -> tuple[Floats, ...]:
    """A few rows of each of the last updates. Updates too small to show a cluster count as one."""
    if recent and len(recent[-1]) < MIN_ROWS:
        recent, sample = recent[:-1], np.concatenate([recent[-1], sample])
    size = min(_REMEMBERED_ROWS, reference_size(sample.shape[1]) // LASTING)
    return (*recent, sample[:size].copy())[-LASTING:]


def has_excess(model: Model, flagged: Bools) -> bool:
    """Whether clearly more of the rows are flagged than is usual, and than chance allows."""
    usual = model.flagged_share * len(flagged)
    return bool(flagged.sum() > usual + max(BURST_SHARE * len(flagged), 3 * np.sqrt(usual) + 1))


def excess_has_lasted(model: Model) -> bool:
    earlier = [has_excess(model, model.score(rows).flagged) for rows in model.recent[:-1]]
    return has_lasted([*earlier, True])


def new_segments(model: Model, miniclusters: Miniclusters, layout: Features) -> Floats:
    """The flagged rows of the dense groups that each of the last updates has had."""
    rows = np.concatenate(model.recent)
    sizes = np.array([len(each) for each in model.recent])
    strays = model.score(rows).flagged & (np.abs(model.scaled(rows)) < np.inf).any(axis=1)
    for failure in model.checks.failures(Cells(layout, rows), comparing=False) if model.checks else ():
        strays[failure.rows] &= failure.problem not in (NULL, NEGATIVE)
    strays = model.settings.random(5).permutation(np.flatnonzero(strays))
    if len(strays) < MIN_ROWS:
        return rows[:0]
    scaled, update = model.scaled(rows[strays]), np.repeat(np.arange(len(sizes)), sizes)[strays]
    # Having lasted, a group need not lie as far apart. Faults that surround a cluster still do not.
    found = segments(miniclusters, filled_from_neighbours(scaled, scaled), MIN_ROWS / 2, APART / 2)
    kept = [
        strays[group]
        for group in found
        if has_lasted(np.bincount(update[group], minlength=len(sizes)) >= BURST_SHARE * sizes * 0.9)
    ]
    return rows[np.concatenate([strays[:0], *kept])]


@dataclass(frozen=True)
class SoundRows:
    """Tells the rows that an update may learn: those not flagged, or only for a category that has lasted."""

    model: Model
    # By column: the codes that have lasted, and the commonest old one, which is judged in their place.
    new_codes: dict[int, tuple[Ints, int]]

    @classmethod
    def of(cls, model: Model, layout: Features) -> "SoundRows":
        assert model.reference is not None
        found: dict[int, tuple[Ints, int]] = {}
        for column, each in enumerate(layout.categorical, layout.first_category):
            known, *recent = (
                _shares(rows[:, column], len(each.levels)) for rows in (model.reference, *model.recent)
            )
            is_slip = np.append(False, _are_slips(model, column, each.by_code[1:]))
            least = np.where(is_slip, BURST_SHARE, RECURRING_SHARE)
            lasted = np.array([has_lasted(came) for came in np.transpose(recent) >= least[:, None]])
            codes = np.flatnonzero(lasted & (known < RECURRING_SHARE * known.sum()))
            if len(codes):
                found[column] = codes, int(known.argmax())
        return cls(model.for_scoring(), found)

    def __call__(self, cells: Cells) -> Bools:
        sound = ~self.model.score(cells).flagged
        flagged = np.flatnonzero(~sound)
        mended, is_new = cells.matrix[flagged], np.zeros(len(flagged), bool)
        for column, (codes, usual) in self.new_codes.items():
            own = np.isin(mended[:, column], codes)
            mended[own, column], is_new = usual, is_new | own
        if is_new.any():
            sound[flagged[is_new]] = ~self.model.score(mended[is_new]).flagged
        return sound


def _are_slips(model: Model, column: int, levels: pa.Array) -> Bools:
    twins = model.checks.find(Twins) if model.checks else None
    known = twins.columns.get(column) if twins else None
    text = CodedText(levels, np.arange(len(levels)))
    return known.judged(text)[0] > THRESHOLD if known else np.zeros(len(levels), bool)


def _shares(codes: Floats, levels: int) -> Floats:
    return np.bincount(codes[~np.isnan(codes)].astype(int), minlength=levels + 1) / len(codes)
