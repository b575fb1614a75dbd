"""How a task's small result travels in `cluster.run_tasks`: pickled, as rows of a DataFrame."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle

from sdcor_spark.columns.batches import resized
from sdcor_spark.core.garbage import collection_paused
from sdcor_spark.spark.cut_off import end_quietly_when_cut_off
from sdcor_spark.spark.worker import spare_later_tasks
from sdcor_spark.table.protocol import Combine, Draw, T, Task
from sdcor_spark.table.sampling import SampledRows

MOST_RESULTS = 24
# A fit's counts of text can take tens of MB for each result, and hardly more once several are combined.
MOST_RESULTS_OF_A_FIT = 4
FAN_IN = 64
# Spark 3.5 limits an Arrow batch by rows alone, so a result travels as many short rows.
PIECE_BYTES = 4096
PIECES = "position long, piece long, bytes binary"

# A worker imports this module with its first task.
if TaskContext.get() is not None:
    end_quietly_when_cut_off()


class NoResult(Exception):
    """Raised by a task whose partition turned out to have no rows."""


def on_rows(task: Task[T], partition: int, batches: Iterator[pa.RecordBatch]) -> T:
    """`task` as a `Table` runs it: on batches of a good size, and only if there are any."""
    sized = resized(batches)
    for first in sized:
        return task(partition, chain([first], sized))
    raise NoResult


def keep_rows(partition: int, batches: Iterator[pa.RecordBatch]) -> SampledRows:
    """The task for a sample: its result is the rows themselves, and results combine by `+`."""
    return [(partition, list(batches))]


def most_results(marking: Draw | None) -> int:
    return MOST_RESULTS_OF_A_FIT if marking else MOST_RESULTS


def rounds(partitions: int | None, most: int = MOST_RESULTS) -> list[int]:
    """How many results are left after each round of combining on executors."""
    if partitions is None:
        return [most]
    levels: list[int] = []
    groups = most
    while groups < partitions:
        levels.insert(0, groups)
        groups *= FAN_IN
    return levels


def of_partition(task: Task[T], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    context = TaskContext.get()
    assert context is not None
    spare_later_tasks()
    try:
        result = task(context.partitionId(), batches)
    except NoResult:
        return
    # Spark reuses a Python worker only if it has read all of its input.
    for _ in batches:
        pass
    yield _in_pieces(context.partitionId(), result)


def combined_by_group(combine: Combine[T], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for group, members in groupby(rows_in(batches), key=itemgetter(3)):
        yield _in_pieces(group, reduce(combine, assembled(members)))


def rows_in(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Any, ...]]:
    return (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))


def _in_pieces(position: int, result: object) -> pa.RecordBatch:
    data = cloudpickle.dumps(result)
    starts = np.append(np.arange(0, len(data), PIECE_BYTES), len(data)).astype(np.int32)
    count = len(starts) - 1
    pieces = pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(starts), pa.py_buffer(data)])
    return pa.RecordBatch.from_pydict(
        {"position": np.full(count, position), "piece": np.arange(count), "bytes": pieces}
    )


def assembled(rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    for _, pieces in groupby(rows, key=itemgetter(0)):
        yield _loaded(b"".join(row[2] for row in pieces))


@collection_paused()
def _loaded(data: bytes) -> Any:
    return pickle.loads(data)
