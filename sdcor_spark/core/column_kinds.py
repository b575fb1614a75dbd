"""What each column of a matrix is: measures first, then numbers that are only checked, then categories."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    MEASURE = "measure"  # counts toward the distance
    DATE = "date"  # seconds since 1970
    COUNTER = "counter"  # only goes up, or is a part of a date
    KEY = "key"  # only whether it is null


@dataclass(frozen=True)
class ColumnKinds:
    """A category arrives as a code: from 1 for its levels, 0 for any other, and NaN for a gap."""

    checked: tuple[Role, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()

    def measures(self, width: int) -> int:
        return width - len(self.checked) - len(self.levels)

    def roles(self, width: int) -> list[Role]:
        """Of every column but the categories."""
        return [Role.MEASURE] * self.measures(width) + list(self.checked)


ONLY_MEASURES = ColumnKinds()
