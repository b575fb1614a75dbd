"""What every check gives: the rows that fail it, scored on the scale that the distance shares."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints

# Each check's limit is placed at this score, so a score means the same in every table and on every day.
THRESHOLD = 5.0
# A state that more of the rows have, such as being null, is an ordinary one.
RARE_SHARE = 0.0015
# A smaller share than usually recurs is normal too, where a large sample has this many rows at one value.
_LEVEL_SHARE, _LEVEL_ROWS = 0.0007, 35


class Kind(StrEnum):
    NULL = "null"
    NEGATIVE = "negative"
    HIGH = "high"
    LOW = "low"
    DATE = "date"
    MISSPELT = "misspelt"
    RARE = "rare"
    ORDER = "order"
    INTERVAL = "interval"
    RELATION = "relation"
    PAIR = "pair"
    DISTANCE = "distance"


KINDS = tuple(Kind)


@dataclass(frozen=True)
class Failure:
    kind: Kind
    column: int
    rows: Ints
    score: Floats | float
    other: int = -1  # the column that it was judged against
    expected: Floats | None = None


def level_rows(rows: int) -> int:
    return max(int(_LEVEL_SHARE * rows), _LEVEL_ROWS)


def beyond(times: Floats | float) -> Floats:
    """The score of something so many times as rare as its limit."""
    return THRESHOLD + np.log(times)


def rarity(count: Floats | float, rows: float) -> Floats:
    """How many times as rare as RARE_SHARE a state is. The row that has it hardly counts for it."""
    return RARE_SHARE * rows / np.maximum(np.subtract(count, 0.7), 0.3)
