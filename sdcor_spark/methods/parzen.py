"""Parzen windows (1962): the negative log of the share of reference rows in a window around the row.

That is the negative log density, less the constant that keeps it from going below zero. It works on any
shape at one scale. A row costs one kernel value for each reference row.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import Scores
from sdcor_spark.core.source import Source
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import (
    PointsDetector,
    ReferenceSettings,
    fence,
    neighbour_count,
    unclustered,
    usual_distance,
)
from sdcor_spark.settings import between, one_of, setting

_REFERENCE_ROWS = 1_000
_FENCE_STEPS = 2.0
_BOX_STEPS = 0.5
_NEIGHBOURS = 10
# Smaller terms add nothing to a sum that holds a 1, and underflow is slow.
_LOWEST_EXPONENT = np.float32(-60)


@dataclass(frozen=True)
class ParzenSettings(ReferenceSettings):
    window: str = setting("gaussian", "The window's shape.", one_of("gaussian", "box"))
    bandwidth: float | None = setting(
        None,
        "The Gaussian's deviation or the box's radius, in standardised units. Chosen if absent.",
        between(1e-30, 1e30),
    )


@dataclass(frozen=True)
class ParzenDetector(PointsDetector):
    name: ClassVar = "parzen"
    settings_class: ClassVar = ParzenSettings

    box: bool
    bandwidth: float

    @classmethod
    def fit(cls, source: Source, settings: ParzenSettings) -> Self:
        points = settings.reference(source.sample, _REFERENCE_ROWS)
        k = neighbour_count(None, _NEIGHBOURS, len(points))
        reach = Neighbours(points).others(points, k).distance[:, -1]
        empty_window = float(np.log(len(points))) + 1
        if settings.window == "box":
            return cls(empty_window, points, True, settings.bandwidth or fence(reach, _BOX_STEPS))
        detector = cls(empty_window, points, False, settings.bandwidth or usual_distance(reach) / 2)
        scores = np.where(reach > 0, detector.score(points).score, 0.0)
        return replace(detector, cut=max(fence(scores, _FENCE_STEPS), empty_window))

    def score(self, rows: Floats) -> Scores:
        score = np.empty(len(rows))
        for places, squared in self.search.squared_distances(rows, self.bandwidth):
            lines, nearest = np.arange(len(places)), squared.argmin(axis=1)
            itself = self.search.squared_to(rows[places], nearest[:, None])[:, 0] == 0
            squared[lines[itself], nearest[itself]] = np.inf
            nearest[itself] = squared[itself].argmin(axis=1)
            least = squared[lines, nearest]
            weight = self._log_box(squared, least) if self.box else self._log_gaussian(squared, least)
            score[places] = np.log(len(self.points) - itself) - weight
        return unclustered(score.clip(0))

    def chosen_settings(self) -> dict[str, Any]:
        return {"bandwidth": self.bandwidth}

    def _log_box(self, squared: Floats, least: Floats) -> Floats:
        """An empty box has no logarithm, so it is graded by how many radii away the nearest row is."""
        count = np.count_nonzero(squared <= self.bandwidth**2, axis=1)
        return np.where(count > 0, np.log(count.clip(1)), -np.sqrt(least.clip(0)) / self.bandwidth)

    def _log_gaussian(self, squared: Floats, least: Floats) -> Floats:
        """Relative to the largest term, so that single precision is enough and no sum underflows."""
        rate = -0.5 / self.bandwidth**2
        squared -= least[:, None]
        with np.errstate(over="ignore"):
            terms = np.multiply(squared, rate, out=np.empty(squared.shape, np.float32), casting="same_kind")
        np.exp(np.maximum(terms, _LOWEST_EXPONENT, out=terms), out=terms)
        return np.log(terms.sum(axis=1).astype(float)) + rate * least
