"""Where a series jumps: to a new level, or away and back again."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.stats.forecast import WINDOW, median_before


def without_steps(values: Floats, steps: dict[int, float], slots: Sequence[Ints]) -> tuple[Floats, float]:
    """One series as it would be today, after the accepted changes that begin at `steps`.

    A change that stayed moves all the values before it. One that passed is left out, if it would sway the
    level. Of one too young to tell, the size is returned, so that the old and the new are both normal.
    """
    values, young = values.copy(), 0.0
    for first, step in steps.items():
        given = np.flatnonzero(np.isfinite(values))
        before, since = given[given < first], given[given >= first]
        if not len(before) or first not in since:
            continue
        moved = values[since] - _carried_on(values, before, since, slots)
        if abs(moved[0]) < abs(step) / 2:
            continue  # An earlier step has made this one already.
        stays = np.abs(moved - step) < np.abs(moved)
        length = len(stays) if stays.all() else max(1, int(stays.argmin()))
        if length >= WINDOW:
            values[:first] += np.median(moved[:WINDOW])
        elif length == len(stays):
            values[first:], young = np.nan, step
        elif length > 1:
            values[since[:length]] = np.nan
    return values, young


def _carried_on(values: Floats, before: Ints, later: Ints, slots: Sequence[Ints]) -> Floats:
    """The last values before, at the same point of the longest cycle, for each of the later periods."""
    usual = np.full(len(later), np.median(values[before[-WINDOW:]]))
    for each in slots:
        for slot in np.intersect1d(each[before], each[later]):
            usual[each[later] == slot] = np.median(values[before[each[before] == slot][-3:]])
    return usual


def excursions(values: Floats, limits: Floats, longest: int) -> tuple[Bools, Bools]:
    """In series with no rhythm: the values that jumped away from the level, and where a new level began.

    It is a new level once it has lasted `longest` periods, or longer than what came before it.
    """
    is_away, begins = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    jumps = np.abs(values - median_before(values, 3)) > limits
    for series in np.flatnonzero(jumps.any(axis=0)):
        own, usual, away = values[:, series], list[int](), list[int]()
        for place in np.flatnonzero(np.isfinite(own)).tolist():
            if not usual or abs(own[place] - np.median(own[usual[-3:]])) <= limits[place, series]:
                usual, away = [*usual, place], []
                continue
            away.append(place)
            is_away[place, series] = True
            if len(away) > min(longest, len(usual)):
                is_away[away, series], begins[away[0], series] = False, True
                usual, away = away, []
    return is_away, begins
