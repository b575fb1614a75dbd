"""The job's input as a `Table`, through the faster reader where that is safe."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.inputs import explain_read_errors, read_input
from sdcor_spark.job.options import Reading
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.spark.fields import flattened
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.parquet import open_parquet
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.schema import resolved

_KEPT_BYTES_A_CORE = 1 << 30
# Spark's cache sets aside room for 10,000 values of every column.
_MOST_KEPT_COLUMNS = 200


@dataclass(frozen=True)
class Opened:
    table: SparkTable
    label: str | None
    locations: tuple[str, ...]
    facts: dict[str, str]  # for the summary


@contextmanager
def opened(
    spark: SparkSession, source: str, reading: Reading, label: str | None, phases: Phases
) -> Iterator[Opened]:
    """Inside the block, a failure to read the input is an InputError that names the file."""
    source = str(source)
    with explain_read_errors():
        with phases("open", f"Opening {redact(source)}"):
            found = read_input(
                spark, source, format=reading.format, options=reading.options, where=reading.where
            )
            direct: SparkTable | str
            if reading.reader == "spark":
                direct = "It was asked for."
            elif found.plain_parquet:
                direct = open_parquet(found.frame, filtered=bool(reading.where))
            else:
                direct = "The input is not plain Parquet."
        table: SparkTable = FrameTable(found.frame, found.rows) if isinstance(direct, str) else direct
        reader, why = (
            ("spark", direct) if isinstance(direct, str) else ("pyarrow", "The input is plain Parquet.")
        )
        columns = flattened(found.frame.schema)
        label = resolved([label], columns, "to use as the label")[0] if label else found.label
        facts = {"input": redact(source), "format": found.format, "reader": reader, "reader_reason": why}
        with _parsed_once(found.frame) if found.format in ("csv", "json") else nullcontext():
            yield Opened(table, label, found.locations, facts)


@contextmanager
def _parsed_once(frame: DataFrame) -> Iterator[None]:
    """Parsing is most of each pass over text, so its rows wait on the executors' disks, if they are few."""
    spark = frame.sparkSession
    if (
        is_connect(spark)
        or len(frame.columns) > _MOST_KEPT_COLUMNS
        or frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()
        > _KEPT_BYTES_A_CORE * spark.sparkContext.defaultParallelism
    ):
        yield
        return
    frame.persist(StorageLevel.DISK_ONLY)
    try:
        yield
    finally:
        frame.unpersist()
