"""How far from what was expected a measure may lie, on its own scale.

That is as far as its own ups and downs go, as chance goes for the period's rows, and as makes no difference.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.forecast import upper
from sdcor_spark.monitoring.judging.rules import SENSITIVITIES, Rules
from sdcor_spark.monitoring.judging.series import Series

# Lost rows matter most, so they get this share of the false alarms, however many columns there are.
_FOR_LOST_ROWS = 0.5
_FEWEST_DEGREES = 4
_BEYOND_RARE = 1.5
# A table whose rows come in clumps has heavy tails in all its measures. Its bands are widened, up to twofold,
# until nine periods in ten have no measure further out than this share of its band.
_USUAL_WORST, _MOST_WIDENING = 0.6, 2
# The least change of the rows that matters is this many times their usual error, within these shares.
_STEADY_ERRORS, _LEAST_ROWS = 8, (0.02, 0.2)
_FEWEST_ROWS = 2
# So many periods show how steady a table's size is. Until then it is taken to vary by chance, by this much.
_STEADY_PERIODS, _CHANCE_DEVIATIONS = 7, 3.7


def widths(series: Series, errors: Floats, expected: Floats, rules: Rules) -> tuple[Floats, Floats]:
    """Below and above, for each period and measure."""
    sizes = np.abs(errors) / series.noise
    trials = np.isfinite(sizes).sum(axis=0)
    tail = (1 - _FOR_LOST_ROWS) * rules.budget / (2 * len(series.measures))
    # A quantile of n errors is about as sure as the standard deviation of n/2.
    usual = -stdtrit(np.maximum(_FEWEST_DEGREES, trials / 2), tail) * _deviation(sizes, 0.9)
    usual = np.maximum(usual, _BEYOND_RARE * upper(sizes, 0.97, 2)) * series.noise
    by_chance = -ndtri(tail) * series.chance / np.sqrt(series.rows)
    above = np.maximum(series.least, np.maximum(usual, by_chance))
    varies = ~series.is_rows & (np.nansum(sizes, axis=0) > 0)
    if varies.any():
        worst = np.fmax.reduce(np.abs(errors[:, varies]) / above[:, varies].clip(1e-300), axis=1)
        above[:, varies] *= np.clip(upper(worst[:, None], 0.9, 2) / _USUAL_WORST, 1, _MOST_WIDENING)
    below = above.copy()
    for own in np.flatnonzero(series.is_rows):
        error = _deviation(sizes[:, [own]], 0.8) * series.noise[:, own]
        least = _least_rows(error, expected[:, own], trials[own])
        below[:, own] = np.maximum(least, _lost_rows(error, trials[own], rules))
        # A dimension grows by jumps.
        above[:, own] = np.maximum(
            above[:, own], np.maximum(least, _LEAST_ROWS[1] if rules.every.is_run else 0)
        )
    return below * SENSITIVITIES[rules.sensitivity], above * SENSITIVITIES[rules.sensitivity]


def _deviation(sizes: Floats, share: float) -> Floats:
    """The standard deviation of normal errors with the same quantile."""
    return upper(sizes, share, 1) / ndtri((1 + share) / 2)


def _lost_rows(error: Floats, trials: int, rules: Rules) -> Floats:
    width = -stdtrit(max(_FEWEST_DEGREES, trials), _FOR_LOST_ROWS * rules.budget) * error
    # A count that varies widely is even in its cube root, and so dips further than its logarithm says.
    return -3 * np.log1p(-np.minimum(width / 3, 0.99))


def _least_rows(error: Floats, expected: Floats, trials: int) -> Floats:
    """In the logarithm of the rows. It follows how steady they have been."""
    rows = np.maximum(1, np.expm1(np.nan_to_num(expected).clip(0, 50)))
    # The root of a count varies by a half.
    by_chance = -2 * np.log1p(-np.minimum(_CHANCE_DEVIATIONS / 2 / np.sqrt(rows), 0.99))
    most = np.maximum(_LEAST_ROWS[1], by_chance)
    if trials < _STEADY_PERIODS:
        return most
    steady = np.maximum(_STEADY_ERRORS * error * (1 + _STEADY_PERIODS / trials), _LEAST_ROWS[0])
    return np.clip(steady, np.log1p(_FEWEST_ROWS / rows), most)
