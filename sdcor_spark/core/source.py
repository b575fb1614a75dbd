"""A table as a detector sees it: a bounded sample in hand, and one pass over the other rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import add
from typing import Any, Protocol, TypeVar

import numpy as np

from sdcor_spark.core.arrays import Matrix, blocks
from sdcor_spark.errors import InputError
from sdcor_spark.settings import Settings

T = TypeVar("T")

MIN_ROWS = 10
MAX_COLUMNS = 2_000

_SAMPLE_ROWS = 50_000
_FEWEST_SAMPLE_ROWS = 10_000
_SAMPLE_VALUES = 4_000_000
# A contamination share is read from about this many sampled rows above the cut, where memory allows.
_TAIL_ROWS = 200
_CHUNKS = 10


class Reduce(Protocol):
    def __call__(
        self, task: Callable[[int, Iterator[Matrix]], T], combine: Callable[[T, T], T]
    ) -> Iterator[T]:
        """Run `task(number, blocks of rows)` on each chunk. Results come in a fixed order, maybe combined.

        Both functions may be pickled to other processes, so they should capture small, plain values.
        """


def _no_more_rows(task: Any, combine: Any) -> Iterator[Any]:
    return iter(())


@dataclass(frozen=True)
class Source:
    rows: int  # in the whole table
    sample: Matrix  # uniform and shuffled, so that any first rows of it are a uniform sample too
    reduce_rest: Reduce = _no_more_rows  # over the rows outside the sample: no row is seen twice

    def counting(self, count: Callable[[Matrix], list[Any]]) -> tuple["Source", Callable[[], list[Any]]]:
        """The same source, and a function that gives the sum of `count` over all rows that have passed."""
        reduce_rest, total = self.reduce_rest, count(self.sample)

        def reduce_counted(task: Any, combine: Any) -> Iterator[Any]:
            def counted_task(number: int, chunk: Iterator[Matrix]) -> Any:
                counts: list[Any] = []

                def passing() -> Iterator[Matrix]:
                    for rows in chunk:
                        counts[:] = added(counts, count(rows))
                        yield rows

                return task(number, passing()), counts

            def combine_counted(first: Any, second: Any) -> Any:
                return combine(first[0], second[0]), added(first[1], second[1])

            for result, counts in reduce_rest(counted_task, combine_counted):
                total[:] = added(total, counts)
                yield result

        return Source(self.rows, self.sample, reduce_counted), lambda: total

    def mapped(self, convert: Callable[[Matrix], Matrix]) -> "Source":
        reduce_rest = self.reduce_rest

        def reduce_converted(task: Any, combine: Any) -> Iterator[Any]:
            def converted_task(number: int, chunk: Iterator[Matrix]) -> Any:
                return task(number, (convert(rows[block]) for rows in chunk for block in blocks(*rows.shape)))

            return reduce_rest(converted_task, combine)

        return Source(self.rows, convert(self.sample), reduce_converted)


def added(first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(add, first, second)) if first and second else first or second


def require_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        held = f"only {rows} row{'s' * (rows > 1)} (n_samples={rows})" if rows else "no rows"
        raise InputError(f"The table has {held}; at least {MIN_ROWS} are needed to learn what is normal.")


def sample_size(rows: int, width: int, settings: Settings) -> int:
    """How many rows to bring to the driver. It stops growing with the table."""
    wanted = max(_SAMPLE_ROWS, _TAIL_ROWS / (settings.contamination or 1))
    affordable = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // width)
    return min(rows, max(int(min(wanted, affordable)), settings.rows_needed(rows)))


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"There are {width:,} feature values a row, and the limit is {MAX_COLUMNS:,}; choose fewer."
        )


def array_source(table: Matrix, settings: Settings) -> Source:
    """An array read chunk by chunk, so that a memory-mapped one is never loaded whole."""
    rows, width = table.shape
    require_rows(rows)
    dense = isinstance(table, np.ndarray)
    random = settings.random()
    drawn = np.sort(random.choice(rows, sample_size(rows, width if dense else 1, settings), replace=False))
    chunk_size = getattr(settings, "chunk_size", None) or -(-rows // _CHUNKS)

    def undrawn(start: int, stop: int) -> Iterator[Matrix]:
        for block in blocks(stop - start, width if dense else 1):
            first, last = start + block.start, start + block.stop
            keep = np.ones(last - first, bool)
            keep[drawn[slice(*np.searchsorted(drawn, [first, last]))] - first] = False
            yield table[first:last][keep]

    def reduce_rest(task: Any, combine: Any) -> Iterator[Any]:
        for number, chunk in enumerate(blocks(rows, 1, chunk_size)):
            yield task(number, undrawn(chunk.start, chunk.stop))

    sample = table[drawn][random.permutation(len(drawn))].astype(np.float64, copy=False)
    return Source(rows, sample, reduce_rest if len(drawn) < rows else _no_more_rows)
