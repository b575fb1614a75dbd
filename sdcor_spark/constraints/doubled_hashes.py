"""The hashes of the keys that come more than once, so that Spark need compare only those keys.

Sorting hashes in NumPy costs a small part of what Spark's shuffle of every key does.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.constraints.fetching import fetched_numbers
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.row_hashes import together
from sdcor_spark.spark.direct.pieces import Piece, PieceRows
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.table.protocol import combined

# A process sorts about this many at once, whatever the table's size.
SORTED_AT_ONCE = 2_000_000
# Spark deals buckets to tasks at random, so each task needs many for their shares to be even.
_BUCKETS_A_TASK = 16
_RUNS = T.StructType().add("bucket", T.LongType()).add("hashes", T.BinaryType())


def key_hashes(key: pa.RecordBatch) -> Ints:
    """Keys that Spark takes for equal have equal hashes."""
    return together((hashed(_one_spelling(part)) for part in key.columns), key.num_rows).view(np.int64)


def doubled_hashes(table: DirectTable, key: Sequence[str], most: int) -> Ints | None:
    """None if there are more than `most`."""
    if table.count() <= SORTED_AT_ONCE:
        hashes = combined(table.reduce(key, _all_hashes, _joined), _joined, _all_hashes)
        doubled = _doubled(np.sort(hashes))
        return doubled if len(doubled) <= most else None
    tasks = math.ceil(table.count() / SORTED_AT_ONCE)
    source = PieceRows(table.reader, nested_paths(table.frame.schema))
    schedule = Schedule(table.frame.sparkSession, table.pieces, [piece.weight for piece in table.pieces])
    runs = schedule.frame(partial(_sorted_runs, source, list(key), tasks * _BUCKETS_A_TASK), _RUNS)
    dealt = runs.repartition(tasks, "bucket").select("hashes")
    return fetched_numbers(dealt.mapInArrow(_doubled_in_runs, "hash long"), most)


def _one_spelling(values: pa.Array) -> pa.Array:
    """To Spark, -0.0 is 0.0, and every NaN is the same."""
    if not pa.types.is_floating(values.type):
        return values
    return pa.array(np.nan_to_num(values.to_numpy(zero_copy_only=False)) + 0.0)


def _all_hashes(partition: int, batches: Iterator[pa.RecordBatch]) -> Ints:
    return _joined(*map(key_hashes, batches))


def _joined(*parts: Ints) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *parts])


def _doubled(ordered: Ints) -> Ints:
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]])


def _sorted_runs(
    source: PieceRows, key: list[str], buckets: int, pieces: list[Piece]
) -> Iterator[pa.RecordBatch]:
    """A bucket is a range of hashes. Its part of each sorted lot crosses Spark as one value."""
    limits = np.iinfo(np.int64)
    edges = np.linspace(limits.min, limits.max, buckets + 1)[1:-1].astype(np.int64)
    for lot in _lots(key_hashes(source.selected(batch, key)) for batch in source.read(pieces, key)):
        lot.sort()
        # Two copies say as much as a million, which would all go to one task.
        is_third = np.zeros(len(lot), bool)
        is_third[2:] = lot[2:] == lot[:-2]
        lot = lot[~is_third]
        runs = [run.tobytes() for run in np.split(lot, lot.searchsorted(edges))]
        yield pa.RecordBatch.from_pydict({"bucket": np.arange(buckets), "hashes": runs})


def _lots(batches: Iterable[Ints]) -> Iterator[Ints]:
    held: list[Ints] = []
    for hashes in batches:
        held.append(hashes)
        if sum(map(len, held)) >= SORTED_AT_ONCE:
            yield _joined(*held)
            held = []
    yield _joined(*held)


def _doubled_in_runs(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    runs = [np.frombuffer(run.as_buffer(), np.int64) for batch in batches for run in batch.column(0)]
    # A stable sort merges runs that are in order already.
    yield pa.RecordBatch.from_pydict({"hash": _doubled(np.sort(_joined(*runs), kind="stable"))})
