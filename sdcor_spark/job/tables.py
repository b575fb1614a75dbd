"""The job's input as a `Table`, through the faster reader where that is safe."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.columns.schema import resolved
from sdcor_spark.inputs import InputSource, read_input
from sdcor_spark.inputs.base import only_spark
from sdcor_spark.job.options import Reading
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.spark.direct.parsed_once import KEPT_BYTES_A_CORE
from sdcor_spark.spark.readers import choose_reader
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.table import SparkTable

# Spark's cache sets aside room for 10,000 values of every column.
_MOST_KEPT_COLUMNS = 200


@dataclass(frozen=True)
class Opened:
    table: SparkTable
    label: str | None
    locations: tuple[str, ...]
    facts: dict[str, Any]  # for the summary
    # Call it after the last pass and before publishing.
    require_unchanged: Callable[[], None]


@contextmanager
def opened(
    spark: SparkSession, source: InputSource, reading: Reading, label: str | None, phases: Phases
) -> Iterator[Opened]:
    """Inside the block, a failure to read the input is an InputError that names the file."""
    name = redact(os.fspath(source)) if isinstance(source, str | os.PathLike) else "a DataFrame"
    with phases("open", f"Opening {name}"):
        found = read_input(spark, source, format=reading.format, options=reading.options, where=reading.where)
        find = only_spark("It was asked for.") if reading.reader == "spark" else found.pieces
        with found.guard.explaining():
            table, reader, why = choose_reader(
                found.frame, partial(find, found.frame, found.where), found.partition_keys, found.rows
            )
    label = resolved([label], table.schema, "to use as the label")[0] if label else found.label
    facts = {
        "input": name,
        "format": found.format,
        "table_version": found.version,
        "reader": reader,
        "reader_reason": why,
    }
    is_text = found.format in ("csv", "json")
    parsed = _parsed_once(found.frame) if is_text and reader == "spark" else nullcontext()
    with found.guard.explaining(), parsed:
        yield Opened(table, label, found.locations, facts, found.guard.require_unchanged)


@contextmanager
def _parsed_once(frame: DataFrame) -> Iterator[None]:
    """Parsing is most of each pass over text, so its rows wait on the executors' disks, if they are few."""
    spark = frame.sparkSession
    if (
        is_connect(spark)
        or len(frame.columns) > _MOST_KEPT_COLUMNS
        or frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()
        > KEPT_BYTES_A_CORE * spark.sparkContext.defaultParallelism
    ):
        yield
        return
    frame.persist(StorageLevel.DISK_ONLY)
    try:
        yield
    finally:
        frame.unpersist()
