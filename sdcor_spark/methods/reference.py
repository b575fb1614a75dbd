"""What the methods share that compare each row with a bounded set of points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, blocks
from sdcor_spark.core.detector import NO_CLUSTER, Detector, Scores
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.core.stats.gaps import MAX_DONORS, filled_from_neighbours
from sdcor_spark.errors import InputError
from sdcor_spark.methods.neighbours import Neighbours
from sdcor_spark.settings import Settings, between, setting

MAX_REFERENCE_ROWS = 20_000
MAX_NEIGHBOURS = 200

_FEWEST_POINTS = 1_000
_POINT_VALUES = 2_000_000
_ROWS_PER_NEIGHBOUR = 10
_DONOR_SETS = 10
_FEWEST_DONORS = 100
# When no more than this many rows, or this share, stand apart from piles of copies, they are the outliers.
_LONE_ROWS = 3
_LONE_SHARE = 0.01
_HAIR = 1e-3
_FENCE_STEPS = 1.25
# Distances this many times under the ninth decile count as none, once they are the majority.
_TIGHT = 10
# Equal distances, as on a grid, differ in their last bits and must fall on one side of a cut.
_TIE = 1e-6


@dataclass(frozen=True)
class ReferenceSettings(Settings):
    reference_rows: int | None = setting(
        None,
        "How many sampled rows every row is compared with. Scoring time grows with it. Chosen if absent.",
        between(MIN_ROWS, MAX_REFERENCE_ROWS),
    )

    def rows_needed(self, table_rows: int) -> int:
        return self.reference_rows or 0

    def reference(self, sample: Floats, usual: int) -> Floats:
        return whole_rows(sample, self.reference_rows or affordable(usual, sample.shape[1]))


@dataclass(frozen=True)
class NeighbourSettings(ReferenceSettings):
    neighbours: int | None = setting(
        None, "How many nearest neighbours a score rests on. Chosen if absent.", between(1, MAX_NEIGHBOURS)
    )


@dataclass(frozen=True)
class FencedDetector(Detector):
    """It reads its own cut while fitting, from rows whose gaps were filled.

    Rows with gaps score low, so a cut read from them would flag others just for being whole.
    """

    cut: float

    @property
    def clusters(self) -> int:
        return 0

    @property
    def working_width(self) -> int:
        return getattr(self, "neighbours", 1)

    def default_threshold(self, sample_scores: Floats, width: int) -> float:
        return self.cut

    def for_scoring(self) -> Self:
        return replace(self)  # without the search structures, which are quicker to rebuild than to send


@dataclass(frozen=True)
class PointsDetector(FencedDetector):
    points: Floats

    @cached_property
    def search(self) -> Neighbours:
        return Neighbours(self.points)


def unclustered(score: Floats) -> Scores:
    return Scores(score, np.full(len(score), NO_CLUSTER))


def whole_rows(sample: Floats, count: int) -> Floats:
    """The first rows, with gaps filled from similar rows.

    Each block has its own donors. One set would make a mostly empty column a function of the others, and
    real values in it would then look odd.
    """
    rows = np.array(sample[:count], order="C")
    donors = int(np.clip(len(sample) // _DONOR_SETS, _FEWEST_DONORS, MAX_DONORS))
    for number, block in enumerate(blocks(len(rows), 1, -(-len(rows) // _DONOR_SETS))):
        chosen = (number * donors + np.arange(min(donors, len(sample)))) % len(sample)
        rows[block] = filled_from_neighbours(rows[block], sample[chosen])
    return rows


def affordable(points: int, width: int) -> int:
    """Fewer points for a very wide table, so that the model stays small."""
    return min(points, max(_FEWEST_POINTS, _POINT_VALUES // width))


def neighbour_count(asked: int | None, usual: int, points: int, name: str = "neighbours") -> int:
    if asked is None:
        return min(usual, max(2, points // _ROWS_PER_NEIGHBOUR), points - 1)
    if asked >= points:
        raise InputError(f"{name} is {asked}, but there are only {points} rows to compare with; lower it.")
    return asked


def usual_distance(distances: Floats, quantile: float = 0.5) -> float:
    """A quantile that is never zero. Rows in a pile of copies say nothing of how far apart others lie."""
    apart = distances[distances > 0]
    if len(apart) > max(_LONE_ROWS, _LONE_SHARE * len(distances)) or len(apart) == len(distances):
        return float(np.quantile(apart, quantile))
    return _HAIR * (float(apart.min()) if len(apart) else 1.0)


def fence(distances: Floats, steps: float = _FENCE_STEPS) -> float:
    """The ninth decile, and `steps` more times its ratio to the median: distances spread by ratios."""
    middle, upper = usual_distance(distances), usual_distance(distances, 0.9)
    if upper > _TIGHT * middle:
        # Most rows are all but copies, as an idle sensor's are, and would put the fence beyond any row.
        return fence(np.where(distances * _TIGHT > upper, distances, 0.0), steps)
    return upper * (upper / middle) ** steps * (1 + _TIE)


def by_size(labels: Ints) -> Ints:
    """The same groups, numbered from the largest."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def majority(labels: Ints) -> tuple[Ints, Floats]:
    """Each line's commonest label and its share. The earliest wins a tie."""
    winner, votes = labels[:, 0].copy(), np.full(len(labels), labels.shape[1])
    split = np.flatnonzero((labels != labels[:, :1]).any(axis=1))
    mixed = labels[split]
    counts = np.column_stack([(mixed == column[:, None]).sum(axis=1) for column in mixed.T])
    winner[split], votes[split] = labels[split, counts.argmax(axis=1)], counts.max(axis=1)
    return winner, votes / labels.shape[1]
