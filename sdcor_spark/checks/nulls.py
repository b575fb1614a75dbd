"""A gap in a column that almost never has one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import Failure, Problem, beyond, rarity
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import has_gaps
from sdcor_spark.core.records import NUMBER, Codec, by_place, record

NULL = Problem("null", "{column} is missing; it almost never is")


@dataclass(frozen=True)
class Nulls(Check):
    name: ClassVar = "nulls"

    scores: dict[int, float] = field(default_factory=dict)  # of a gap, by column

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, scores=by_place(NUMBER))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        columns = evidence.profile.columns[: evidence.sample.matrix.shape[1]]
        return type(self)(null_scores([each.missing for each in columns], [each.rows for each in columns]))

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, score in self.scores.items() if has_gaps(cells.matrix) else ():
            if len(gaps := np.flatnonzero(np.isnan(cells.matrix[:, column]))):
                yield Failure(NULL, column, gaps, score)


def null_scores(nulls: Sequence[float], rows: Sequence[float]) -> dict[int, float]:
    times = rarity(np.array(nulls), np.array(rows))
    return {column: float(beyond(times[column])) for column in np.flatnonzero(times > 1).tolist()}
