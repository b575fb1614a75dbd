"""When a period may have no rows."""

from collections.abc import Sequence
from itertools import groupby, takewhile

import numpy as np

from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Band, Period
from sdcor_spark.monitoring.measuring.periods import Every

# Empty periods are usual once they begin this often.
_USUAL_GAPS = 0.1
# An empty period, or a run of them, is an alert once chance would bring it less often than this.
_CHANCE = 1e-3
_RECENT_CYCLES = 8


def may_be_empty(period: Period, history: Sequence[Period], rules: Rules, band: Band) -> bool:
    """On a closed day, in a table that often has gaps this long, or while a gap that was accepted goes on."""
    every = rules.every
    ordinary = [each for each in history if not each.holidays and not each.unreadable]
    # The gap that has just begun must not make its own days look closed.
    end = max((each.start for each in ordinary if each.rows), default=period.start)
    learnt = [each for each in ordinary if each.start <= end and ROW_COUNT not in each.doubted()]
    learnt = learnt[-every.remembered :] if len(learnt) > max(every.cycles, default=0) else ordinary
    cycle, closed = _closed_slots(learnt, every)
    if every.number(period.start) % cycle in closed:
        return True
    opened = [each for each in ordinary if every.number(each.start) % cycle not in closed]
    last = max((place for place, each in enumerate(opened) if each.rows), default=-1)
    gap = opened[last + 1 :]
    if any(ROW_COUNT in each.steps for each in gap):
        return True
    before = [each for each in opened[: last + 1] if ROW_COUNT not in each.doubted()][-every.remembered :]
    by_chance = np.exp(-band.expected) if band.high < np.inf else 0.0
    if band.low < 1 and _is_sometimes_empty(period, before, every):
        by_chance = max(by_chance, 0.5)
    is_empty = [not each.rows for each in before]
    lengths = _gap_lengths(is_empty)
    chance = _CHANCE * rules.false_alarms / Rules.false_alarms  # A table of a lake has only its share.
    if _are_usual(lengths, len(before)):
        return len(gap) < 2 * max(lengths) or max(by_chance, np.mean(is_empty)) ** (len(gap) + 1) > chance
    return bool(by_chance ** (len(gap) + 1) > chance)


def incidents_among_gaps(periods: Sequence[Period], every: Every) -> list[Period]:
    """The empty periods of a table's past that are not its habit."""
    ordinary = [each for each in periods if not each.holidays and not each.unreadable]
    gaps = [list(run) for is_empty, run in groupby(ordinary, lambda each: not each.rows) if is_empty]
    usual = np.median([len(each) for each in gaps[:-1]]) if len(gaps) > 2 else 0
    long = [each for gap in gaps if len(gap) >= max(3 * usual, *every.cycles, 2) for each in gap]
    rest = [each for each in ordinary if each not in long]
    cycle, closed = _closed_slots(rest, every)
    opened = [each for each in rest if every.number(each.start) % cycle not in closed]
    if _are_usual(_gap_lengths([not each.rows for each in opened]), len(opened)):
        return long
    sizes = [each.rows for each in opened]
    slots = np.array([every.number(each.start) for each in opened]) % min(every.cycles, default=1)
    # A point of the cycle that has only a handful of rows is sometimes empty by chance.
    is_chance = {slot: np.exp(-np.median(np.compress(slots == slot, sizes))) > _CHANCE for slot in set(slots)}
    return long + [
        each for each, slot in zip(opened, slots, strict=True) if not each.rows and not is_chance[slot]
    ]


def had_stopped(history: Sequence[Period]) -> bool:
    """Whether a first run finds the table in an outage, which a closed day must not hide."""
    gap = list(takewhile(lambda each: not each.rows, reversed(history)))
    return any(ROW_COUNT in each.breaches for each in gap) and not any(each.is_judged for each in history)


def _closed_slots(periods: Sequence[Period], every: Every) -> tuple[int, set[int]]:
    """The length of the table's cycle, and the places in it that are empty as often as not."""
    cycle = max((each for each in every.cycles if each <= len(periods)), default=min(every.cycles, default=1))
    slots: dict[int, list[bool]] = {}
    for each in periods:
        slots.setdefault(every.number(each.start) % cycle, []).append(not each.rows)
    closed = {slot for slot, empty in slots.items() if np.mean(empty[-_RECENT_CYCLES:]) >= 0.5}
    # A table that is closed at all times has stopped.
    return cycle, closed if len(closed) < len(slots) else set()


def _gap_lengths(is_empty: Sequence[bool]) -> list[int]:
    return [len(list(run)) for empty, run in groupby(is_empty) if empty]


def _are_usual(gaps: Sequence[int], periods: int) -> bool:
    return len(gaps) > max(1, _USUAL_GAPS * periods)


def _is_sometimes_empty(period: Period, before: Sequence[Period], every: Every) -> bool:
    """At this point of its shortest cycle."""
    cycle = min(every.cycles, default=1)
    return any(
        not each.rows
        for each in before
        if not (every.number(period.start) - every.number(each.start)) % cycle
    )
