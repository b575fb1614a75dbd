"""Keep parsed pieces on the local disk, where parsing is most of each pass."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.spark.direct.pieces import Piece, PieceReader
from sdcor_spark.spark.shipping import is_local

_CACHE_BYTES_A_CORE = 1 << 30


def parsed_once(spark: SparkSession, reader: PieceReader, pieces: Sequence[Piece]) -> PieceReader:
    """Only on a local master. On a cluster, the next pass may give a piece to another machine."""
    if not is_local(spark):
        return reader
    scratch = spark.sparkContext._temp_dir
    room = min(
        _CACHE_BYTES_A_CORE * spark.sparkContext.defaultParallelism, shutil.disk_usage(scratch).free / 10
    )
    if sum(piece.weight for piece in pieces) > room:
        return reader
    cached = _CachedPieces(reader, Path(tempfile.mkdtemp(dir=scratch)))
    weakref.finalize(cached, shutil.rmtree, cached.folder, ignore_errors=True)
    return cached


@dataclass(frozen=True, eq=False)
class _CachedPieces:
    reader: PieceReader
    folder: Path

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema

    def read(self, pieces: Iterable[Piece], schema: pa.Schema) -> Iterator[tuple[Piece, pa.RecordBatch]]:
        for piece in pieces:
            path = self.folder / f"{piece.file}-{piece.number}"
            for batch in _cached(path) if path.exists() else self._caching(piece, path):
                yield piece, batch.select(schema.names)

    def _caching(self, piece: Piece, path: Path) -> Iterator[pa.RecordBatch]:
        attempt = self.folder / uuid4().hex
        with pa.OSFile(str(attempt), "wb") as file, pa.ipc.new_stream(file, self.schema) as writer:
            for _, batch in self.reader.read([piece], self.schema):
                writer.write_batch(batch)
                yield batch
        attempt.replace(path)


def _cached(path: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        yield from pa.ipc.open_stream(file)
