"""Distance to the nearest neighbours, or too few of them within a radius.

It works on any shape, and takes a sparse cluster for outliers when another is much denser. A row costs one
search of the reference rows.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import Scores
from sdcor_spark.core.source import Source
from sdcor_spark.errors import InputError
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.methods.reference import (
    NeighbourSettings,
    PointsDetector,
    fence,
    neighbour_count,
    unclustered,
)
from sdcor_spark.settings import POSITIVE, one_of, setting

# Against more rows, outliers that come in groups become each other's neighbours.
_REFERENCE_ROWS = 1_000
_NEIGHBOURS = 10
_ONE_SHORT = 0.5


@dataclass(frozen=True)
class KNNSettings(NeighbourSettings):
    knn_score: str = setting(
        "kth",
        "The distance to the last of the neighbours, the mean distance, or how many lie outside the radius.",
        one_of("kth", "mean", "radius"),
    )
    radius: float | None = setting(
        None, "Where knn_score=radius looks, in standardised units. Chosen if absent.", POSITIVE
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None and self.knn_score != "radius":
            raise InputError(
                f"knn_score={self.knn_score} uses no radius; set knn_score to radius, or drop it."
            )


@dataclass(frozen=True)
class KNNDetector(PointsDetector):
    name: ClassVar = "knn"
    settings_class: ClassVar = KNNSettings

    neighbours: int
    mean: bool
    radius: float | None

    @classmethod
    def fit(cls, source: Source, settings: KNNSettings) -> Self:
        points = settings.reference(source.sample, _REFERENCE_ROWS)
        k = neighbour_count(settings.neighbours, _NEIGHBOURS, len(points))
        mean = settings.knn_score == "mean"
        cut = fence(_distance(Neighbours(points).others(points, k).distance, mean))
        if settings.knn_score == "radius":
            return cls(_ONE_SHORT, points, k, mean, settings.radius or cut)
        return cls(cut, points, k, mean, None)

    def score(self, rows: Floats) -> Scores:
        distances = self.search.others(rows, self.neighbours).distance
        if self.radius is None:
            return unclustered(_distance(distances, self.mean))
        return unclustered((distances > self.radius).sum(axis=1, dtype=float))

    def chosen_settings(self) -> dict[str, Any]:
        return {"neighbours": self.neighbours} | ({"radius": self.radius} if self.radius else {})


def _distance(distances: Floats, mean: bool) -> Floats:
    return distances.mean(axis=1) if mean else distances[:, -1]
