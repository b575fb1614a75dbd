"""The fingerprints that formats 1 and 2 saved. No migration can convert them, since that takes the rows."""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Ints
from sdcor_spark.model.passes import Batch
from sdcor_spark.table.fingerprint import labelling_columns

_SCRAMBLE, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def may_be_among(fingerprints: Sequence[str], rows: int) -> bool:
    return any(each.startswith((f"{rows}-", f"{rows}:")) for each in fingerprints)


def old_sums(batch: Batch) -> Ints:
    """The reducer: format 2's sum of the rows' hashes, and then format 1's sum of each column."""
    cells, first_category = batch.cells, batch.cells.layout.first_category
    numbers = np.ascontiguousarray(cells.matrix.T[:first_category])
    words = []
    for text in filter(None, map(cells.text, labelling_columns(cells))):
        hashes = np.array([zlib.crc32(repr(each).encode()) for each in [*text.distinct.to_pylist(), None]])
        words.append(hashes.astype(np.uint64)[text.places])
    rows = np.zeros(len(cells), np.uint64)
    for column in (*numbers.view(np.uint64), *words, _SCRAMBLE):
        rows += column
        rows ^= rows >> _HALF
        rows *= _SCRAMBLE
    return np.array([each.sum(dtype=np.uint64) for each in (rows, *numbers.view(np.uint32), *words)])


def spelt(rows: int, sums: Ints) -> list[str]:
    return [f"{rows}:{sums[0]:016x}", f"{rows}-{hashlib.sha256(sums[1:].tobytes()).hexdigest()[:24]}"]
