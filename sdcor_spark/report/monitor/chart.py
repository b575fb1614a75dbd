"""One measure over time, as SVG paths in a box of 1,000 by 100."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from sdcor_spark.report import words


class Point(NamedTuple):
    period: str
    value: float | None
    band: tuple[float, float] | None
    is_alert: bool


@dataclass(frozen=True)
class Chart:
    title: str
    is_share: bool
    points: list[Point]

    @cached_property
    def ends(self) -> tuple[float, float]:
        drawn = [
            each for point in self.points for each in (point.value, *(point.band or ())) if each is not None
        ]
        return min(drawn), max(drawn)

    @property
    def ticks(self) -> tuple[str, ...]:
        return tuple(map(words.percent, self.ends)) if self.is_share else words.pair(*self.ends)

    @property
    def latest(self) -> str:
        return self.spelt(self.points[-1].value)

    def spelt(self, value: float | None) -> str:
        return "none" if value is None else words.percent(value) if self.is_share else words.number(value)

    def line(self) -> str:
        """A lone point is a line of no length, which a round cap makes a dot."""
        return "".join(
            "M" + " ".join(f"{self._x(place + 0.5)} {self._y(point.value)}" for place, point in run) + "h0"
            for run in self._runs("value")
        )

    def band(self) -> str:
        shapes = []
        for run in self._runs("band"):
            edges = [(self._x(place + step), point.band) for place, point in run for step in (0, 1)]
            lower, upper = ([f"{x} {self._y(band[side])}" for x, band in edges if band] for side in (0, 1))
            shapes.append("M" + " ".join(upper + lower[::-1]) + "z")
        return "".join(shapes)

    def alerts(self) -> list[tuple[str, str]]:
        """The path and the caption of each mark."""
        return [
            (
                f"M{self._x(place + 0.5)} {self._y(point.value)}h0",
                f"{point.period}: {self.spelt(point.value)}",
            )
            for place, point in enumerate(self.points)
            if point.is_alert
        ]

    def _runs(self, part: str) -> Iterator[list[tuple[int, Point]]]:
        runs = groupby(enumerate(self.points), key=lambda each: getattr(each[1], part) is not None)
        return (list(run) for present, run in runs if present)

    def _x(self, place: float) -> int:
        return round(1000 * place / len(self.points))

    def _y(self, value: float | None) -> int:
        low, high = self.ends
        return round(100 * (high - (value or 0)) / (high - low)) if high > low else 50
