"""Numbers that only count upward. Tomorrow's are beyond all that a model has seen, and are normal."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Floats

_POINTS, _LAG = 400, 10
_NEARLY_ALL = 0.97


def counts_upward(values: Floats, clocks: Sequence[Floats]) -> bool:
    """Along any of the table's dates, or along its rows. `values` are in the table's order."""
    picked = np.flatnonzero(np.isfinite(values))
    picked = picked[:: max(1, len(picked) // _POINTS)]
    if any(_rises(values[picked], clock[picked]) for clock in clocks):
        return True
    if not _rises(values[picked], picked.astype(float)):
        return False
    # A table may be sorted by any measurement, but a measurement has a middle and tails.
    steps = np.diff(np.quantile(values[picked], np.linspace(0.02, 0.98, 7)))
    return bool(steps.max() < 2 * steps.min())


def _rises(values: Floats, clock: Floats) -> bool:
    order = np.argsort(clock, kind="stable")
    values, clock = values[order], clock[order]
    steps = (values[_LAG:] - values[:-_LAG])[clock[_LAG:] > clock[:-_LAG]]
    return len(steps) >= _LAG and bool(np.mean(steps > 0) >= _NEARLY_ALL)
