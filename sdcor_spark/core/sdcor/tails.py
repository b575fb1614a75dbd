"""How far a skewed column's tail reaches, extrapolated from the body of its values.

A column's quantiles at evenly spaced normal scores are its rungs. A normal column's rungs are evenly spaced
too, and a log-normal one's draw apart by a constant factor. Durations, counts and sizes come close to that.
"""

import math

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.scaling import TIED

_STEP = 0.5
_SCORES = np.arange(-2, 2 + _STEP, _STEP)
_SHARES = np.array([(1 + math.erf(score / math.sqrt(2))) / 2 for score in _SCORES])
_MEDIAN = len(_SCORES) // 2
# Growth is read from most of the rungs, or else from those above the median: a column may have two tails.
_FIRST_RUNGS = (_MEDIAN, 1)
# The normal score of a tail's end, which 1 value in 4,000 passes.
_END = 3.5
# Growth is a log-normal's sigma. Three pairs of rungs in four must show it, so a clump of outliers cannot.
_PAIRS = 0.25
_LEAST_GROWTH, _MOST_GROWTH = 0.25, 3.0
_DOUBT = 8.0
# Above this normal score, a rung this many times too far from the last one lies among outliers.
# The tail then ends this share of the way to it.
_BODY, _LEAP, _INTO_LEAP = 1.0, 3.0, 0.1
_FEWEST_VALUES = 10
# Departures from a constant that are rarer than this are outliers, whatever their shape.
_FEWEST_SHARE = 0.01
_FEWEST_LEVELS = 5
_SPIKE = 0.1
# With fewer distinct values a tied column is a code or a small count, whose steps have an allowance.
_AMOUNT_LEVELS = 30


def tail_ends(rows: Floats) -> tuple[Floats, Floats]:
    """Where each column's lower and upper tails end. NaN for a side with no long tail."""
    rungs, counts, tied = map(np.array, zip(*map(_ladder, rows.T), strict=True))
    return -_upper_ends(-rungs[:, ::-1], counts, tied), _upper_ends(rungs, counts, tied)


def _ladder(values: Floats) -> tuple[Floats, int, bool]:
    """A column's rungs, how many values they rest on, and whether it is an amount tied in most rows.

    A column that shows too little passes for a normal one.
    """
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < _FEWEST_LEVELS:
        return _SCORES, 1, False
    commonest = counts.max() / counts.sum()
    if commonest > _SPIKE:  # a mostly zero amount has the tail of its other values
        counts[counts.argmax()] = np.partition(counts, -2)[-2]
    if (total := int(counts.sum())) < max(_FEWEST_VALUES, _FEWEST_SHARE * len(values)):
        return _SCORES, 1, False
    # Each value stands at the middle of its share, so that whole numbers give distinct rungs.
    middles = np.cumsum(counts) - counts / 2
    places = (_SHARES * total).clip(1.5, total - 1.5)  # no rung rests on the one most extreme value
    tied_amount = commonest > 1 - TIED and len(levels) > min(_AMOUNT_LEVELS, total / 2)
    return np.interp(places, middles, levels), total, tied_amount


def _upper_ends(rungs: Floats, counts: Ints, tied: Bools) -> Floats:
    """A tied amount's other values are a tail whatever their shape: its cluster is narrow around the tie."""
    ends = np.full(len(rungs), np.nan)
    for first in _FIRST_RUNGS:
        scores, spacings = _SCORES[first + 1 :], np.log(np.diff(rungs[:, first:]).clip(np.finfo(float).tiny))
        one, other = np.triu_indices(len(scores), 1)
        slopes = (spacings[:, other] - spacings[:, one]) / (scores[other] - scores[one])
        growth = np.quantile(slopes, _PAIRS, axis=1).clip(_LEAST_GROWTH, _MOST_GROWTH)
        long = tied | (growth > _LEAST_GROWTH + _DOUBT / len(scores) / np.sqrt(counts))
        misfits = spacings - np.outer(growth, scores)
        level = np.median(misfits, axis=1)
        end = rungs[:, _MEDIAN] + np.exp(level) * np.expm1(_END * growth) / -np.expm1(-_STEP * growth)
        leaps = (misfits > level[:, None] + np.log(_LEAP)) & (scores > _BODY) & ~tied[:, None]
        stops = np.where(leaps, rungs[:, first:-1] + _INTO_LEAP * np.exp(spacings), np.inf)
        ends[long] = np.minimum(end, stops.min(axis=1))[long]
    return ends
