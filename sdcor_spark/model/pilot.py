"""Whether a pilot, which is the first rows of a few pieces of a table, was a fair guide to all of it."""

import numpy as np

from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.stats.quantiles import quantile
from sdcor_spark.model.model import Model

_COMPARED_ROWS, _COMPARED_VALUES = 20_000, 400_000
# A pilot's share of the rows beyond some point may differ from the table's by so much, plus this part of it.
_NEW_SHARE, _NEW_PART = RECURRING_SHARE / 2, 0.5
_POINTS = np.array([0.001, 0.01, 0.1, 0.5])


def was_fair(model: Model, pilot: Cells, sample: Cells) -> bool:
    """The uniform `sample` must show no segment, category or reach of a measure that the pilot lacked."""
    layout, rows = pilot.layout, min(_COMPARED_ROWS, _COMPARED_VALUES // max(1, pilot.matrix.shape[1]))
    seen, found = pilot.matrix[:rows], sample.matrix[:rows]
    new_categories = [np.mean(each[:, layout.first_category :] == 0, axis=0) for each in (seen, found)]
    if (new_categories[1] > new_categories[0] + _NEW_SHARE).any():
        return False
    measures = zip(seen.T[: layout.numeric_width], found.T, strict=False)
    if not all(_has_middle_of(*each) for each in measures):
        return False
    known, new = (np.nan_to_num(model.score(each).score) for each in (seen, found))
    beyond = np.array([np.mean(new > quantile(known, 1 - share)) for share in _POINTS])
    allowed = (1 + _NEW_PART) * _POINTS + _NEW_SHARE + 3 * np.sqrt(2 * _POINTS / len(new))
    return bool((beyond <= allowed).all())


def _has_middle_of(seen: np.ndarray, found: np.ndarray) -> bool:
    """Most of the table's values lie within the pilot's, so that the column's scale holds."""
    seen, found = seen[np.isfinite(seen)], found[np.isfinite(found)]
    if not (len(seen) and len(found)):
        return len(seen) == len(found)
    return bool(np.mean((found >= quantile(seen, 0.01)) & (found <= quantile(seen, 0.99))) > 0.9)
