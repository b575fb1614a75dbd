"""Keep parsed spans on the local disk, since parsing is most of each pass."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.inputs.text.reading import TextReader
from sdcor_spark.inputs.text.spans import Span
from sdcor_spark.spark.shipping import is_local

_BYTES_A_CORE = 1 << 30

Keep = Callable[[Iterable[pa.RecordBatch]], None]


@dataclass(frozen=True, eq=False)
class SpanCache:
    """For one set of layouts. Its folder goes when the driver lets go of it."""

    folder: Path

    @classmethod
    def of(cls, spark: SparkSession, weight: int) -> SpanCache | None:
        """Only on a local master. On a cluster, the next pass may give a span to another machine."""
        if not is_local(spark):
            return None
        scratch, cores = spark.sparkContext._temp_dir, spark.sparkContext.defaultParallelism
        if weight > min(_BYTES_A_CORE * cores, shutil.disk_usage(scratch).free / 10):
            return None
        cache = cls(Path(tempfile.mkdtemp(dir=scratch)))
        weakref.finalize(cache, shutil.rmtree, cache.folder, ignore_errors=True)
        return cache


@dataclass(frozen=True)
class CachedReader:
    """It finds only what a reader with the same columns and conversions has kept."""

    reader: TextReader
    cache: SpanCache

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema

    def read(self, spans: Iterable[Span], schema: pa.Schema) -> Iterator[tuple[Span, pa.RecordBatch]]:
        for span in spans:
            for batch in self._kept(span) if self._path(span).exists() else self._parsed(span):
                yield span, batch.select(schema.names)

    def weighed(self, span: Span) -> Span:
        """Once it is kept, it costs only its values, and no longer its text."""
        path = self._path(span)
        return span._replace(weight=path.stat().st_size) if path.exists() else span

    @contextmanager
    def keeping(self, span: Span) -> Iterator[Keep]:
        """For all of the span's batches. It keeps none if the disk fills, or if one cannot be converted."""
        attempt, is_whole = self.cache.folder / uuid4().hex, True

        def keep(parts: Iterable[pa.Schema | pa.RecordBatch]) -> None:
            nonlocal is_whole
            if not is_whole:
                return
            try:
                with attempt.open("ab") as file:
                    file.writelines(each.serialize() for each in parts)
            except (OSError, pa.ArrowInvalid):
                is_whole = False

        try:
            keep([self.schema])
            yield keep
            if is_whole:
                attempt.replace(self._path(span))
        finally:
            attempt.unlink(missing_ok=True)

    def _kept(self, span: Span) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path(span))) as file:
            yield from pa.ipc.open_stream(file)

    def _parsed(self, span: Span) -> Iterator[pa.RecordBatch]:
        with self.keeping(span) as keep:
            for _, batch in self.reader.read([span], self.schema):
                keep([batch])
                yield batch

    def _path(self, span: Span) -> Path:
        return self.cache.folder / f"{span.file}-{span.number}.{self._edition}"

    @cached_property
    def _edition(self) -> str:
        return hashlib.sha256(repr((self.schema.names, self.reader.conversions)).encode()).hexdigest()
