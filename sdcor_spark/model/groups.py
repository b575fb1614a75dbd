"""A model for one group of rows, such as a store or a sensor: the same method on a sample of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.group_keys import MAX_GROUPS
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.scaling import STRAY_SHARE
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.core.stats.quantiles import quantile
from sdcor_spark.core.sums import States
from sdcor_spark.errors import InputError
from sdcor_spark.model.fitting import calibrated, fit_detector
from sdcor_spark.model.model import Model
from sdcor_spark.model.passes import OnlySample
from sdcor_spark.model.updating import miniclusters_of, updated
from sdcor_spark.settings import Settings

# For all groups' samples together, which the driver holds and the model keeps.
MAX_VALUES = 40_000_000
_USUAL_VALUES = 5_000_000
_MOST_ROWS = 4_000
# Seeding costs the square of its rows, and one group has few clusters. The other rows are folded in.
_SEED_ROWS = 1_000
# A group that should have had this many rows of some kind, and has none, truly lacks them.
BEYOND_CHANCE = 10
_FEWEST_BORROWED = 3


@dataclass(frozen=True)
class Group:
    sample: Floats  # shuffled
    rows: int
    held_back: tuple[Floats, ...] = ()  # a few rows of each update since the last that it learnt
    usual_rows: int | None = None  # in that last one


def fewest_rows(width: int) -> int:
    """A group with fewer rows cannot fix a covariance, and uses the overall model."""
    return max(50, 5 * width)


def is_enough(measures: Floats) -> bool:
    return bool(np.isfinite(measures).any(axis=1).sum() >= fewest_rows(measures.shape[1]))


def rows_for_each(groups: int, width: int) -> int:
    """How many rows of each group to sample. Refuses more groups than fit in memory."""
    limit = min(MAX_GROUPS, MAX_VALUES // (4 * fewest_rows(width) * width))
    if groups > limit:
        raise InputError(
            f"There are at least {groups:,} groups, and the limit with {width:,} features is {limit:,}; "
            "group by fewer or coarser columns."
        )
    return max(4 * fewest_rows(width), min(_MOST_ROWS, _USUAL_VALUES // (groups * width)))


def members(group_of_row: Ints) -> Iterator[tuple[int, Ints]]:
    """Each group number that occurs, with the numbers of its rows."""
    order = np.argsort(group_of_row.astype(np.min_scalar_type(group_of_row.max(initial=0))), kind="stable")
    sizes = np.bincount(group_of_row)
    ends = np.cumsum(sizes)
    for group in np.flatnonzero(sizes).tolist():
        yield group, order[ends[group] - sizes[group] : ends[group]]


def group_model(
    overall: Model, earlier: Model | None, sample: Cells, rows: int, forget: float, accept: bool = False
) -> Model | None:
    """The group's model after these rows, of which `sample` is a shuffled sample. None if it is too small."""
    if earlier is not None:
        # The earlier rows are weighed as if they had been sampled at the rate of these.
        old = miniclusters_of(earlier)
        weighed = sum(member.moments.count for member in old.members) + old.retained.count
        weight = (len(sample) / rows) / (weighed / earlier.rows)
        return updated(earlier, OnlySample(rows, sample), forget, weight, accept).model

    width = sample.layout.numeric_width
    if not is_enough(sample.matrix[:, :width]):
        return None
    assert overall.reference is not None
    padded = Cells(sample.layout, sample.matrix.copy())
    for column in range(width):
        _borrow(padded.matrix[:, column], overall.reference[:, column])
    model, _ = fit_detector(
        type(overall.detector), _for_group(overall.settings, rows), OnlySample(rows, padded)
    )
    if isinstance(model.detector, SDCORDetector):
        # The record of a fit is for plots, and would outweigh the model.
        model = replace(model, detector=replace(model.detector, history=None))

    checks, counts = None, States([sample.profile()])
    if overall.checks:
        checks = Checks.begin((type(each) for each in overall.checks.members if not each.reads_text), padded)
        counts = States((*counts, *checks.count(padded.by_column())))
    return replace(
        calibrated(replace(model, checks=checks), padded, counts, with_ranking=False),
        accepted=overall.accepted,
    )


def _for_group(settings: Settings, rows: int) -> Settings:
    """A density that the user gave holds only for the usual number of rows."""
    if not isinstance(settings, SDCORSettings) or settings.sample_rate or settings.eps or settings.min_pts:
        return settings
    return replace(settings, sample_rate=min(1.0, _SEED_ROWS / rows))


def _borrow(own: Floats, overall: Floats) -> None:
    """Put some of the whole table's values in a column of which the group's own rows tell too little.

    That is a column that it has hardly ever filled, or one that is constant in it by mere chance, such as a
    rare flag. Any value there would otherwise be the table's top outlier.
    """
    seen = own[np.isfinite(own)]
    if len(seen) < MIN_ROWS:
        overall = overall[np.isfinite(overall)]
        own[:] = np.resize(overall, len(own)) if len(overall) else own
    elif np.count_nonzero(seen != (constant := quantile(seen, 0.5))) <= max(1, STRAY_SHARE * len(seen)):
        overall = overall[np.isfinite(overall)]
        others = overall[overall != constant]
        expected = len(seen) * len(others) / max(1, len(overall))
        if len(others) > max(1, STRAY_SHARE * len(overall)) and expected < BEYOND_CHANCE:
            count = max(_FEWEST_BORROWED, round(expected), round(2 * STRAY_SHARE * len(seen)))
            own[:count] = np.resize(others, count)
