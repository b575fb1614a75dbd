"""A column of text as its distinct values, so that work on it is done once for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Bools, Ints

_PROBED, _SELDOM = 2_048, 0.97


@dataclass(frozen=True)
class CodedText:
    distinct: pa.Array
    places: Ints  # of each row's value among the distinct ones. A null's is one past the last.
    is_apart: bool = False  # if so, each row has its own place, and no row is null

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        coded = texts if pa.types.is_dictionary(texts.type) else texts.dictionary_encode()
        places = coded.indices.fill_null(len(coded.dictionary)) if coded.null_count else coded.indices
        return cls(coded.dictionary, places.to_numpy())

    @classmethod
    def of_column(cls, values: pa.Array, may_stay_apart: bool = False) -> "CodedText":
        """Of any single values, as `texts` spells them."""
        is_coded = pa.types.is_dictionary(values.type)
        if may_stay_apart and not is_coded and _seldom_repeat(values):
            return cls.apart(texts(values))
        found = cls.of(values)
        # A file's dictionary also holds the values of other batches, and of deleted rows.
        if is_coded and not (is_used := found.counts > 0).all():
            places = found.by_row(is_used.cumsum() - 1, is_used.sum())
            found = cls(found.distinct.filter(pa.array(is_used)), places)
        spelt = texts(found.distinct)
        return found if spelt.equals(found.distinct) else found.mapped(spelt)

    @classmethod
    def apart(cls, texts: pa.Array) -> Self:
        """With no search for values that repeat."""
        if not texts.null_count:
            return cls(texts, np.arange(len(texts)), is_apart=True)
        is_given = texts.is_valid().to_numpy(zero_copy_only=False)
        return cls(
            texts.drop_null(), np.where(is_given, is_given.cumsum() - 1, len(texts) - texts.null_count)
        )

    @classmethod
    def if_worthwhile(cls, texts: pa.Array) -> Self:
        """Where values seldom repeat, finding those that do costs more than it spares, so they stay apart."""
        return cls.apart(texts) if _seldom_repeat(texts) else cls.of(texts)

    @cached_property
    def counts(self) -> Ints:
        """How many rows have each distinct value."""
        return np.bincount(self.places, minlength=len(self.distinct) + 1)[:-1]

    @cached_property
    def distinct_hashes(self) -> Ints:
        return hashed(self.distinct)

    @cached_property
    def hashes(self) -> Ints:
        """Of each row."""
        return self.by_row(self.distinct_hashes, np.uint64(0))

    def by_row(self, values: np.ndarray, for_null: Any) -> np.ndarray:
        """From something of each distinct value to that of each row."""
        return values if self.is_apart else np.append(values, for_null).take(self.places)

    def mapped(self, changed: pa.Array) -> "CodedText":
        """With each distinct value changed, so that some may now be alike."""
        return self.through(CodedText.of(changed))

    def through(self, changed: "CodedText") -> "CodedText":
        """As `mapped`, where the changed values are coded already."""
        return CodedText(changed.distinct, self.by_row(changed.places, len(changed.distinct)))

    def rows_where(self, chosen: Bools) -> Ints:
        """The rows that have the chosen distinct values."""
        return np.flatnonzero(self.by_row(chosen, False)) if chosen.any() else np.empty(0, int)

    def texts(self) -> pa.Array:
        return self.distinct.take(pa.array(self.places, mask=self.places == len(self.distinct)))


def _seldom_repeat(values: pa.Array) -> bool:
    return len(values) >= 4 * _PROBED and len(values[:_PROBED].unique()) >= _SELDOM * _PROBED
