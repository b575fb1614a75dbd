"""Why a row is far from its cluster: each value against what the row's other values lead one to expect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.checks.failures import KINDS, Kind
from sdcor_spark.core.detector import Blame
from sdcor_spark.core.stats import gaps
from sdcor_spark.core.stats.gaussian import Gaussian

# A value this many standard deviations out would drown its row's other values in rounding.
_WILD = 1e10


@dataclass(frozen=True)
class Causes:
    """For each cell: its place in KINDS, and the column that it was judged against, or -1."""

    kind: Ints
    other: Ints

    @classmethod
    def of_distance(cls, shape: tuple[int, ...]) -> "Causes":
        return cls(np.full(shape, KINDS.index(Kind.DISTANCE), np.int8), np.full(shape, -1, np.int16))


@dataclass(frozen=True)
class Reasons:
    """One line for each flagged row, strongest reason first. A share of 0 marks a place with no reason."""

    column: Ints
    value: Floats
    expected: Floats
    share: Floats
    kind: Ints
    other: Ints

    @classmethod
    def strongest(cls, rows: Floats, blame: Blame, causes: Causes, top: int) -> "Reasons":
        column = np.argsort(-blame.strength, axis=1, kind="stable")[:, :top]
        cells = np.arange(len(rows))[:, None], column
        total = np.maximum(blame.strength.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return cls(
            column,
            rows[cells],
            blame.expected[cells],
            blame.strength[cells] / total,
            causes.kind[cells],
            causes.other[cells],
        )


def gaussian_blame(gaussians: Sequence[Gaussian], rows: Floats, cluster: Ints) -> Blame:
    """A cell's strength is how far the squared distance would fall if that one value were unknown."""
    strength, expected = np.zeros(rows.shape), np.zeros(rows.shape)
    for number in np.unique(cluster):
        gaussian, own = gaussians[number], cluster == number
        deviations = (rows[own] - gaussian.mean) ** 2 / gaussian.covariance.diagonal()
        wild = deviations > _WILD**2
        unknown = wild | np.isnan(deviations)
        completed = gaussian.complete(np.where(unknown, np.nan, rows[own]))
        # A cell's precision is never below that of its column alone, whatever rounding says.
        precisions = gaps.marginal_precisions(unknown, gaussian.precision).clip(
            1 / gaussian.covariance.diagonal()
        )
        excess = np.where(unknown, 0.0, (completed - gaussian.mean) @ gaussian.precision / precisions)
        strength[own] = np.where(wild, deviations, excess**2 * precisions)
        expected[own] = completed - excess
    return Blame(strength, expected)
