"""The bytes of text files in spans of whole lines, fetched by PyArrow or, where it cannot, by Spark."""

from __future__ import annotations

import math
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, pairwise
from operator import add, itemgetter
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.plans import require_bare_scan
from sdcor_spark.inputs.text.decoding import BLOCK_BYTES, HEAD_BYTES, HEAD_LINES
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark, blaming
from sdcor_spark.spark.direct.scheduling import OPENING_BYTES, Schedule
from sdcor_spark.spark.shipping import is_local
from sdcor_spark.storage.filesystems import Stores, locate
from sdcor_spark.storage.paths import Address
from sdcor_spark.table.protocol import Combine, T

SPAN_BYTES = 2 * BLOCK_BYTES
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Hadoop frames these in its own way.
_SPARKS_CODECS = {".lz4", ".snappy", ".deflate", ".zstd", ".gzip"}
_USUAL_COMPRESSION = 3
_LINE = "sdcor_line"


class Span(NamedTuple):
    """The lines that start from the byte `number` on, and before `end`."""

    file: int  # Its file's place among the table's files.
    number: int
    end: int | None = None
    weight: int = 0
    rows: int = 0


# Each span with its bytes. They end with a line feed, whether or not the file does.
Contents = Iterable[tuple[Span, Iterator[bytes]]]


