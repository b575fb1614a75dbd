"""The job's input as a `Table`, through the faster reader where that is safe."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.columns.schema import resolved
from sdcor_spark.inputs import InputSource, read_input
from sdcor_spark.inputs.base import ListFiles, only_spark
from sdcor_spark.inputs.changes import same_rows_check
from sdcor_spark.job.options import Reading
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.spark.readers import choose_reader
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.table import SparkTable


@dataclass(frozen=True)
class Opened:
    table: SparkTable
    label: str | None
    locations: tuple[str, ...]
    facts: dict[str, Any]  # for the summary
    # Call it after the last pass and before publishing.
    require_unchanged: Callable[[], None]
    files: ListFiles
    is_converted: bool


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
    checks = [found.guard.require_unchanged]

    def require_unchanged() -> None:
        for check in checks:
            check()

    with found.guard.explaining():
        if found.fingerprint and reader == "spark" and is_connect(spark):
            checks.append(same_rows_check(found.frame, found.fingerprint))
        yield Opened(table, label, found.locations, facts, require_unchanged, found.files, found.is_converted)
