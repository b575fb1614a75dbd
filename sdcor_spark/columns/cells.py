"""Some rows as a model sees them: a matrix of numbers, and beside it the columns as they came."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.profile import ColumnProfile, Profile, ValueCounts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.text_numbers import without_gaps
from sdcor_spark.columns.values import Rows, as_read, is_text, lengths, texts
from sdcor_spark.core.arrays import Bools, Floats, Ints, Matrix, take_rows
from sdcor_spark.core.row_hashes import together


@dataclass(frozen=True)
class Cells:
    """A column goes by its place among `layout.names`."""

    layout: Features
    matrix: Matrix
    # Empty for an array, and for the rows that a model remembers, of which it keeps only the matrix.
    arrow: Mapping[int, pa.Array] = field(default_factory=dict)
    fillers: Mapping[int, tuple[float, ...]] = field(default_factory=dict)  # values that stand for a gap
    excused: Bools | None = None  # for each row and column, whether the user has called its fault fine
    group: Ints | None = None  # each row's number in a pool of groups
    _texts: dict[int, CodedText] = field(default_factory=dict)
    _hashes: dict[int, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, layout: Features, rows: Rows) -> Self:
        arrow = {place: as_read(rows, name) for place, name in layout.sources.items()}
        coded = {
            place: CodedText.of_column(arrow[place])
            for place in range(layout.first_category, layout.first_text)
        }
        return cls(layout, layout.matrix(rows, list(coded.values())), arrow, _texts=coded)

    @classmethod
    def of_numbers(cls, matrix: Matrix) -> Self:
        return cls(Features.of_numbers(matrix.shape[1], sparse=not isinstance(matrix, np.ndarray)), matrix)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @property
    def width(self) -> int:
        return self.layout.width

    def __getitem__(self, rows: slice | Ints | Bools) -> "Cells":
        excused = None if self.excused is None else self.excused[rows]
        group = None if self.group is None else self.group[rows]
        if isinstance(rows, slice):
            if len(range(len(self))[rows]) == len(self):
                return self
            arrow = {place: each[rows] for place, each in self.arrow.items()}
            return Cells(self.layout, self.matrix[rows], arrow, self.fillers, excused, group)
        index: Any = np.flatnonzero(rows) if rows.dtype == bool else rows
        matrix = self.matrix[index] if self.layout.sparse else take_rows(self.matrix, index)
        return Cells(self.layout, matrix, _Taken(self.arrow, index), self.fillers, excused, group)

    def without_text(self) -> "Cells":
        return Cells(self.layout, self.matrix, excused=self.excused, group=self.group)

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
        return [
            column
            for column in range(self.layout.first_category, self.layout.first_item)
            if column in self.arrow
        ]

    @property
    def single_columns(self) -> list[int]:
        """Those that are at hand as they came, and hold one value in each row."""
        own = (each for each in self.layout.sources if each in self.arrow and each < self.layout.first_item)
        return [each for each in own if not self.arrow[each].type.num_fields]

    def text(self, column: int) -> CodedText | None:
        """None where the rows have no text of that column. Except in a category, a value may come twice."""
        if column not in self._texts and column in self.arrow:
            self._texts[column] = CodedText.of_column(self.arrow[column], column >= self.layout.first_text)
        return self._texts.get(column)

    def integers(self, column: int) -> pa.Array | None:
        """An identifier that is stored as a whole number, which need not be spelt out to be checked."""
        values = self.arrow[column]
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        elif not pa.types.is_integer(values.type):
            return None
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
        return None

    def hashes(self, column: int) -> Ints:
        """Of each row's cell in the matrix, or else of its text. A gap's is 0."""
        if column < self.layout.first_text:
            values = self.matrix[:, column]
            return together([(values + 0.0).view(np.uint64)], len(self)) * ~np.isnan(values)
        if column not in self._hashes:
            self._hashes[column] = self._text_hashes(column)
        return self._hashes[column]

    def _text_hashes(self, column: int) -> Ints:
        """A whole number hashes alike as text and in any type, since a day's file may have either."""
        if (integers := self.integers(column)) is not None:
            return hashed(integers)
        text = self.text(column)
        assert text is not None
        codes, starts = bytes_of(text.distinct)
        numbers = (
            np.flatnonzero(codes.take(starts[:-1], mode="clip") <= ord("9")) if len(codes) else starts[:0]
        )
        if not len(numbers):
            return text.hashes
        hashes = text.distinct_hashes.copy()
        digits = text.distinct.take(numbers)
        is_plain = pc.match_substring_regex(digits, r"^(0|[1-9]\d{0,17})$")
        hashes[numbers[is_plain.to_numpy(zero_copy_only=False)]] = hashed(
            digits.filter(is_plain).cast(pa.int64())
        )
        return text.by_row(hashes, np.uint64(0))

    def unreadable(self, column: int) -> Ints:
        """The rows that hold something in this column of the matrix, which it could not read."""
        values = self.arrow[column]
        if not (values.type.num_fields or is_text(values.type) or self.layout.is_date(column)):
            return np.empty(0, int)
        gaps = (
            np.arange(len(self)) if self.layout.sparse else np.flatnonzero(np.isnan(self.matrix[:, column]))
        )
        if not len(gaps):
            return gaps
        if values.type.num_fields:
            width = next(
                each.width for each in self.layout.numeric if each.column == self.layout.sources[column]
            )
            return np.flatnonzero(~np.isin(lengths(values), (0, width or 1)))
        return gaps[without_gaps(texts(values.take(gaps))).is_valid().to_numpy(zero_copy_only=False)]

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
        return Profile(len(self), tuple(layout.names[: layout.first_text]), tuple(columns))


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