class TextFiles:
    def __init__(self, files: Files) -> None:
        self._files, self.uris = files, [unquote(uri) for uri in files.uris]
        # Why Spark must fetch the lines, if it must.
        self.needs_spark: NeedsSpark | None = None
        self.stores = Stores((), locate)
        try:
            require_bare_scan(self._load([0]))
            self.stores = Stores(self.uris, StoreAccess(files.spark).locate)
            self._sizes = self._sizes_from_tasks()
        except NeedsSpark as reason:
            self.needs_spark = reason

    @property
    def weight(self) -> int:
        """Only if Spark is not needed."""
        return sum(span.weight for file in self._sizes for span in self._spans(file, whole=False))

    def head(self, file: int) -> bytes:
        if not self.needs_spark and is_local(self._files.spark):
            uri = self.uris[file]
            with blaming(uri), self.stores.open(uri) as stored:
                return pa.input_stream(stored, compression=_CODECS.get(_ending(uri))).read(HEAD_BYTES)
        lines = self._lines([file]).select(F.substring(_LINE, 1, HEAD_BYTES)).take(HEAD_LINES)
        return b"".join(line + b"\n" for (line,) in lines)[:HEAD_BYTES]

    def run(
        self, in_one_piece: Mapping[int, bool], work: Callable[[Contents], T], combine: Combine[T]
    ) -> Iterator[T]:
        """The results of `work` on shares of the files that `in_one_piece` lists."""
        if self.needs_spark:
            task = partial(_work_on_lines, work, self.uris)
            return run_tasks(self.lines(in_one_piece), task, combine, None)
        spans = [span for file, whole in in_one_piece.items() for span in self._spans(file, whole)]
        schedule = Schedule(self._files.spark, spans, [span.weight for span in spans])
        return schedule.run(partial(_work_on_spans, work, self.uris, self.stores), combine)

    def lines(self, in_one_piece: Mapping[int, bool]) -> DataFrame:
        """For `contents_of_lines`. Spark would cut any large file at a line end."""
        cut, uncut = (
            [file for file, whole in in_one_piece.items() if whole is side] for side in (False, True)
        )
        if not uncut:
            return self._lines(cut)
        numbered = self._lines(uncut).withColumn("place", F.monotonically_increasing_id())
        ordered = numbered.repartition("uri").sortWithinPartitions("uri", "start", "place")
        joined = ordered.select("uri", F.lit(0).cast("long").alias("start"), _LINE)
        return joined.union(self._lines(cut)) if cut else joined

    def _load(self, files: Collection[int]) -> DataFrame:
        only = [self._files.uris[file] for file in files]
        return self._files.load(
            "text", {"lineSep": "\n"}, StructType([StructField(_LINE, StringType())]), only
        )

    def _lines(self, files: Collection[int]) -> DataFrame:
        return self._load(files).select(
            F.col("_metadata.file_path").alias("uri"),
            F.col("_metadata.file_block_start").alias("start"),
            F.col(_LINE).cast("binary"),
        )

    def _spans(self, file: int, whole: bool) -> list[Span]:
        size, is_compressed = self._sizes[file], _ending(self.uris[file]) in _CODECS
        if whole or is_compressed or size <= SPAN_BYTES:
            return [Span(file, 0, None, size * (_USUAL_COMPRESSION if is_compressed else 1) + OPENING_BYTES)]
        count = math.ceil(size / SPAN_BYTES)
        cuts = pairwise(size * number // count for number in range(count + 1))
        return [Span(file, start, end, end - start) for start, end in cuts]

    def _sizes_from_tasks(self) -> dict[int, int]:
        """Asked where the tasks will run, which also shows that PyArrow reaches the files from there."""
        if _SPARKS_CODECS.intersection(map(_ending, self.uris)):
            raise NeedsSpark("PyArrow lacks the files' compression codec.")
        schedule = Schedule(self._files.spark, list(enumerate(self.uris)), [OPENING_BYTES] * len(self.uris))
        sizes = dict(chain.from_iterable(schedule.run(partial(_sizes, self.stores), add)))
        if len(sizes) < len(self.uris):
            raise NeedsSpark.to_reach(self.uris[0])
        return sizes


def content_of(span: Span, uri: str, stores: Stores) -> Iterator[bytes]:
    with blaming(uri), stores.open(uri) as stored:
        if span.end is None:
            stream = pa.input_stream(stored, compression=_CODECS.get(_ending(uri)))
        else:
            start, end = (_next_line(stored, place) for place in (span.number, span.end))
            stream = stored.get_stream(start, end - start)
        yield from iter(partial(stream.read, BLOCK_BYTES), b"")
    yield b"\n"


def contents_of_lines(uris: Sequence[str], batches: Iterable[pa.RecordBatch]) -> Contents:
    places = {Address.of(uri).path: place for place, uri in enumerate(uris)}

    def runs() -> Iterator[tuple[Span, bytes]]:
        for batch in filter(len, batches):
            uri, start, line = batch.columns
            changes = np.diff(uri.dictionary_encode().indices.to_numpy()) | np.diff(start.to_numpy())
            lines = line.to_numpy(zero_copy_only=False)
            for first, end in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(batch)]):
                file = places[Address.of(unquote(uri[first].as_py())).path]
                yield Span(file, start[first].as_py()), b"\n".join([*lines[first:end], b""])

    return ((span, map(itemgetter(1), own)) for span, own in groupby(runs(), key=itemgetter(0)))


def _next_line(stored: pa.NativeFile, place: int) -> int:
    """Where the first line starts that does not start before `place`."""
    while 0 < place < stored.size():
        ahead = stored.read_at(min(1 << 16, stored.size() - place + 1), place - 1)
        if (found := ahead.find(b"\n")) >= 0:
            return place + found
        place += len(ahead) or stored.size()
    return min(place, stored.size())


def _ending(uri: str) -> str:
    return posixpath.splitext(uri)[1]


def _sizes(stores: Stores, partition: int, files: list[tuple[int, str]]) -> list[tuple[int, int]]:
    sizes = []
    for file, uri in files:
        try:
            with stores.open(uri) as stored:
                sizes.append((file, stored.size()))
        except (OSError, pa.ArrowException):
            break
    return sizes


def _work_on_spans(
    work: Callable[[Contents], T], uris: Sequence[str], stores: Stores, partition: int, spans: list[Span]
) -> T:
    return work((span, content_of(span, uris[span.file], stores)) for span in spans)


def _work_on_lines(
    work: Callable[[Contents], T], uris: Sequence[str], partition: int, batches: Iterator[pa.RecordBatch]
) -> T:
    return work(contents_of_lines(uris, batches))
