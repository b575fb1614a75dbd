"""Why rows are flagged."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.checks.failures import KINDS, Kind
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.detector import Blame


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
