"""A value that has come in bulk and stands for no value, such as N/A or -999."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.formats import is_placeholder
from sdcor_spark.core.stats.forecast import WINDOW
from sdcor_spark.monitoring.judging.categories import Shifts
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Period

# Of the nulls that went, one value must make up for this share, and be this many times as common.
_MOST, _GROWN = 0.7, 2


def placeholders_in(period: Period, history: Sequence[Period], shifts: Shifts) -> dict[str, str]:
    """By column. It is a word for no value, or any one value that has come as the nulls went."""
    found: dict[str, str] = {}
    for measure in period.breaches:
        if measure.kind == m.APPEARED:
            came = [each.category for each in shifts[measure]]
            words = list(compress(came, is_placeholder(pa.array(came, pa.string()))))
            found |= {measure.column: words[0]} if words else {}
        elif measure.kind == m.NULLS and period.side(measure) == m.LOW:
            sound = [
                each for each in history if measure in each.measurements and measure not in each.doubted()
            ]
            earlier = [_shares(each, measure.column) for each in sound[-WINDOW:]]
            lost = period.bands[measure].expected - period.value(measure)
            for value, share in _shares(period, measure.column).items():
                if share >= _MOST * lost:
                    usual = np.median([each.get(value, 0.0) for each in earlier])
                    found |= (
                        {measure.column: value} if share >= max(usual + _MOST * lost, _GROWN * usual) else {}
                    )
    return found


def _shares(period: Period, column: str) -> dict[str, float]:
    """Of all rows, for each of its common values."""
    rows = period.measurements[m.Measure(m.NULLS, column)].rows
    counts = period.categories.get(column) or period.modes.get(column, {})
    return {value: count / rows for value, count in counts.items()}
