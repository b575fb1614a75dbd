"""What the algorithm asks of a distributed table, whichever reader serves it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

T = TypeVar("T")

# Runs on an executor: (partition number, that partition's batches) -> a small result.
Task = Callable[[int, Iterator[pa.RecordBatch]], T]
# Associative, so that results may be combined on executors. Partitions meet in a fixed order, which is
# not the order of their numbers.
Combine = Callable[[T, T], T]

DRAWN = "\0drawn"  # No table has a column of this name.


@dataclass(frozen=True)
class Draw:
    """A repeatable random choice of rows: each is taken with probability `fraction`."""

    fraction: float
    seed: int


class Scorer(Protocol):
    """A fitted model as a row-wise function on Arrow batches. It is pickled to executors.

    Its columns come as a `Table` gives them. Integers and strings arrive exactly, with their nulls, so
    they can be keys. A missing float arrives as null or as NaN, and the scorer must treat the two alike.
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
    def frame(self) -> DataFrame:
        """The same rows as Spark reads them."""

    def count(self) -> int: ...

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        """The drawn rows, on the driver, in a repeatable order."""

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        """Run `task` on every partition. Results come in a fixed order.

        With `marking`, batches have the further column DRAWN, which says whether that draw takes the row.
        A partition with no rows gives no result. Spark starts when the first result is asked for.
        """

    def write_scored(
        self,
        scorer: Scorer,
        path: str,
        summarise: Task[T],
        combine: Combine[T],
        summary_columns: Sequence[str],
    ) -> T:
        """Write every row and column, and the scorer's columns, as Parquet into the new folder `path`.

        Returns the combined result of `summarise`, whose batches hold `summary_columns` (input or added).
        """
