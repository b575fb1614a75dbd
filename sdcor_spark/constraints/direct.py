"""Keep a table on the direct reader: Spark judges a few columns, and says which rows fail, by their places.

A row's place is its number in the order of the table's pieces, which is the same in every pass.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.columns.schema import Path
from sdcor_spark.constraints.constraint import Constraint, values_at
from sdcor_spark.constraints.doubled_hashes import doubled_hashes, key_hashes
from sdcor_spark.constraints.fetching import fetched_numbers
from sdcor_spark.constraints.key import UniqueKey
from sdcor_spark.constraints.marking import with_breaches
from sdcor_spark.constraints.rule import Rule
from sdcor_spark.core.arrays import Bools, Ints
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.direct.pieces import Piece, PieceReader, selected
from sdcor_spark.spark.direct.scheduling import Schedule
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.fields import nested_paths
from sdcor_spark.spark.threads import threads_of
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.scoring.reasons_column import lists_by_row

# Each takes eight bytes, on the driver and in every task.
MOST_BREACHES = 2_000_000
# Spark then joins by hashing, and sorts neither side, if each part of the other table is this small.
_HASH_JOINS = {"spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": str(64 << 20)}
_PLACE = "\0place"

# Says which of a batch's rows Spark should see.
Choose = Callable[[pa.RecordBatch], Bools]


def marked_directly(table: DirectTable, constraints: Sequence[Constraint]) -> DirectTable | None:
    """The table with the further column BREACHES. None if they are too many to hand to every task."""
    numbered = dict(enumerate(constraints))
    # Rules often share their columns, so they share a read.
    rules = {number: each for number, each in numbered.items() if isinstance(each, Rule)}
    reads: list[Mapping[int, Constraint]] = [
        {number: each} for number, each in numbered.items() if number not in rules
    ]
    if rules:
        reads.append(rules)
    spark = table.frame.sparkSession
    with configured(spark, _HASH_JOINS), threads_of(spark, 2) as pool:
        found = list(pool.map(partial(_breaches, table, len(numbered)), reads))
    parts = [each for each in found if each is not None]
    if len(parts) < len(found) or sum(map(len, parts)) > MOST_BREACHES:
        return None
    breaches = np.sort(np.concatenate(parts))
    reader = _WithBreaches(_PlacedRows.of(table), breaches, len(numbered))
    return DirectTable(with_breaches(table.frame, numbered), reader, table.pieces)


@dataclass(frozen=True)
class _PlacedRows:
    reader: PieceReader
    starts: dict[tuple[int, int], int]  # the place of each piece's first row

    @classmethod
    def of(cls, table: DirectTable) -> "_PlacedRows":
        starts = accumulate((piece.rows for piece in table.pieces), initial=0)
        names = ((piece.file, piece.number) for piece in table.pieces)
        return cls(table.reader, dict(zip(names, starts, strict=False)))

    def read(
        self, pieces: Iterable[Piece], names: Iterable[str]
    ) -> Iterator[tuple[Piece, pa.RecordBatch, int]]:
        """Each batch, with the place of its first row."""
        schema = pa.schema([self.reader.schema.field(name) for name in names])
        for piece, batches in groupby(self.reader.read(pieces, schema), key=itemgetter(0)):
            start = self.starts[piece.file, piece.number]
            for _, batch in batches:
                yield piece, batch, start
                start += batch.num_rows


def _breaches(table: DirectTable, stride: int, constraints: Mapping[int, Constraint]) -> Ints | None:
    """Each is its row's place times `stride`, plus its constraint's number. None if they are too many."""
    (number, first), *others = constraints.items()
    choose: Choose | None = None
    if isinstance(first, UniqueKey) and _has_plain_equality(table, first):
        doubled = doubled_hashes(table, first.breach.columns, MOST_BREACHES // 2)
        if doubled is None or not len(doubled):
            return doubled
        choose = partial(_has_hash, first.breach.columns, nested_paths(table.frame.schema), pd.Index(doubled))
    rows = _placed(table, constraints.values(), choose)
    if others:
        failing = with_breaches(rows, constraints).select(_PLACE, F.explode(BREACHES).alias("number"))
    else:
        failing = first.failing(rows).select(_PLACE, F.lit(number).alias("number"))
    return fetched_numbers(failing.select(F.col(_PLACE) * stride + F.col("number")), MOST_BREACHES)


def _placed(table: DirectTable, constraints: Iterable[Constraint], choose: Choose | None = None) -> DataFrame:
    """The columns that these read, and each row's place."""
    names = list(dict.fromkeys(name for each in constraints for name in each.columns))
    schema = T.StructType(
        [*(table.frame.schema[name] for name in names), T.StructField(_PLACE, T.LongType())]
    )
    schedule = Schedule(table.frame.sparkSession, table.pieces, [piece.weight for piece in table.pieces])
    return schedule.frame(partial(_with_places, _PlacedRows.of(table), names, choose), schema)


def _with_places(
    rows: _PlacedRows, names: list[str], choose: Choose | None, pieces: list[Piece]
) -> Iterator[pa.RecordBatch]:
    for _, batch, start in rows.read(pieces, names):
        places = pa.array(np.arange(start, start + batch.num_rows))
        placed = pa.RecordBatch.from_arrays([*batch.columns, places], [*names, _PLACE])
        yield placed.filter(pa.array(choose(batch))) if choose else placed


def _has_plain_equality(table: DirectTable, key: Constraint) -> bool:
    """Under a collation, or inside an array, values that Spark takes for equal may hash differently."""
    kinds = [field.dataType for field in table.frame.select(*map(values_at, key.paths)).schema]
    texts = [kind for kind in kinds if isinstance(kind, T.StringType)]
    return all(isinstance(kind, T.AtomicType) for kind in kinds) and all(
        kind == T.StringType() for kind in texts
    )


def _has_hash(key: Sequence[str], nested: dict[str, Path], hashes: pd.Index, batch: pa.RecordBatch) -> Bools:
    return hashes.get_indexer(key_hashes(selected(batch, key, nested))) >= 0


@dataclass(frozen=True)
class _WithBreaches:
    """A `PieceReader` that has the further column BREACHES."""

    rows: _PlacedRows
    breaches: Ints  # in order, as `_breaches` numbers them
    stride: int

    @property
    def schema(self) -> pa.Schema:
        return self.rows.reader.schema.append(pa.field(BREACHES, pa.list_(pa.int32())))

    def read(self, pieces: Iterable[Piece], schema: pa.Schema) -> Iterator[tuple[Piece, pa.RecordBatch]]:
        stored = [name for name in schema.names if name != BREACHES]
        for piece, batch, start in self.rows.read(pieces, stored):
            columns = batch.columns
            if BREACHES in schema.names:
                columns.insert(schema.names.index(BREACHES), self._among(start, batch.num_rows))
            yield piece, pa.RecordBatch.from_arrays(columns, schema=schema)

    def _among(self, start: int, rows: int) -> pa.Array:
        first, last = self.breaches.searchsorted([start * self.stride, (start + rows) * self.stride])
        places, numbers = np.divmod(self.breaches[first:last], self.stride)
        return lists_by_row(pa.array(numbers, pa.int32()), places - start, rows)
