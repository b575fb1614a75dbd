"""What the cells of text files hold, counted over the whole table in one pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sdcor_spark.inputs.text.cell_kinds import Kind, Spelling, spellings
from sdcor_spark.inputs.text.json_rows import merged

# With more distinct values than this, a column is no list of categories.
FEW_VALUES = 10
TEXT_TYPES = (pa.string(), pa.list_(pa.string()))
_KEPT_LENGTH = 80


@dataclass
class Seen:
    """The cells of one column that have one spelling."""

    file: str  # of the first value
    cells: int = 0
    values: list[str] = field(default_factory=list)  # distinct, and at most one more than a few

    def add(self, cells: int, values: list[str]) -> None:
        self.cells += cells
        self.values = list(dict.fromkeys(self.values + values))[: FEW_VALUES + 1]


@dataclass
class Tally:
    """One column's cells by kind. Empty cells are not counted, and `distinct` stops just above a few."""

    cells: Counter[Kind] = field(default_factory=Counter)
    distinct: Counter[Kind] = field(default_factory=Counter)
    # Cells by their currency or percent sign, which `kind` disregards. Most have none.
    units: Counter[str] = field(default_factory=Counter)
    # Its numbers can be cast as they are, which is several times faster than cleaning them first.
    plain: bool = True


@dataclass
class Survey:
    seen: dict[tuple[str, Spelling], Seen] = field(default_factory=dict)
    types: dict[str, pa.DataType] = field(default_factory=dict)  # as parsed, before any conversion
    uncounted: set[str] = field(default_factory=set)  # columns with values that were not parsed as text

    def count(self, table: pa.Table, file: str) -> None:
        """An array's items all count as cells of its column."""
        texts = {}
        for name, values in zip(table.column_names, table.columns, strict=True):
            self.types[name] = merged(self.types.get(name, pa.null()), values.type)
            if values.type in TEXT_TYPES:
                values = values.combine_chunks()
                texts[name] = (values.flatten() if pa.types.is_list(values.type) else values).drop_null()
            elif values.null_count < len(values):
                self.uncounted.add(name)
        if not any(map(len, texts.values())):
            return
        found, places = spellings(pa.concat_arrays(texts.values()))
        ends = np.cumsum([len(cells) for cells in texts.values()])
        for (name, cells), place in zip(texts.items(), np.split(places, ends[:-1]), strict=True):
            counts = np.bincount(place)
            for number in np.flatnonzero(counts).tolist():
                seen = self.seen.setdefault((name, found[number]), Seen(file))
                seen.cells += int(counts[number])
                if len(seen.values) <= FEW_VALUES:
                    some = cells.filter(pa.array(place == number)).unique()[: FEW_VALUES + 1].to_pylist()
                    seen.add(0, [value.strip()[:_KEPT_LENGTH] for value in some])

    def absorb(self, other: Survey) -> None:
        for sort, seen in other.seen.items():
            self.seen.setdefault(sort, Seen(seen.file)).add(seen.cells, seen.values)
        self.types |= {name: merged(self.types.get(name, pa.null()), to) for name, to in other.types.items()}
        self.uncounted |= other.uncounted

    def tallies(self) -> dict[str, Tally]:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for (name, (kind, unit, plain)), seen in self.seen.items():
            tally = tallies[name]
            tally.cells[kind] += seen.cells
            tally.distinct[kind] = max(tally.distinct[kind], len(seen.values))
            tally.units[unit] += seen.cells * (kind != Kind.MISSING)
            tally.plain &= plain or kind == Kind.MISSING
        return tallies

    def example(self, name: str, kinds: Collection[Kind], but_unit: str | None = None) -> tuple[str, str]:
        """A value of one of these kinds, and its file."""
        return next(
            (seen.values[0], seen.file)
            for (column, spelling), seen in self.seen.items()
            if column == name and spelling.kind in kinds and spelling.unit != but_unit
        )
