"""The hashes of the keys that come more than once, so that Spark need compare only those keys.

Comparing hashes in Python costs a small part of what Spark's shuffle of every key does.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import types as T

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.constraints.fetching import fetched_numbers
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.row_hashes import together
from sdcor_spark.model.groups import members
from sdcor_spark.spark.direct.pieces import Piece, PieceRows
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.table.protocol import combined

# A process holds about this many at once, whatever the table's size.
HELD_AT_ONCE = 2_000_000
# Spark deals buckets to tasks at random, so each task needs many for their shares to be even.
_BUCKETS_A_TASK = 16
_RUNS = T.StructType().add("bucket", T.LongType()).add("hashes", T.BinaryType())


def key_hashes(key: pa.RecordBatch) -> Ints:
    """Keys that Spark takes for equal have equal hashes."""
    return together((hashed(_one_spelling(part)) for part in key.columns), key.num_rows).view(np.int64)


def doubled_hashes(table: DirectTable, key: Sequence[str], most: int) -> Ints | None:
    """None if there are more than `most`."""
    if table.count() <= HELD_AT_ONCE:
        hashes = combined(table.reduce(key, _all_hashes, _joined), _joined, _all_hashes)
        doubled = _doubled(hashes)
        return doubled if len(doubled) <= most else None
    tasks = math.ceil(table.count() / HELD_AT_ONCE)
    source = PieceRows(table.reader, nested_paths(table.frame.schema))
    schedule = Schedule(table.frame.sparkSession, table.pieces, [piece.weight for piece in table.pieces])
    runs = schedule.frame(partial(_in_buckets, source, list(key), tasks * _BUCKETS_A_TASK), _RUNS)
    dealt = runs.repartition(tasks, "bucket")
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


def _doubled(hashes: Ints) -> Ints:
    return pd.unique(hashes[pd.Index(hashes).duplicated()])


def _in_buckets(
    source: PieceRows, key: list[str], buckets: int, pieces: list[Piece]
) -> Iterator[pa.RecordBatch]:
    """A bucket's part of each lot crosses Spark as one value."""
    for lot in _lots(key_hashes(source.selected(batch, key)) for batch in source.read(pieces, key)):
        own = (lot.view(np.uint64) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)
        runs = []
        for bucket, places in members(own.view(np.int64)):
            run = lot.take(places)
            # Two copies say as much as a million, which would all go to one task.
            if len(run) > 2 * len(lot) / buckets:
                run = _joined(pd.unique(run), _doubled(run))
            runs.append({"bucket": bucket, "hashes": run.tobytes()})
        if runs:
            yield pa.RecordBatch.from_pylist(runs)


def _lots(batches: Iterable[Ints]) -> Iterator[Ints]:
    held: list[Ints] = []
    for hashes in batches:
        held.append(hashes)
        if sum(map(len, held)) >= HELD_AT_ONCE:
            yield _joined(*held)
            held = []
    yield _joined(*held)


def _doubled_in_runs(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Bucket by bucket, since a small table of hashes stays in the cache."""
    runs: dict[int, list[Ints]] = {}
    for batch in batches:
        for bucket, run in zip(*batch.columns, strict=True):
            runs.setdefault(bucket.as_py(), []).append(np.frombuffer(run.as_buffer(), np.int64))
    yield pa.RecordBatch.from_pydict({"hash": _joined(*(_doubled(_joined(*each)) for each in runs.values()))})
