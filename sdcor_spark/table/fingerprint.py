"""Know a table's rows again, in any order and any files, so that a retried update is not learnt twice."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.values import Rows, texts, whole
from sdcor_spark.core.arrays import Ints, Matrix

_SCRAMBLE, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@dataclass(frozen=True)
class Checksum:
    """Sums of integers, which unlike sums of floats do not depend on their order."""

    width: int  # how many of a matrix's first columns are numbers
    named: tuple[str, ...]  # the columns that count by their text
    # Models of format 1 know their inputs by each column's own sum, which cannot tell what shares a row.
    by_column_too: bool

    def zero(self) -> Ints:
        return np.zeros(1 + self.by_column_too * (self.width + len(self.named)), np.uint64)

    def of(self, matrix: Matrix, rows: Rows) -> Ints:
        if not self.width:
            return self.zero()
        numbers = np.ascontiguousarray(matrix.T[: self.width])
        words = [_text_hashes(texts(whole(rows, name), name)) for name in self.named]
        hashes = np.zeros(rows.num_rows, np.uint64)
        for column in (*numbers.view(np.uint64), *words, _SCRAMBLE):
            hashes += column
            hashes ^= hashes >> _HALF
            hashes *= _SCRAMBLE
        summed = [hashes, *numbers.view(np.uint32), *words] if self.by_column_too else [hashes]
        return np.array([each.sum(dtype=np.uint64) for each in summed])

    def fingerprints(self, rows: int, total: Ints) -> list[str]:
        """Today's, and format 1's where it was asked for."""
        old = f"{rows}-{hashlib.sha256(total[1:].tobytes()).hexdigest()[:24]}"
        return [f"{rows}:{total[0]:016x}", *[old] * self.by_column_too]


def has_format_1_input(fingerprints: Sequence[str], rows: int) -> bool:
    return any(each.startswith(f"{rows}-") for each in fingerprints)


def _text_hashes(values: pa.Array) -> Ints:
    coded = values.dictionary_encode(null_encoding="encode")
    hashes = [zlib.crc32(repr(each).encode()) for each in coded.dictionary.to_pylist()]
    return np.array(hashes, np.uint64)[coded.indices.to_numpy()]
