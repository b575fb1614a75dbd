"""Alerts on a column of numbers or times, in figures that SQL would give too, and not the band's own."""

import math
from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.stats.forecast import WINDOW
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure, Numbers, Period, Segment
from sdcor_spark.report import words

_IN_A_DAY = {"day": 1, "hour": 24, "minute": 1_440}


def of_numbers(measure: Measure, period: Period, history: Sequence[Period], with_values: bool) -> str:
    """Of a level or a spread."""
    column, level = measure.column, Measure(m.LEVEL, measure.column)
    name, now, usual = words.clipped(column), period.numbers[column], _usual(column, history)
    value, expected = period.value(measure), period.bands[measure].expected
    has_figures = with_values and not math.isnan(usual.mean + now.mean)
    if level in period.segments:
        text = in_segment(column, period.segments[level], with_values)
        return f"{text} Over all rows it averages {words.number(now.mean)}." if has_figures else text
    if period.is_time(column) and measure == level:
        side = "later" if value > expected else "earlier"
        by = f"about {_duration(abs(value - expected))} " if with_values else ""
        return f"{name} is {by}{side} than expected."
    if period.is_time(column):
        apart = "further apart" if value > expected else "closer together"
        text = f"The times in {name} lie {apart} than expected"
        if has_figures:
            text += f": nine in ten fall within {_duration(now.high - now.low)}"
            text += f", and usually within {_duration(usual.high - usual.low)}"
        return f"{text}."

    if measure == level:
        text = f"{name} is {_comparison(value, expected)}"
    else:
        text = f"{name} varies {'more' if value > expected else 'less'} widely than expected"
    if not has_figures:
        return f"{text}."
    # A few extreme values can hide the change from the mean.
    if measure == level and (now.mean - usual.mean) * np.sign(value - expected) > abs(value - expected) / 2:
        mean, usual_mean = words.pair(now.mean, usual.mean)
        return f"{text}: it averages {mean}, where about {usual_mean} was expected."
    return f"{text}: nine values in ten lie {_between(now)}, and usually {_between(usual)}."


def in_segment(column: str, segment: Segment, with_values: bool) -> str:
    text = (
        f"{words.clipped(column)} is {_comparison(segment.now, segment.usual)} {where(segment, with_values)}"
    )
    if not with_values:
        return f"{text}."
    now, usual = words.pair(segment.now, segment.usual)
    return f"{text}: it averages {now} there, and about {usual} was expected."


def where(segment: Segment, with_values: bool) -> str:
    column, value = words.clipped(segment.column), words.clipped(segment.value)
    return f"where {column} is {value}" if with_values else f"for one value of {column}"


def _usual(column: str, history: Sequence[Period]) -> Numbers:
    level = Measure(m.LEVEL, column)
    sound = [
        each.numbers[column] for each in history if column in each.numbers and level not in each.doubted()
    ]
    unknown = Numbers(*(math.nan for _ in Numbers._fields))
    return Numbers(*np.median(sound[-WINDOW:], axis=0).tolist()) if sound else unknown


def _comparison(value: float, expected: float) -> str:
    ratio = value / expected if expected > 0 else 0.0
    if ratio <= 0 or 1 / 2 < ratio < 2:
        return f"{'higher' if value > expected else 'lower'} than expected"
    times = max(ratio, 1 / ratio)
    # A slip of the unit is a power of ten, which the luck of the draw only blurs.
    power = 10.0 ** round(math.log10(times))
    shown = power if abs(math.log(times / power)) < 0.25 else words.rounded(times, times)
    return f"about {words.number(shown)} times too {'high' if ratio > 1 else 'low'}"


def _between(numbers: Numbers) -> str:
    return "between {} and {}".format(*words.pair(numbers.low, numbers.high))


def _duration(days: float) -> str:
    for unit, in_a_day in _IN_A_DAY.items():
        if days * in_a_day >= 1.5 or math.isclose(days * in_a_day, 1, rel_tol=0.1):
            return words.count(round(days * in_a_day), unit)
    return words.count(round(days * 86_400), "second")
