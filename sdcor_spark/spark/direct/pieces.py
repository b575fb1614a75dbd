"""What a format gives the direct reader: a schema, pieces of files, and a way to read them in a task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import BATCH_ROWS
from sdcor_spark.columns.schema import Path
from sdcor_spark.columns.values import plain_decimals
from sdcor_spark.core.streams import stream
from sdcor_spark.table.protocol import DRAWN, Draw


class Piece(Protocol):
    """A part of one file that a task reads whole, such as a row group."""

    @property
    def file(self) -> int:
        """Its file's place among the table's files."""

    @property
    def number(self) -> int:
        """Its place in that file."""

    @property
    def rows(self) -> int: ...

    @property
    def weight(self) -> int:
        """Roughly the bytes that it takes in memory."""


class PieceReader(Protocol):
    """It is pickled to executors."""

    @property
    def schema(self) -> pa.Schema:
        """The columns and types that Spark's reader would give."""

    def read(self, pieces: Iterable[Any], schema: pa.Schema) -> Iterator[tuple[Piece, pa.RecordBatch]]:
        """The pieces' rows in order, in batches of bounded size that have `schema`, a part of its own."""


@dataclass(frozen=True)
class Manner:
    """Work that a pass can do without. A reader need not heed it."""

    verifies: bool = True  # checksums, which can take longer than the rest of the read
    keeps_dictionaries: bool = False  # in which the files hold repeated text
    batch_rows: int = BATCH_ROWS


@runtime_checkable
class _Heeding(Protocol):
    def heeding(self, manner: Manner) -> PieceReader: ...


def heeding(reader: PieceReader, manner: Manner) -> PieceReader:
    return reader.heeding(manner) if isinstance(reader, _Heeding) else reader


@dataclass(frozen=True)
class PieceRows:
    """Any format's pieces as the batches that a `Table` promises."""

    reader: PieceReader
    nested: dict[str, Path]  # by a name such as `geo.lat`

    def read(
        self, pieces: Iterable[Piece], columns: Sequence[str], draw: Draw | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Whole top-level columns. With a draw, the further column DRAWN says which rows it takes.

        A row's lot depends on its place in its file alone, not on how pieces are shared among tasks.
        """
        names = self.roots(columns)
        schema = pa.schema([self.reader.schema.field(name) for name in names])
        for piece, batches in groupby(self.reader.read(pieces, schema), key=itemgetter(0)):
            lots = stream(draw.seed, 0, piece.file, piece.number) if draw else None
            for _, batch in batches:
                if draw and lots is not None:
                    drawn = pa.array(lots.random(batch.num_rows) < draw.fraction)
                    batch = pa.RecordBatch.from_arrays([*batch.columns, drawn], [*names, DRAWN])
                yield batch

    def heeding(self, manner: Manner) -> PieceRows:
        return PieceRows(heeding(self.reader, manner), self.nested)

    def roots(self, columns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self.nested.get(name, (name,))[0] for name in columns))

    def selected(self, batch: pa.RecordBatch, columns: Sequence[str]) -> pa.RecordBatch:
        return selected(batch, columns, self.nested)


def selected(batch: pa.RecordBatch, columns: Sequence[str], nested: dict[str, Path]) -> pa.RecordBatch:
    """These columns or fields, with decimals as Spark's cast gives them."""
    ways = (nested.get(name, (name,)) for name in columns)
    arrays = [pc.struct_field(batch[root], inner) if inner else batch[root] for root, *inner in ways]
    arrays = [plain_decimals(each) if pa.types.is_decimal(each.type) else each for each in arrays]
    return pa.RecordBatch.from_arrays(arrays, list(columns))
