"""What a table's columns hold, in a fixed size. Profiles of parts merge with `+`.

The checks learn from a profile. Drift, the gate and the monitor each compare two.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import clipped_text, decoded
from sdcor_spark.columns.formats import Grain, exact_formats, formats
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.schema import is_ml_vector
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats, folded, is_text, whole
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import NUMBER, TEXT, Codec, by_name, many, optional, record
from sdcor_spark.core.stats.sketches import Distinct, Quantiles
from sdcor_spark.core.sums import added

# Room for all of a column's categories, and for strays beside them.
_MOST_VALUES = 3_000
_SKETCHED_VALUES = 250
_SAMPLED_VALUES = 256
# Squares of the largest doubles, and of infinity, would overflow.
_LARGEST = 1e150


@dataclass(frozen=True)
class ValueCounts:
    """How many rows have each of the commonest texts."""

    counts: dict[str, float]
    most: int = _MOST_VALUES

    @classmethod
    def of(cls, texts: pa.Array, counts: np.ndarray, most: int = _MOST_VALUES) -> Self:
        """`texts` are distinct."""
        top = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
        return cls(dict(zip(texts.take(top).to_pylist(), counts[top].tolist(), strict=True)), most)

    def __add__(self, other: "ValueCounts") -> "ValueCounts":
        both = Counter(self.counts)
        both.update(other.counts)
        return ValueCounts(dict(both.most_common(self.most)), self.most)

    def weighted(self, weight: float) -> "ValueCounts":
        return ValueCounts({text: count * weight for text, count in self.counts.items()}, self.most)

    @cached_property
    def categories(self) -> dict[str, tuple[str, float]]:
        """By their folded spelling: each one's commonest spelling, and its rows in all spellings."""
        found: dict[str, tuple[str, float]] = {}
        ordered = sorted(self.counts, key=lambda text: (-self.counts[text], text))
        for text, key in zip(ordered, folded(pa.array(ordered, pa.string())).to_pylist(), strict=True):
            if key is not None:
                spelling, rows = found.get(key, (text, 0))
                found[key] = spelling, rows + self.counts[text]
        return found


@dataclass(frozen=True)
class ColumnProfile:
    """A part is None where the column's type has no such thing."""

    filled: float
    missing: float
    negatives: float | None = None
    values: ValueCounts | None = None
    # These two cost a sort, so a pass over a whole table to fit it does without them.
    numbers: Quantiles | None = None
    distinct: Distinct | None = None
    formats: ValueCounts | None = None  # of text, such as Aa-9999. It comes with the sketches.

    @classmethod
    def of(cls, values: pa.Array, sketches: bool = True) -> Self:
        """Of a column of any type. Without `sketches`, only what needs no sorting."""
        values = decoded(values)
        kind = values.type
        found = cls(len(values) - values.null_count, values.null_count)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            found = cls.of_numbers(floats(values), with_quantiles=sketches)
        elif is_ml_vector(kind):
            missing = values.flatten()[0].null_count
            found = cls(len(values) - missing, missing)
        if not (sketches and is_countable(kind)):
            return found
        given = values.drop_null()
        text = CodedText.of(clipped_text(given.cast(pa.string())))
        if is_text(kind):
            exact = exact_formats(text)
            shapes = exact.mapped(formats(exact.distinct, Grain.WORDS))
            found = replace(found, formats=ValueCounts.of(shapes.distinct, shapes.counts, _SKETCHED_VALUES))
        return replace(
            found,
            values=ValueCounts.of(text.distinct, text.counts, _SKETCHED_VALUES),
            distinct=Distinct.of(hashed(given), _SAMPLED_VALUES),
        )

    @classmethod
    def of_numbers(cls, values: Floats, with_quantiles: bool = False) -> Self:
        """NaN is a gap."""
        lowest = values.min(initial=0.0)
        given = values[~np.isnan(values)] if np.isnan(lowest) else values
        negatives = 0 if lowest == 0 else np.count_nonzero(given < 0)
        numbers = Quantiles.of(given.clip(-_LARGEST, _LARGEST)) if with_quantiles else None
        return cls(len(given), len(values) - len(given), int(negatives), numbers=numbers)

    @property
    def rows(self) -> float:
        return self.filled + self.missing

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        return ColumnProfile(*map(added, vars(self).values(), vars(other).values()))

    def weighted(self, weight: float) -> "ColumnProfile":
        """Its counts alone, as if each row had been seen `weight` times."""
        return ColumnProfile(
            self.filled * weight,
            self.missing * weight,
            None if self.negatives is None else self.negatives * weight,
            self.values and self.values.weighted(weight),
        )


@dataclass(frozen=True)
class Profile:
    rows: float
    names: tuple[str, ...]
    columns: tuple[ColumnProfile, ...]

    @classmethod
    def of(cls, rows: pa.Table | pa.RecordBatch, sketches: bool = True) -> Self:
        columns = (ColumnProfile.of(whole(rows, place), sketches) for place in range(rows.num_columns))
        return cls(rows.num_rows, tuple(rows.schema.names), tuple(columns))

    def __add__(self, other: "Profile") -> "Profile":
        """Of the same columns, in the same order."""
        pairs = zip(self.columns, other.columns, strict=True)
        return Profile(self.rows + other.rows, self.names, tuple(ours + theirs for ours, theirs in pairs))

    def weighted(self, weight: float) -> "Profile":
        return Profile(self.rows * weight, self.names, tuple(each.weighted(weight) for each in self.columns))

    def items(self) -> Sequence[tuple[str, ColumnProfile]]:
        return list(zip(self.names, self.columns, strict=True))

    def filled_shares(self) -> dict[str, float]:
        return {name: column.filled / max(1, self.rows) for name, column in self.items()}


def is_countable(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or kind in (pa.bool_(), pa.string(), pa.large_string())


_COUNTS = by_name(NUMBER)
VALUE_COUNTS = Codec(
    lambda values: _COUNTS.write(values.counts), lambda tree: ValueCounts(_COUNTS.read(tree))
)
_COLUMN = record(
    ColumnProfile,
    "numbers",
    "distinct",
    "formats",
    filled=NUMBER,
    missing=NUMBER,
    negatives=optional(NUMBER),
    values=optional(VALUE_COUNTS),
)
SAVED_PROFILE = record(Profile, rows=NUMBER, names=many(TEXT), columns=many(_COLUMN))
