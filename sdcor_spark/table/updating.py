"""Fold a new table into a fitted model, unless it has met those rows before."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from sdcor_spark.columns.choosing import with_new_levels
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.text_styles import restyled
from sdcor_spark.columns.values import whole
from sdcor_spark.core.source import sample_size
from sdcor_spark.errors import InputError
from sdcor_spark.model.passes import Reducer
from sdcor_spark.model.updating import require_updatable, updated
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.settings import Allowed, Options, setting
from sdcor_spark.table import old_fingerprints
from sdcor_spark.table.drift import gone_null
from sdcor_spark.table.fingerprint import Fingerprint
from sdcor_spark.table.grouping import GroupSampler, with_groups
from sdcor_spark.table.matching import matched
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample, TableDataset

log = logger_for(__name__)

_REMEMBERED_INPUTS = 1_000
# Or one input of stray text would take all the room for categories, for good.
_NEW_CATEGORY_ROWS = 2


@dataclass(frozen=True)
class Forgetting(Options):
    forget: float = setting(
        0.0,
        "How much to forget of all earlier rows, as a share such as 0.02.",
        Allowed("0 or more and under 1", lambda value: 0 <= value < 1),
    )


@dataclass(frozen=True)
class Accepting(Options):
    accept: bool = setting(False, "Learn these rows as normal, however many of them are flagged.")


class Update(Enum):
    """What became of the rows."""

    LEARNT = auto()
    ALREADY_LEARNT = auto()
    HELD_BACK = auto()  # now, or when they first came


def update_table(
    table: Table,
    fitted: TableModel,
    forget: float,
    phases: Phases,
    accept: bool = False,
    sample: Sample | None = None,
) -> tuple[TableModel, Update]:
    """Rows that the model has met before change nothing, so a retry never makes one bad day look lasting.

    A `sample` of the table that holds the model's columns spares a read.
    """
    require_updatable(fitted.model)
    fitted, settings = matched(fitted, table), fitted.model.settings
    with phases("sample", "Sampling the new rows"):
        sample = sample or sample_for(table, fitted)
        if not (rows := sample.table_rows):
            raise InputError("The table has no rows to update the model with.")
        layout = _with_new_categories(restyled(fitted.layout, sample.rows), sample)
        sampler = GroupSampler.of(layout, fitted.group_by, sample) if fitted.group_by else None
    with phases("fit", f"Folding {rows:,} new rows into the model"):
        data = TableDataset.of(table, sample, layout, fitted.group_by, settings)
        if layout.numeric and np.isnan(data.sample.matrix[:, : layout.numeric_width]).all():
            raise InputError(
                "No sampled row has a value in any numeric feature, so there is nothing to learn."
            )
        reducers: list[Reducer] = [Fingerprint.of]
        if old_fingerprints.may_be_among(fitted.learnt + fitted.held_back, rows):
            reducers.append(old_fingerprints.old_sums)
        model, learnt, (fingerprint, *old) = updated(fitted.model, data, forget, accept=accept, also=reducers)

    names = {str(fingerprint), *(old_fingerprints.spelt(rows, *old) if old else ())}
    if names.intersection(fitted.learnt):
        log.info("The model has already learnt from these rows, so it stays as it is")
        return fitted, Update.ALREADY_LEARNT
    if not accept and names.intersection(fitted.held_back):
        log.warning("These rows were held back when they first came, so the model stays as it is")
        return fitted, Update.HELD_BACK

    grown = replace(fitted, layout=replace(layout, absent=frozenset()), model=model)
    if accept:
        grown = replace(grown, filled=fitted.filled | dict.fromkeys(gone_null(table, fitted, sample), 0.0))
    if learnt:
        grown = replace(grown, learnt=(*fitted.learnt, str(fingerprint))[-_REMEMBERED_INPUTS:])
    else:
        log.warning(
            "Far more of these rows are flagged than usual, so they are held back. --accept learns them"
        )
        grown = replace(grown, held_back=(*fitted.held_back, str(fingerprint))[-_REMEMBERED_INPUTS:])
    if sampler:
        with phases("groups", "Updating each group's baseline"):
            # A group with a baseline holds back its own bad rows. A new one would take them for normal.
            grown = with_groups(table, sample, sampler, grown, forget, learnt, accept)
    return replace(grown, seconds=dict(phases.seconds)), Update.LEARNT if learnt else Update.HELD_BACK


def sample_for(table: Table, fitted: TableModel, label: str | None = None) -> Sample:
    """A sample of the columns that a fitted model reads, and of the label."""
    columns = matched(fitted, table).columns
    rows, settings = table.count(), fitted.model.settings
    size = sample_size(rows, 1 if fitted.layout.sparse else fitted.layout.width, settings)
    return Sample.of(
        table, list(dict.fromkeys([*columns, *filter(None, [label])])), rows, size, settings.seed
    )


def _with_new_categories(layout: Features, sample: Sample) -> Features:
    grown = (
        with_new_levels(each, whole(sample.rows, each.column), _NEW_CATEGORY_ROWS)
        for each in layout.categorical
    )
    return replace(layout, categorical=tuple(grown))
