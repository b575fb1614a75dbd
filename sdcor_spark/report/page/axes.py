"""A chart's axis on the page: where a value goes, and round numbers to mark."""

import math
from dataclasses import dataclass

from sdcor_spark.report import words

_UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
_MOST_TICKS = 6
_ROOM = 30  # characters of tick labels that fit across a phone


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()

    @classmethod
    def even(cls, label: str, low: float, high: float) -> "Axis":
        power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
        for step in (power * factor for factor in (1, 2, 5, 10, 20, 50)):
            values = [step * each for each in range(math.ceil(low / step), math.floor(high / step) + 1)]
            texts = [_tick(value, step) for value in values]
            if len(values) <= 2 or (
                len(values) <= _MOST_TICKS and len(values) * max(map(len, texts)) <= _ROOM
            ):
                break
        return cls(label, low, high, tuple(zip(values, texts, strict=True)))

    @classmethod
    def of_counts(cls, label: str, most: int) -> "Axis":
        """For the logarithms of counts. It starts under one row, so that a single row has a bar."""
        high = 1.1 * math.log10(max(most, 10)) + 0.1
        powers = range(0, int(high) + 1, 1 + int(high) // _MOST_TICKS)
        return cls(label, -0.3, high, tuple((power, _tick(10**power, 10**power)) for power in powers))

    @classmethod
    def of_shares(cls, label: str) -> "Axis":
        return cls(label, 0, 1, tuple((quarter / 4, f"{25 * quarter}%") for quarter in range(5)))

    def at(self, value: float) -> float:
        """From 0 to 100."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def _tick(value: float, step: float) -> str:
    for unit, letter in _UNITS:
        if value and unit <= step < 1e13:
            return words.number(value / unit, 12) + letter
    return words.ungrouped(words.number(value, 12))
