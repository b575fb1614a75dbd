"""The segments that were always there and are not now, such as one region or one device.

Matrices have a row for each earlier period, and a column for each value.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.monitoring.judging.calendars import length_range
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure, Period, value_counts

# A segment was always there once it has been in this many periods. One that stopped longer before the first
# run is not missed.
_FEWEST_PERIODS = 7
# It may keep its own hours, if it is open for this share of a cycle.
_OPEN_SHARE = 1 / 3
# In fewer cycles, any gap looks like a part of those hours.
_FEWEST_CYCLES = 3
# It may have had this many outages, if it is too large for chance to have been the reason.
_OUTAGES, _BEYOND_CHANCE = 2, 1e-5
# Where segments drop out in more periods than these, and in this share of them, that is the column's habit.
_FEW_DROPS, _USUAL_DROPS = 3, 0.05
# Counts that vary less than this share of what chance would give are on a schedule.
_SCHEDULED = 0.25
_SHARE_OF_THE_BUDGET = 0.25
_HOURS_OF_A_DAY = 24


def stopped_segments(
    period: Period, history: Sequence[Period], column: str, rules: Rules
) -> dict[str, float]:
    """With each one's usual share of the rows."""
    if len(history) < _FEWEST_PERIODS or _may_skip_an_hour(period, history[-1], column, rules):
        return {}
    values = sorted(set().union(*(each.categories[column] for each in history)))
    is_missing = np.array([value not in period.categories[column] for value in values], bool)
    if not is_missing.any():
        return {}
    counts, filled = value_counts(history, column, values)
    is_there = counts > 0
    has_begun, is_to_come = is_there.cumsum(axis=0) > 0, is_there[::-1].cumsum(axis=0)[::-1] > 0
    is_open = _opening_hours([*history, period], is_there, has_begun & is_to_come, rules)
    was_due = is_open[:-1] & is_to_come
    was_due &= was_due[::-1].cumsum(axis=0)[::-1] <= rules.every.remembered // 2
    # The first period of each outage.
    gaps = has_begun & is_to_come & ~is_there & np.vstack([is_there[:1], is_there[:-1]])
    drops = gaps & was_due

    chances, is_scheduled = _chance_of_none(counts * was_due, filled, period.filled(column))
    is_large = chances < _BEYOND_CHANCE
    was_always_there = np.where(is_large, drops.sum(axis=0) <= _OUTAGES, (is_there | ~was_due).all(axis=0))
    was_always_there &= (is_there & was_due).sum(axis=0) >= np.maximum(
        _FEWEST_PERIODS, was_due.sum(axis=0) * 2 / 3
    )
    is_regular = _surest(np.where(was_always_there, chances, 1), _budget(period, column, rules))
    is_regular &= not _are_usual(drops[:, is_large])
    # One row a day proves nothing by itself, but it does in a column none of whose values comes and goes.
    knows_hours = len(history) >= _FEWEST_CYCLES * min(rules.every.cycles, default=0)
    is_regular |= was_always_there & is_scheduled & (not _are_usual(drops if knows_hours else gaps))

    found = np.flatnonzero(is_regular & is_missing & is_open[-1])
    shares = counts.sum(axis=0) / np.maximum(1, (filled * is_there).sum(axis=0))
    since = is_open[:-1] & ~is_to_come
    return {
        values[place]: float(shares[place])
        for place in found.tolist()
        if _is_still_missed(list(compress(history, since[:, place])), Measure(m.STOPPED, column))
    }


def _may_skip_an_hour(period: Period, last: Period, column: str, rules: Rules) -> bool:
    """Whether the column may be the hour of the day, on a day when clocks change."""
    is_hour = len(last.categories[column]) == _HOURS_OF_A_DAY
    return is_hour and length_range(period.start, rules.every, rules.zone, rules.has_instants) != (1, 1)


def _opening_hours(periods: Sequence[Period], is_there: Bools, is_alive: Bools, rules: Rules) -> Bools:
    """Whether each value is mostly there at each period's point of the cycle, the new period's too."""
    is_open = np.ones((len(periods), is_there.shape[1]), bool)
    for cycle in rules.every.cycles:
        slots = np.array([rules.every.number(each.start) for each in periods]) % cycle
        in_slot = (slots[:-1] == np.arange(cycle)[:, None]).astype(float)
        alive = in_slot @ (is_alive & is_open[:-1])
        is_open &= ((in_slot @ (is_there & is_open[:-1]) > alive / 2) | (alive == 0))[slots]
    return is_open & (is_open.mean(axis=0) >= _OPEN_SHARE)


def _chance_of_none(counts: Floats, filled: Floats, rows: float) -> tuple[Floats, Bools]:
    """Among `rows`. And which values come more steadily than chance would bring them."""
    is_there = counts > 0
    periods = np.maximum(1, is_there.sum(axis=0))
    shares = counts.sum(axis=0) / np.maximum(1, (filled * is_there).sum(axis=0))
    means = np.maximum(counts.sum(axis=0) / periods, 1e-9)
    # A value's rows may follow the table's, or stay the same whatever those do.
    squares = [((counts - expected) * is_there) ** 2 for expected in (shares * filled, means)]
    dispersion = np.min(np.sum(squares, axis=1), axis=0) / periods / means
    # Rows that come in clumps, as the lines of an order do, are absent together.
    is_common = is_there.mean(axis=0) >= is_there.mean(axis=0).max() / 2
    clump = (1 + np.maximum(dispersion, np.median(dispersion[is_common])).clip(1)) / 2
    chances = np.exp(-np.minimum(means, shares * rows) / clump)
    return chances, dispersion < _SCHEDULED


def _budget(period: Period, column: str, rules: Rules) -> float:
    """The chance that one of its values is absent with nothing wrong. An amount gets next to none."""
    amounts = period.numbers.keys() - set(rules.identifiers)
    if column in amounts:
        return _BEYOND_CHANCE
    return _SHARE_OF_THE_BUDGET * rules.budget / len(set(rules.segment_columns) - amounts)


def _surest(chances: Floats, budget: float) -> Bools:
    """As many as the budget allows."""
    order, is_sure = np.argsort(chances), np.zeros(len(chances), bool)
    is_sure[order] = chances[order].cumsum() <= budget
    return is_sure


def _are_usual(drops: Bools) -> bool:
    return bool(drops.any(axis=1).sum() > max(_FEW_DROPS, _USUAL_DROPS * len(drops)))


def _is_still_missed(since: Sequence[Period], stopped: Measure) -> bool:
    """Of a segment that these periods lacked too: whether that was an alert, and has not been accepted."""
    judged = [each for each in since if each.is_judged]
    if len(since) - len(judged) > _FEWEST_PERIODS or any(stopped in each.steps for each in judged):
        return False
    return not judged or stopped in (*judged[0].breaches, *judged[0].early)
