"""From Arrow columns to the algorithm's matrix. It runs on executors, and imports no pyspark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.dates import DateStyle
from sdcor_spark.columns.profile import ColumnProfile, Profile
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.text_numbers import NumberStyle
from sdcor_spark.columns.values import Rows, as_read, floats, folded, lengths, whole
from sdcor_spark.core.arrays import Floats, Ints, Matrix

MAX_CATEGORIES = 1_000


class Role(StrEnum):
    MEASURE = "measure"  # counts toward the distance
    DATE = "date"  # seconds since 1970
    COUNTER = "counter"  # only goes up
    CALENDAR = "calendar"  # a year, or a part of one
    KEY = "key"  # only whether it is null


@dataclass(frozen=True)
class Numeric:
    column: str
    width: int | None = None  # of a vector or an array; None for a single value
    slots: tuple[str, ...] = ()  # the names of a vector's values, where its metadata has them
    style: NumberStyle | None = None  # where the column holds its numbers as text

    @property
    def names(self) -> Sequence[str]:
        if self.width is None:
            return [self.column]
        return self.slots or [f"{self.column}[{place}]" for place in range(self.width)]


@dataclass(frozen=True)
class Checked:
    """A column that the checks read, and the distance does not."""

    column: str
    role: Role
    style: NumberStyle | DateStyle | None = None  # where the column is text

    def numbers(self, values: pa.Array) -> Floats:
        if self.role is Role.KEY:
            return np.where(values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False), np.nan, 0.0)
        return (self.style or (DateStyle() if self.role is Role.DATE else NumberStyle())).read(values)


@dataclass(frozen=True)
class Categorical:
    column: str
    levels: tuple[str, ...]

    @cached_property
    def by_code(self) -> pa.Array:
        """Code 0 is for a category that is not among the levels."""
        return pa.array([None, *self.levels], pa.string())

    @cached_property
    def _folded(self) -> pa.Array:
        return folded(self.by_code)

    def codes(self, text: CodedText) -> Floats:
        """From 1 for its levels, 0 for any other text, and NaN for a gap."""
        found = folded(text.distinct)
        # A gap matches the null at code 0, so gaps are put back afterwards.
        codes = pc.if_else(found.is_valid(), pc.index_in(found, value_set=self._folded).fill_null(0), None)
        return text.by_row(floats(codes), np.nan)

    def decoded(self, codes: Floats) -> CodedText:
        """A code for any other text has lost its spelling, and is a null here."""
        places = np.where(codes > 0, codes - 1, len(self.levels))
        return CodedText(self.by_code[1:], places.astype(np.intp))

    def rows_by_code(self, profile: ColumnProfile) -> Floats:
        assert profile.values is not None
        found = profile.values.categories
        counts = np.array([found[key][1] if key in found else 0.0 for key in self._folded.to_pylist()])
        counts[0] = max(0.0, round(profile.filled - counts.sum(), 6))
        return counts

    def with_levels(self, counts: Mapping[str, float]) -> "Categorical":
        """New categories go last, commonest first, so that the codes of the known ones stand."""
        found = sorted(counts, key=lambda level: (-counts[level], level))
        seen, levels = set(self._folded.to_pylist()), list(self.levels)
        for level, key in zip(found, folded(pa.array(found, pa.string())).to_pylist(), strict=True):
            if key not in seen:
                seen.add(key)
                levels.append(level)
        return Categorical(self.column, tuple(levels[:MAX_CATEGORIES]))


@dataclass(frozen=True)
class Nested:
    """An array or a map, whose items are checked as the rows of a table of their own."""

    column: str
    items: "Features"
    keys: tuple[str, ...] | None = None  # of a map, where each key is a column and each map a row


@dataclass(frozen=True)
class Features:
    """The matrix has the measures, then numbers that are only checked, then the categories' codes.

    Other text and nested columns come after those, and are no part of it. A table may lack them.
    """

    numeric: tuple[Numeric, ...]
    categorical: tuple[Categorical, ...] = ()
    sparse: bool = False  # one vector column that stays sparse
    checked: tuple[Checked, ...] = ()
    texts: tuple[str, ...] = ()  # identifiers, names and free text
    nested: tuple[Nested, ...] = ()
    absent: frozenset[str] = frozenset()  # those of the last two that the table at hand lacks

    @classmethod
    def of_numbers(cls, width: int, sparse: bool = False) -> "Features":
        """For an array, whose columns have only their numbers."""
        return cls((Numeric("column", width),), sparse=sparse)

    @property
    def needed(self) -> list[str]:
        """The columns of the matrix."""
        return [each.column for part in (self.numeric, self.checked, self.categorical) for each in part]

    @property
    def optional(self) -> list[str]:
        return list(dict.fromkeys([*self.texts, *(each.column for each in self.nested)]))

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.needed, *(name for name in self.optional if name not in self.absent)])
        )

    @cached_property
    def names(self) -> list[str]:
        """One for each column of the matrix, for each other text, and for each column of some items."""
        measures = [name for each in self.numeric for name in each.names]
        items = [name for each in self.nested for name in each.items.names]
        return [*measures, *self.needed[len(self.numeric) :], *self.texts, *items]

    @property
    def width(self) -> int:
        """How many `names` it has. A sparse vector may have too many to spell out."""
        return self.first_item + sum(each.items.width for each in self.nested)

    @cached_property
    def sources(self) -> dict[int, str]:
        """The table's columns by their place. A vector or a nested column has that of its first part."""
        widths = [each.width or 1 for each in self.numeric] + [1] * (self.first_item - self.numeric_width)
        widths += [each.items.width for each in self.nested]
        columns = [*self.needed, *self.texts, *(each.column for each in self.nested)]
        places = zip(accumulate(widths, initial=0), columns, strict=False)
        return {place: name for place, name in places if place < self.first_text or name not in self.absent}

    @property
    def reads_text(self) -> bool:
        has_style = any(each.style for part in (self.numeric, self.checked) for each in part)
        return bool(self.categorical or self.texts or self.nested or has_style)

    @property
    def roles(self) -> list[Role]:
        """Of every column of the matrix but the categories."""
        return [Role.MEASURE] * self.numeric_width + [each.role for each in self.checked]

    def is_date(self, column: int) -> bool:
        place = column - self.numeric_width
        return 0 <= place < len(self.checked) and self.checked[place].role is Role.DATE

    def with_levels_of(self, profile: Profile) -> "Features":
        """With the categories that its sample missed."""
        columns = zip(self.categorical, profile.columns[self.first_category :], strict=False)
        grown = (each.with_levels(found.values.counts if found.values else {}) for each, found in columns)
        return replace(self, categorical=tuple(grown))

    @property
    def first_category(self) -> int:
        return self.numeric_width + len(self.checked)

    @property
    def first_text(self) -> int:
        """It is the width of the matrix too."""
        return self.first_category + len(self.categorical)

    @property
    def first_item(self) -> int:
        return self.first_text + len(self.texts)

    @property
    def unchanging(self) -> list[int]:
        """The matrix's columns less the checked ones, whose values are meant to differ from day to day."""
        return [*range(self.numeric_width), *range(self.first_category, self.first_text)]

    @cached_property
    def numeric_width(self) -> int:
        return sum(each.width or 1 for each in self.numeric)

    def matrix(self, rows: Rows, categories: Sequence[CodedText] | None = None) -> Matrix:
        """`categories` spares coding those columns again."""
        if self.sparse:
            from scipy.sparse import csr_matrix  # only a method that takes sparse rows needs SciPy

            vectors = whole(rows, self.numeric[0].column)
            row, place, value = _stored(vectors)
            fits = (lengths(vectors) == self.numeric_width)[row]
            cells = np.nan_to_num(value[fits]), (row[fits], place[fits])
            return csr_matrix(cells, shape=(rows.num_rows, self.numeric_width))
        matrix = np.empty((rows.num_rows, self.first_text), order="F")
        start = 0
        for feature in self.numeric:
            values = as_read(rows, feature.column)
            if feature.width is None:
                matrix[:, start] = (feature.style or NumberStyle()).read(values)
            else:
                _fill(matrix[:, start : start + feature.width], values)
            start += feature.width or 1
        for number, checked in enumerate(self.checked, start):
            matrix[:, number] = checked.numbers(as_read(rows, checked.column))
        if categories is None:
            categories = [CodedText.of_column(as_read(rows, each.column)) for each in self.categorical]
        for number, (each, text) in enumerate(
            zip(self.categorical, categories, strict=True), self.first_category
        ):
            matrix[:, number] = each.codes(text)
        return matrix


def _fill(target: Floats, values: pa.Array) -> None:
    """An array or a vector of another length is a gap."""
    present = lengths(values) == target.shape[1]
    if not present.all():
        target[~present] = np.nan
        values = values.filter(pa.array(present))
    rows = slice(None) if present.all() else present
    if not pa.types.is_struct(values.type) or pc.struct_field(values, "size").null_count == len(values):
        dense = pc.struct_field(values, "values") if pa.types.is_struct(values.type) else values
        target[rows] = NumberStyle().read(dense.flatten()).reshape(-1, target.shape[1])
    else:
        row, place, value = _stored(values)
        target[rows] = 0.0
        target[np.flatnonzero(present)[row], place] = value


def _stored(vectors: pa.Array) -> tuple[Ints, Ints, Floats]:
    """The row, place and value of all that dense and sparse ML vectors store."""
    stored = pc.struct_field(vectors, "values")
    counts = lengths(stored)
    row = np.repeat(np.arange(len(vectors)), counts)
    place = np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    is_sparse = pc.struct_field(vectors, "size").is_valid().to_numpy(zero_copy_only=False)
    place[is_sparse[row]] = pc.struct_field(vectors, "indices").flatten().to_numpy()
    return row, place, floats(stored.flatten())
