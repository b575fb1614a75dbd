"""Score and write in the task that reads, and keep only the files of attempts that succeeded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sdcor_spark.columns.batches import decoded, resized
from sdcor_spark.columns.schema import Path
from sdcor_spark.spark.direct.pieces import selected
from sdcor_spark.spark.direct.scores_file import ScoresFile
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.filesystems import Stores
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.swap import in_parallel
from sdcor_spark.table.protocol import BREACHES, Combine, Scorer, T, Task

# Readers pass over a folder with this first sign, so a straggler's late file is never taken for data.
ATTEMPTS = "_attempts"


@dataclass(frozen=True)
class Scoring(Generic[T]):
    """What to do with each row on its way to the output."""

    scorer: Scorer
    summarise: Task[T]
    combine: Combine[T]
    summary_columns: Sequence[str]
    only_where: str | None  # the added column that says which rows to write


@dataclass(frozen=True)
class Written(Generic[T]):
    files: list[str]
    summary: T


def join_written(combine: Combine[T], first: Written[T], second: Written[T]) -> Written[T]:
    return Written(first.files + second.files, combine(first.summary, second.summary))


def output_schema(df: DataFrame, columns: pa.Schema, scorer: Scorer) -> pa.Schema:
    """With the notes that tell Spark which columns are vectors, and that dates need no rebasing."""
    own = [field for field in df.schema if field.name != BREACHES]
    for_spark = StructType([*own, *from_arrow_schema(scorer.schema)])
    notes = {
        "org.apache.spark.sql.parquet.row.metadata": for_spark.json(),
        "org.apache.spark.version": df.sparkSession.version,
    }
    return pa.schema([*list(columns)[: len(own)], *scorer.schema], notes)


@dataclass(frozen=True)
class WriteShare(Generic[T]):
    """The task that writes one partition's whole rows into one file."""

    scoring: Scoring[T]
    nested: dict[str, Path]
    schema: pa.Schema
    stores: Stores
    folder: str

    def __call__(self, partition: int, rows: Iterator[pa.RecordBatch]) -> Written[T]:
        name = f"part-{partition:05}-{uuid4().hex}.snappy.parquet"
        filesystem, path = self.stores.locate(child(self.folder, name))
        with (
            filesystem.open_output_stream(path) as sink,
            closing(ScoresFile(sink, self.schema, self.scoring.scorer.schema.names)) as file,
        ):
            batches = self._score_and_write(rows, file)
            summary = self.scoring.summarise(partition, batches)
            # The summary may stop early, and the file must not.
            for _ in batches:
                pass
        return Written([name], summary)

    def _score_and_write(self, rows: Iterator[pa.RecordBatch], file: ScoresFile) -> Iterator[pa.RecordBatch]:
        scorer, only_where = self.scoring.scorer, self.scoring.only_where
        for batch in resized(rows, scorer.batch_rows):
            added = scorer(selected(batch, scorer.columns, self.nested))
            own = batch.columns[:-1] if BREACHES in scorer.columns else batch.columns
            scored = pa.RecordBatch.from_arrays([*map(decoded, own), *added.columns], schema=self.schema)
            yield selected(scored, self.scoring.summary_columns, self.nested)
            if only_where:
                scored = scored.filter(scored[only_where])
            file.add(scored)


def reaches(stores: Stores, marker: str, partition: int, items: list[None]) -> bool:
    """Whether PyArrow finds a file that the driver wrote through Spark's file system, and may write there."""
    try:
        stores.open(marker).close()
        filesystem, path = stores.locate(f"{marker}-{uuid4().hex}")
        filesystem.open_output_stream(path).close()
    except (OSError, pa.ArrowException):
        return False
    return True


def keep_only(storage: Storage, folder: str, files: list[str]) -> None:
    """Move the files that successful attempts named into `folder`, and delete all other attempts."""
    attempts = child(folder, ATTEMPTS)
    in_parallel(lambda name: storage.rename(child(attempts, name), child(folder, name)), files)
    storage.delete(attempts)
    storage.write_bytes(child(folder, "_SUCCESS"), b"")
