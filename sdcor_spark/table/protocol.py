"""What the algorithm asks of a table, whether Spark's readers serve it or this process holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

import pyarrow as pa

T = TypeVar("T")

# Runs on an executor: (partition number, that partition's batches) -> a small result.
Task = Callable[[int, Iterator[pa.RecordBatch]], T]
# Associative, so that results may be combined on executors. Partitions meet in a fixed order, which is
# not the order of their numbers.
Combine = Callable[[T, T], T]

DRAWN = "\0drawn"  # No table has a column of this name.
# A table's last column may list the constraints that each row breaches. It is never written.
BREACHES = "\0breaches"


@dataclass(frozen=True)
class Draw:
    """A repeatable random choice of rows: each is taken with probability `fraction`."""

    fraction: float
    seed: int


class Scorer(Protocol):
    """A fitted model as a row-wise function on Arrow batches. It is pickled to executors.

    Its columns come as a `Table` gives them. Integers and strings arrive exactly, with their nulls, so
    they can be keys. A missing float arrives as null or as NaN, and the scorer must treat the two alike.
    Text may arrive as a dictionary.
    """

    @property
    def columns(self) -> Sequence[str]:
        """The input columns that it reads."""

    @property
    def schema(self) -> pa.Schema:
        """The columns that it adds."""

    @property
    def batch_rows(self) -> int:
        """The most rows that it wants at once."""

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The added columns for a batch that holds at least `columns`."""


class Table(Protocol):
    """Batches hold the columns asked for, under their own names.

    A numeric column comes as any Arrow number, boolean or decimal, an array as a list of those, a string
    as a string, and an ML vector as its struct of `type`, `size`, `indices` and `values`. No batch
    is empty, and none is larger than `batches.resized` allows.
    """

    @property
    def schema(self) -> pa.Schema:
        """As `schema.flat_schema` gives it: with structs opened, and partition keys marked."""

    def count(self) -> int: ...

    def has_values(self, column: str) -> bool:
        """False only if it is known to be all null."""

    def typical_length(self, column: str) -> int:
        """Of the first arrays or vectors that hold anything, however many null rows come before them."""

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        """The drawn rows, on the driver, in a repeatable order. Text is cut as `batches.clipped` cuts it."""

    def pilot(self, columns: Sequence[str], size: int, seed: int) -> pa.Table | None:
        """About `size` rows from the start of a few pieces, or None if that would spare little of a read."""

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        """Run `task` on every partition. Results come in a fixed order.

        With `marking`, it is the pass that learns. Its batches have the further column DRAWN, which says
        whether that draw takes the row, and their text may come as a dictionary.
        A partition with no rows gives no result. Spark starts when the first result is asked for.
        """

    def map(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """`function` of each item, in order, on the machines that hold the table if the items are many."""


def combined(results: Iterable[T], combine: Combine[T], task: Task[T]) -> T:
    """All results as one. When no partition had rows, that is the task's result for no rows."""
    remaining = iter(results)
    for first in remaining:
        return reduce(combine, remaining, first)
    return task(0, iter(()))
