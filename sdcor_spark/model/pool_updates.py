"""What new rows do to a pool's groups. The pool is then fitted again, from the samples of those that stay."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.model.groups import Group, rows_for_each
from sdcor_spark.model.lasting import LASTING, keeps_old_rows
from sdcor_spark.model.model import Model
from sdcor_spark.model.newcomers import has_excess, remembering
from sdcor_spark.model.pool import Pool
from sdcor_spark.model.updating import mixed_sample


def staying(
    pool: Pool, overall: Model, layout: Features, new: Mapping[str, Group], forget: float, accept: bool
) -> dict[str, Group]:
    """The groups after their new rows. One leaves once a change lasts or is accepted, to learn it alone."""
    groups, model = dict(pool.groups), pool.beside(overall)
    most = rows_for_each(len(groups), layout.first_text)
    for key in new.keys() & groups.keys():
        old, sample, rows = groups[key], new[key].sample, new[key].rows
        cells = Cells(layout, sample, group=np.full(len(sample), pool.numbers[key]))
        flagged = model.score(cells).flagged
        held_back = remembering(old.held_back, sample)
        only_adds = keeps_old_rows(np.mean(~flagged) * rows, min(old.usual_rows or rows, rows))
        if not has_excess(model, flagged):
            total = round(old.rows * (1 - forget)) + rows
            # A fault that the user has accepted would still widen the group's spread.
            odd = replace(model, accepted=()).score(cells).flagged if model.accepted else flagged
            mixed = mixed_sample(overall, old.sample, sample[~odd], 1 - rows / total)
            groups[key] = Group(mixed[:most], total, usual_rows=rows)
        elif accept or (len(held_back) == LASTING and only_adds):
            del groups[key]
        else:
            groups[key] = replace(old, held_back=held_back)
    return groups
