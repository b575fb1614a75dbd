"""What the cells of text files hold, counted over the whole table in one pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.number_styles import CellKinds
from sdcor_spark.columns.spellings import CellKind, Spelling, spellings
from sdcor_spark.inputs.text.json_rows import merged

TEXT_TYPES = (pa.string(), pa.list_(pa.string()))


@dataclass
class Seen:
    """The cells of one column that have one spelling."""

    file: str  # of the example
    example: str
    cells: int = 0


@dataclass
class CellSurvey:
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
                if (name, found[number]) not in self.seen:
                    example = cells[int(np.argmax(place == number))].as_py().strip()
                    self.seen[name, found[number]] = Seen(file, example)
                self.seen[name, found[number]].cells += int(counts[number])

    def absorb(self, other: CellSurvey) -> None:
        for sort, seen in other.seen.items():
            self.seen.setdefault(sort, Seen(seen.file, seen.example)).cells += seen.cells
        self.types |= {name: merged(self.types.get(name, pa.null()), to) for name, to in other.types.items()}
        self.uncounted |= other.uncounted

    def kinds(self) -> dict[str, CellKinds]:
        by_column: dict[str, CellKinds] = defaultdict(CellKinds)
        for (name, spelling), seen in self.seen.items():
            by_column[name].count(spelling, seen.cells)
        return by_column

    def example(self, name: str, kinds: Collection[CellKind]) -> Seen:
        return next(
            seen
            for (column, spelling), seen in self.seen.items()
            if column == name and spelling.kind in kinds
        )
