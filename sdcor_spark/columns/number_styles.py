"""How a column of text writes its numbers, from the kinds of its cells."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.spellings import CellKind, Spelling, spellings
from sdcor_spark.columns.text_numbers import SPACE, NumberStyle

WHOLE = {
    CellKind.INTEGER,
    CellKind.LONG_INTEGER,
    CellKind.GROUPED_INTEGER,
    CellKind.COMMA_GROUPS,
    CellKind.POINT_GROUPS,
}
# For each decimal mark: the kinds that show it, and the kind in which the other mark would be thousands.
SHOWING = {
    ".": {CellKind.POINT, CellKind.POINT_ZERO, CellKind.COMMA_GROUPS},
    ",": {CellKind.COMMA, CellKind.POINT_GROUPS},
}
THOUSANDS = {".": CellKind.COMMA_OR_GROUP, ",": CellKind.POINT_OR_GROUP}
UNCLEAR = set(THOUSANDS.values())
FRACTIONAL = {
    CellKind.POINT,
    CellKind.POINT_ZERO,
    CellKind.COMMA,
    CellKind.FLOAT,
    CellKind.INFINITY,
    *UNCLEAR,
}
NUMBERS = {*WHOLE, *FRACTIONAL, CellKind.KEY}
# Among so many fractions, some would have fewer than three decimals if any had none.
_TELLING_CELLS = 10
_WORD_AFTER = rf"^[-+]?[\d.,]+{SPACE}(?P<unit>[\pL°/]+\.?)$"


@dataclass
class CellKinds:
    """One column's cells by kind. Empty cells are not counted."""

    cells: Counter[CellKind] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)  # of its numbers. Most have none.
    # Its numbers can be cast as they are, which is several times faster than cleaning them first.
    plain: bool = True

    def count(self, spelling: Spelling, cells: int) -> None:
        self.cells[spelling.kind] += cells
        if spelling.kind in NUMBERS:
            self.units[spelling.unit] += cells
            self.plain &= spelling.plain

    @property
    def kinds(self) -> set[CellKind]:
        return set(self.cells) - {CellKind.MISSING}

    @property
    def holds_numbers(self) -> bool:
        """In at least half of the cells that hold anything."""
        return 0 < self._of(self.kinds) <= 2 * self._of(NUMBERS)

    @property
    def mark(self) -> str | None:
        """The decimal mark that its cells show."""
        points, commas = self._of(SHOWING["."]), self._of(SHOWING[","])
        if points or commas:
            return "." if points >= commas else ","
        # Beside bare whole numbers, a comma that always has three digits after it marks thousands.
        is_thousands = self.cells[CellKind.INTEGER] and self.cells[CellKind.COMMA_OR_GROUP] >= _TELLING_CELLS
        return "." if is_thousands else None

    def style(self, mark: str) -> NumberStyle:
        unit = max(self.units, key=self.units.__getitem__, default="")
        return NumberStyle(None if mark == "." and self.plain else mark, unit)

    def _of(self, kinds: set[CellKind]) -> int:
        return sum(self.cells[kind] for kind in kinds)


def kinds_of(cells: pa.Array) -> tuple[CellKinds, str]:
    """Of text with no nulls, and the word that follows most of its numbers, as in 16 GB."""
    units = Counter[str](pc.extract_regex(cells, _WORD_AFTER).drop_null().field(0).to_pylist())
    unit = next((word for word, count in units.items() if 2 * count > len(cells)), "")
    if unit:
        cells = NumberStyle(unit=unit).plain(cells)
    found, (seen, places) = CellKinds(), spellings(cells)
    for spelling, count in zip(seen, np.bincount(places, minlength=len(seen)).tolist(), strict=True):
        if count:
            found.count(spelling, count)
    return found, unit
