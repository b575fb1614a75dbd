"""What every check gives: the rows that fail it, scored on the scale that the distance shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints

# Each check's limit is placed at this score, so a score means the same in every table and on every day.
THRESHOLD = 5.0
# Odds this long still rank a row, just under the threshold.
LONGEST_ODDS = 0.05
# A state that more of the rows have, such as being null, is an ordinary one.
RARE_SHARE = 0.0015
# A smaller share than usually recurs is normal too, where a large sample has this many rows at one value.
_LEVEL_SHARE, _LEVEL_ROWS = 0.0007, 35


@dataclass(frozen=True, eq=False)
class Problem:
    """One object for each, so that they compare and hash cheaply."""

    kind: str  # one word, which starts a finding's id
    sentence: str  # about {column}, and maybe {other}. It holds none of the row's values.

    def about(self, column: object, other: object) -> str:
        return self.sentence.format(column=column, other=other)


DISTANCE = Problem("distance", "{column} is unusual for the rest of its row")


@dataclass(frozen=True)
class Failure:
    problem: Problem
    column: int
    rows: Ints
    score: Floats | float
    other: int = -1  # the column that it was judged against
    expected: Floats | None = None  # for each row: a number, or a category's code
    expected_text: np.ndarray | None = None
    # Where the column is an item's, and so not at hand: each row's own number or text.
    value: Floats | None = None
    text: np.ndarray | None = None
    # It says more of its cell than another failure that scores higher: being negative, beside being low.
    is_telling: bool = False

    def only(self, kept: Bools) -> "Failure":
        by_row: dict[str, Any] = {
            name: each[kept] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **by_row)

    def without_near_misses(self) -> "Failure":
        is_near = np.less_equal(self.score, THRESHOLD)
        return self.only(~is_near) if is_near.any() else self


def failing(failures: Iterable[Failure], rows: int) -> Bools:
    failed = np.zeros(rows, bool)
    for failure in failures:
        failed[failure.rows] = True
    return failed


def level_rows(rows: int) -> int:
    return max(int(_LEVEL_SHARE * rows), _LEVEL_ROWS)


def beyond(times: Floats | float) -> Floats:
    """The score of something so many times as rare as its limit."""
    return THRESHOLD + np.log(times)


def rarity(count: Floats | float, rows: Floats | float) -> Floats:
    """How many times as rare as RARE_SHARE a state is. The row that has it hardly counts for it."""
    return RARE_SHARE * rows / np.maximum(np.subtract(count, 0.7), 0.3)


def scores_of(odds: Floats) -> Floats:
    """From the odds that a cell is broken. 0 is for those that are too long to matter."""
    return np.where(odds > LONGEST_ODDS, beyond(odds.clip(LONGEST_ODDS)), 0.0)
