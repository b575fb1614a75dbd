"""A gap or a category that is ordinary in other groups, and that the row's own group hardly ever has."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.categories import RARE
from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, beyond, rarity
from sdcor_spark.checks.nulls import NULL
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.records import ARRAY, Codec, by_place, record
from sdcor_spark.model.likeness import counted_by_group, is_lacking


@dataclass(frozen=True)
class GroupStates(Check):
    name: ClassVar = "group states"

    # By column, with a line for each group. Its first place is for a gap, and the others are for the codes.
    scores: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, scores=by_place(ARRAY))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        assert sample.group is not None
        scores = {}
        for column in range(sample.matrix.shape[1]):
            found = counted_by_group(_states(sample, column), sample.group)
            own = beyond(rarity(found.astype(float), found.sum(axis=1, keepdims=True))) * is_lacking(found)
            if column < sample.layout.first_category:
                own = own[:, :1]
            if own.max() > THRESHOLD:
                scores[column] = np.pad(own, ((0, 0), (0, 1)))  # The last place is for any other state.
        return cls(scores)

    def learn(self, evidence: Evidence, counts: None) -> Self:
        return self

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, table in self.scores.items():
            states = _states(cells, column).clip(max=table.shape[1] - 1)
            scores = table[cells.group, states]
            rows = np.flatnonzero(scores > THRESHOLD)
            for problem, own in (NULL, rows[states[rows] == 0]), (RARE, rows[states[rows] > 0]):
                if len(own):
                    yield Failure(problem, column, own, scores[own])

    def only(self, groups: Bools) -> "GroupStates":
        return GroupStates({column: table[groups] for column, table in self.scores.items()})


def _states(cells: Cells, column: int) -> Ints:
    values = cells.matrix[:, column]
    is_code = column >= cells.layout.first_category
    return (np.fmax(values + 1, 0) if is_code else ~np.isnan(values)).astype(np.intp)
