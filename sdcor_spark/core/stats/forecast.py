"""What a series should be next, and how far off such forecasts have been."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints

# The level is the median of this many periods. A change that was accepted is the only normal after as many.
WINDOW = 7
_PEERS = 8
# The error that is exceeded one time in ten, and what that is for a standard normal.
_QUANTILE, _NORMAL_QUANTILE = 0.9, 1.645
_RARE = 0.97
_MOST_WIDENING = 3


@dataclass(frozen=True)
class Forecast:
    expected: Floats  # for each period from the others, and last for the next one
    error: float  # as a standard deviation
    rare_error: float  # one of the very largest
    trials: int  # how many forecasts the error is read from


def forecast(times: Ints, values: Floats, noise: Floats, cycles: Sequence[int], horizon: int) -> Forecast:
    """The recent level plus the usual offset at this point of the cycle, if a cycle helps.

    `times` numbers the periods, and ends with the next one. `noise` says how many times the usual error
    each value may be off. After a gap of `horizon` periods, the error is that of forecasts so far ahead,
    which is larger only for a series that wanders.
    """
    known, candidates = tuple(times.tolist()), []
    for cycle in (0, *cycles):
        offsets = np.zeros(len(times))
        if cycle:
            peers = _peers(known, cycle)
            if (peers[:, 0] < 0).mean() > 1 - _QUANTILE or peers[-1, 0] < 0:
                continue
            trend = _medians(values, _windows(len(values), cycle, cycle // 2))
            offsets = np.nan_to_num(_medians(values - trend, peers))
        levels = _medians(values - offsets[:-1], _windows(len(values), WINDOW, 0))
        ahead = (1, min(horizon, max(1, len(values) // 3)))
        near, far = (
            np.abs(values - offsets[:-1] - _delayed(levels, by)[:-1])[by:] / noise[by:] for by in ahead
        )
        error, far_error = (_upper(each, _QUANTILE, 1) / _NORMAL_QUANTILE for each in (near, far))
        widened = float(np.clip(far_error, error, _MOST_WIDENING * error))
        found = Forecast(_delayed(levels, 1) + offsets, widened, _upper(near, _RARE, 2), len(near))
        candidates.append((error, found))
    return min(candidates, key=lambda each: each[0])[1]


def without_steps(
    times: Ints, values: Floats, steps: dict[int, float], cycles: Sequence[int]
) -> tuple[Floats, Bools, float]:
    """The series as it would be today, after the accepted changes that begin at `steps`.

    A change that stayed moves all the values before it. One that passed is left out, if it would sway
    the level. Of one that is too
    young to tell, the size is returned, so that both the old and the new count as normal.
    """
    values, kept, young = values.copy(), np.ones(len(values), bool), 0.0
    for first, step in steps.items():
        before = np.flatnonzero(kept[:first])
        if not kept[first] or not len(before):
            continue
        moved = values[first:] - _carried_on(times[before], values[before], times[first:], cycles)
        if abs(moved[0]) < abs(step) / 2:
            continue  # An earlier step has made this one already.
        stays = np.abs(moved - step) < np.abs(moved)
        length = len(stays) if stays.all() else max(1, int(stays.argmin()))
        if length >= WINDOW:
            values[:first] += np.median(moved[:WINDOW])
        elif length == len(stays):
            kept[first:], young = False, step
        elif length > WINDOW // 2:
            kept[first : first + length] = False
    return values, kept, young


def _carried_on(times: Ints, values: Floats, later: Ints, cycles: Sequence[int]) -> Floats:
    """The series' last values at the same point of its longest cycle, for each of the later times."""
    usual = np.full(len(later), np.median(values[-WINDOW:]))
    for cycle in cycles:
        for slot in np.intersect1d(times % cycle, later % cycle):
            usual[later % cycle == slot] = np.median(values[times % cycle == slot][-3:])
    return usual


def _upper(errors: Floats, quantile: float, spared: int) -> float:
    """Never one of the `spared` largest, or a bad day in a short past would excuse the next one."""
    place = min(int(quantile * len(errors)), len(errors) - 1 - spared)
    return float(np.sort(errors)[max(place, len(errors) // 2)])


def _delayed(levels: Floats, by: int) -> Floats:
    return np.concatenate([np.full(by, levels[0]), levels])[: len(levels) + 1]


def _medians(values: Floats, places: Ints) -> Floats:
    """Of each row of places, where -1 stands for none."""
    ordered, counts = np.sort(np.append(values, np.nan)[places]), (places >= 0).sum(axis=1)
    rows = np.arange(len(places))
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2


@lru_cache(maxsize=32)
def _windows(length: int, width: int, ahead: int) -> Ints:
    places = np.arange(length)[:, None] + ahead - np.arange(width)
    return np.where((places >= 0) & (places < length), places, -1)


@lru_cache(maxsize=32)
def _peers(times: tuple[int, ...], cycle: int) -> Ints:
    """For each time, the nearest others at the same point of the cycle. The last time is nobody's peer."""
    gaps = np.abs(np.subtract.outer(times, times[:-1]))
    gaps = np.where((gaps % cycle == 0) & (gaps > 0), gaps, np.inf)
    nearest = np.argsort(gaps, kind="stable")[:, :_PEERS]
    return np.where(np.isfinite(np.take_along_axis(gaps, nearest, axis=1)), nearest, -1)
