"""Write a labelled synthetic table of any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.job.options import Keywords, Publishing, described
from sdcor_spark.job.publish import publishing
from sdcor_spark.settings import Options, between, setting
from sdcor_spark.spark.shipping import ship_package

_PART_VALUES = 1_000_000
_FILE_VALUES = 16_000_000


@dataclass(frozen=True)
class Size(Options):
    rows: int = setting(100_000, "Number of rows.", between(1, 10**12))
    files: int | None = setting(
        None, "Number of Parquet files. By default, one for each 128 MB.", between(1, 10**6)
    )


GENERATE_OPTIONS = described(Size, Blobs, Publishing)


def generate(spark: SparkSession, output: str, **options: Any) -> int:
    """Parquet files with the columns f0, f1, ... and label. Returns the number of rows."""
    given = Keywords(options, GENERATE_OPTIONS, "Generating")
    size, blobs = given[Size], given[Blobs]
    with publishing(spark, str(output), overwrite=given[Publishing].overwrite, inputs=()) as folder:
        files = size.files or -(-size.rows * blobs.columns // _FILE_VALUES)
        synthetic_frame(spark, blobs, size.rows, files).write.mode("append").parquet(folder)
    return size.rows


def synthetic_frame(spark: SparkSession, blobs: Blobs, rows: int, partitions: int) -> DataFrame:
    parts = partitions * -(-rows * blobs.columns // (partitions * _PART_VALUES))
    names = [f"f{number}" for number in range(blobs.columns)]

    def make(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for part in batch.column(0).to_pylist():
                features, labels = blobs.rows(rows * (part + 1) // parts - rows * part // parts, part)
                yield pa.RecordBatch.from_arrays(
                    [*map(pa.array, features.T), pa.array(labels)], [*names, "label"]
                )

    ship_package(spark)
    schema = ", ".join([*(f"{name} double" for name in names), "label int"])
    return spark.range(parts, numPartitions=partitions).mapInArrow(make, schema)
