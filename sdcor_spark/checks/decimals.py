"""A number with more decimal places than its column has: 1.24 in a count, or 19.9871 in a price."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem, rarity
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import ARRAY, Codec, by_place, record
from sdcor_spark.core.sums import ByKey, Counts

DECIMALS = Problem("decimals", "{column} has more decimal places than its other values")

_PLACES = range(4)
# A value that was once stored in single precision is off by up to this share of itself.
_ROUNDING = 2e-7
# So a value of more digits than this cannot show whether further ones follow.
_LONGEST = 1e5


@dataclass(frozen=True)
class Decimals(Check):
    name: ClassVar = "decimals"
    reads_text: ClassVar = True
    counts_every_row: ClassVar = False

    # By column, for each of _PLACES: the values that have more, and the values that could show it.
    seen: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, seen=by_place(ARRAY))

    def count(self, cells: Cells) -> ByKey:
        found = ByKey()
        for column in _measures(cells):
            sizes = np.abs(cells.matrix[:, column])
            telling = [sizes[(sizes > 0) & (sizes < _LONGEST / 10**places)] for places in _PLACES]
            counts = [(len(_with_more(places, own)), len(own)) for places, own in enumerate(telling)]
            found[column] = Counts(np.array(counts, float).ravel())
        return found

    @property
    def counts(self) -> ByKey:
        return ByKey({column: Counts(each) for column, each in self.seen.items()})

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        return type(self)({column: each.values for column, each in counts.items()})

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, places in self._usual_places.items():
            if column in cells.arrow and not pa.types.is_integer(cells.arrow[column].type):
                rows = _with_more(places, cells.numbers[:, column])
                if len(rows):
                    yield Failure(DECIMALS, column, rows, THRESHOLD + 1)

    @cached_property
    def _usual_places(self) -> dict[int, int]:
        suffices = {column: rarity(each[::2], each[1::2]) > 1 for column, each in self.seen.items()}
        return {column: int(each.argmax()) for column, each in suffices.items() if each.any()}


def _measures(cells: Cells) -> list[int]:
    """Less the vectors."""
    own = (column for column in cells.arrow if column < cells.layout.numeric_width)
    return [column for column in own if not cells.arrow[column].type.num_fields]


def _with_more(places: int, values: Floats) -> Ints:
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = values.round(places)
        rows = np.flatnonzero(rounded != values)
        return rows[np.abs(1 - rounded[rows] / values[rows]) > _ROUNDING]
