"""One measure over time, as SVG paths in a box of 1,000 by 100, and in words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from sdcor_spark.report import words

SHARE, COUNT, AMOUNT = "share", "count", "amount"
MARKS = {
    "alerted": "alert",
    "warned": "warning",
    "accepted": "accepted",
    "muted": "muted",
    "lasted": "now normal",
    "set_aside": "set aside",
    "early": "rows still to come",
}
MOST_POINTS = 168
_MOST_DIGITS = 6


class Point(NamedTuple):
    period: str
    value: float | None
    band: tuple[float, float] | None
    mark: str | None  # one of MARKS, if it lies outside its band
    unit: str

    @property
    def drawn_band(self) -> tuple[float, ...]:
        return self.band if self.band and math.isfinite(self.band[1]) else ()

    @property
    def found(self) -> str:
        low, high = self.drawn_band or (0, 0)
        return "no value" if self.value is None else _spelt(self.value, high - low, self.unit)

    @property
    def expected(self) -> str:
        if self.band is None:
            return ""
        low, high = self.band
        if math.isinf(high):
            return f"at least {_spelt(low, 0, self.unit)}"
        return " to ".join(dict.fromkeys(_spelt(each, high - low, self.unit) for each in self.band))


@dataclass(frozen=True)
class Chart:
    title: str
    points: list[Point]
    chosen: str  # the period whose figures show until the reader picks another

    @cached_property
    def ends(self) -> tuple[float, float]:
        drawn = [
            each for point in self.points for each in (point.value, *point.drawn_band) if each is not None
        ]
        return min(drawn), max(drawn)

    @property
    def ticks(self) -> tuple[str, ...]:
        low, high = self.ends
        return tuple(_spelt(each, high - low, self.points[0].unit) for each in self.ends)

    @property
    def chosen_caption(self) -> str:
        return _caption(next(each for each in self.points if each.period == self.chosen))

    def captions(self) -> list[str]:
        return list(map(_caption, self.points))

    def line(self) -> str:
        """A lone point is a line of no length, which a round cap makes a dot."""
        return "".join(
            "M" + " ".join(f"{self._x(place + 0.5)} {self._y(point.value)}" for place, point in run) + "h0"
            for run in self._runs(lambda point: point.value is not None)
        )

    def band(self) -> str:
        shapes = []
        for run in self._runs(lambda point: bool(point.drawn_band)):
            edges = [(self._x(place + step), point.drawn_band) for place, point in run for step in (0, 1)]
            lower, upper = ([f"{x} {self._y(band[side])}" for x, band in edges] for side in (0, 1))
            shapes.append("M" + " ".join(upper + lower[::-1]) + "z")
        return "".join(shapes)

    def marks(self) -> list[tuple[str, str, str]]:
        """The path, the mark and the caption of each point outside its band."""
        return [
            (f"M{self._x(place + 0.5)} {self._y(point.value)}h0", point.mark, _caption(point))
            for place, point in enumerate(self.points)
            if point.mark and point.value is not None
        ]

    def _runs(self, is_drawn: Callable[[Point], bool]) -> Iterator[list[tuple[int, Point]]]:
        runs = groupby(enumerate(self.points), key=lambda each: is_drawn(each[1]))
        return (list(run) for present, run in runs if present)

    def _x(self, place: float) -> int:
        return round(1000 * place / len(self.points))

    def _y(self, value: float | None) -> int:
        low, high = self.ends
        return round(100 * (high - (value or 0)) / (high - low)) if high > low else 50


# A run that catches up draws nearly the same points after each period.
@lru_cache(maxsize=2**15)
def _caption(point: Point) -> str:
    band = f", expected {point.expected}" if point.band else ""
    mark = f" ({MARKS[point.mark]})" if point.mark else ""
    return f"{point.period}: {point.found}{band}{mark}"


def _spelt(value: float, width: float, unit: str) -> str:
    """With enough digits to tell apart the ends of a range of this width."""
    if unit == SHARE:
        return words.percent(value)
    if unit == COUNT:
        return f"{value:,.0f}"
    return words.number(words.rounded(value, width), _MOST_DIGITS) if width else words.number(value)
