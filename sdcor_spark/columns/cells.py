"""Some rows as a model sees them: a matrix of numbers, and beside it the columns as they came."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.features import Features
from sdcor_spark.columns.profile import ColumnProfile, Profile, ValueCounts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import Rows, texts, whole
from sdcor_spark.core.arrays import Bools, Floats, Ints, Matrix, take_rows


@dataclass(frozen=True)
class Cells:
    """A column goes by its place among `layout.names`."""

    layout: Features
    matrix: Matrix
    # Empty for an array, and for the rows that a model remembers, of which it keeps only the matrix.
    arrow: Mapping[int, pa.Array] = field(default_factory=dict)
    fillers: Mapping[int, tuple[float, ...]] = field(default_factory=dict)  # values that stand for a gap
    _texts: dict[int, CodedText] = field(default_factory=dict)

    @classmethod
    def of(cls, layout: Features, rows: Rows) -> Self:
        arrow = {place: whole(rows, name) for place, name in layout.single_columns.items()}
        coded = {
            place: CodedText.of(texts(arrow[place], each.column))
            for place, each in enumerate(layout.categorical, layout.first_category)
        }
        return cls(layout, layout.matrix(rows, list(coded.values())), arrow, _texts=coded)

    @classmethod
    def of_numbers(cls, matrix: Matrix) -> Self:
        return cls(Features.of_numbers(matrix.shape[1], sparse=not isinstance(matrix, np.ndarray)), matrix)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def width(self) -> int:
        return len(self.layout.names)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Cells":
        if isinstance(rows, slice):
            if len(range(len(self))[rows]) == len(self):
                return self
            arrow = {place: each[rows] for place, each in self.arrow.items()}
            return Cells(self.layout, self.matrix[rows], arrow, self.fillers)
        index: Any = np.flatnonzero(rows) if rows.dtype == bool else rows
        matrix = self.matrix[index] if self.layout.sparse else take_rows(self.matrix, index)
        return Cells(self.layout, matrix, _Taken(self.arrow, index), self.fillers)

    def without_text(self) -> "Cells":
        return Cells(self.layout, self.matrix)

    def by_column(self) -> "Cells":
        """With its matrix as doubles that lie column by column in memory, which is how a check reads."""
        if self.matrix.dtype == np.float64 and self.matrix.strides[0] == self.matrix.itemsize:
            return self
        return replace(self, matrix=np.asfortranarray(self.matrix, np.float64))

    @cached_property
    def numbers(self) -> Floats:
        """The matrix, with a gap for each filler."""
        numbers = np.array(self.matrix, order="F") if self.fillers else self.matrix
        for column, fillers in self.fillers.items():
            numbers[np.isin(numbers[:, column], fillers), column] = np.nan
        return numbers

    @property
    def text_columns(self) -> list[int]:
        """The columns of categories or other text for which `text` has something to give."""
        return [column for column in range(self.layout.first_category, self.width) if column in self.arrow]

    def name(self, column: int) -> str:
        return self.layout.names[column] if column < self.width else "a group key"

    def text(self, column: int) -> CodedText | None:
        """None where the rows have lost that column's text, or never had any."""
        if column not in self._texts and column in self.arrow:
            self._texts[column] = CodedText.of(texts(self.arrow[column], self.name(column)))
        return self._texts.get(column)

    def profile(self, with_quantiles: bool = False) -> Profile:
        layout, matrix = self.layout, self.by_column().matrix
        columns = [
            ColumnProfile.of_numbers(each, with_quantiles) for each in matrix.T[: layout.first_category]
        ]
        for place, each in enumerate(layout.categorical, layout.first_category):
            filled = int(np.count_nonzero(~np.isnan(matrix[:, place])))
            text = self.text(place) or each.decoded(matrix[:, place])
            columns.append(
                ColumnProfile(filled, len(self) - filled, values=ValueCounts.of(text.distinct, text.counts))
            )
        return Profile(len(self), tuple(layout.names), tuple(columns))


class _Taken(Mapping[int, pa.Array]):
    """Some rows of Arrow columns. Most are never asked for, so each is taken only then."""

    def __init__(self, columns: Mapping[int, pa.Array], rows: Ints) -> None:
        self._columns, self._rows = columns, rows

    def __getitem__(self, column: int) -> pa.Array:
        return self._columns[column].take(self._rows)

    def __contains__(self, column: object) -> bool:
        return column in self._columns

    def __iter__(self) -> Iterator[int]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
