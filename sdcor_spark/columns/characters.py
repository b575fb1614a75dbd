"""Many texts as one array of code points, so that NumPy can work on all their characters at once."""

import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.core.arrays import CACHED_VALUES, Bools, Ints, blocks

UPPER, LOWER, DIGIT, SIGN = map(ord, "Aa9\x7f")  # SIGN is any that ASCII lacks
_PLANE = 1 << 16


@dataclass(frozen=True)
class Characters:
    codes: Ints
    starts: Ints  # of each text, and then the end of the last

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """`texts` is valid UTF-8, with no nulls."""
        codes, starts = bytes_of(texts)
        if codes.max(initial=0) < 128:
            return cls(codes, starts)
        continuing = np.flatnonzero(codes >> 6 == 2)
        points = np.frombuffer(codes.tobytes().decode().encode("utf-32-le"), np.uint32)
        return cls(points, starts - continuing.searchsorted(starts).astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Ints:
        """The text that each character is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def is_first(self) -> Bools:
        first = np.zeros(len(self.codes) + 1, bool)
        first[self.starts] = True
        return first[:-1]

    def classes(self) -> "Characters":
        """Each letter as A or a, each digit as 9, and ASCII's other signs as they are.

        Where the codes are bytes, those that ASCII lacks stay as they are too.
        """
        if self.codes.dtype != np.uint8:
            return Characters(_classes().take(self.codes, mode="clip"), self.starts)
        # NumPy does sums on many bytes at once, and would look them up one by one.
        classes = np.empty_like(self.codes)
        for block in blocks(len(classes), 1, 2 * CACHED_VALUES):
            codes = self.codes[block]
            past_a, short_of_9 = (codes | 32) - np.uint8(LOWER), np.uint8(DIGIT) - codes
            past_a *= (past_a < 26).view(np.uint8)
            short_of_9 *= (short_of_9 < 10).view(np.uint8)
            np.add(codes - past_a, short_of_9, out=classes[block])
        return Characters(classes, self.starts)

    def translated(self, table: Ints) -> "Characters":
        """Where the codes are bytes, by a table of 256 bytes."""
        return Characters(
            np.frombuffer(self.codes.tobytes().translate(table.tobytes()), np.uint8), self.starts
        )

    def only(self, kept: Bools) -> "Characters":
        places = np.flatnonzero(kept)
        return Characters(self.codes.take(places), places.searchsorted(self.starts).astype(np.int32))

    def firsts(self) -> "Characters":
        is_filled = self.lengths > 0
        starts = np.append(0, is_filled.cumsum()).astype(np.int32)
        return Characters(self.codes.take(self.starts[:-1][is_filled]), starts)

    def texts(self) -> pa.Array:
        """Where the codes are bytes."""
        return pa.StringArray.from_buffers(len(self), pa.py_buffer(self.starts), pa.py_buffer(self.codes))


@cache
def _classes() -> Ints:
    by_category = {"Lu": UPPER, "Lt": UPPER, "Nd": DIGIT} | dict.fromkeys(
        ("Ll", "Lo", "Lm", "Mn", "Mc"), LOWER
    )
    found = (by_category.get(unicodedata.category(chr(code)), min(code, SIGN)) for code in range(_PLANE))
    return np.fromiter(found, np.uint8, _PLANE)
