"""The choice between the direct reader and Spark's, for the jobs and the Estimator alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from sdcor_spark.spark.direct.pieces import Piece, PieceReader
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.table import SparkTable

Pieces = tuple[PieceReader, Sequence[Piece]]


class ChosenReader(NamedTuple):
    table: SparkTable
    reader: str
    reason: str


def choose_reader(
    df: DataFrame, pieces: Callable[[], Pieces], keys: Sequence[str] = (), rows: int | None = None
) -> ChosenReader:
    """`pieces` gives the rows of `df`, or raises NeedsSpark. `keys` are partition columns."""
    try:
        table = DirectTable(df, *pieces(), partition_keys=keys)
    except NeedsSpark as reason:
        return ChosenReader(FrameTable(df, rows, partition_keys=keys), "spark", str(reason))
    return ChosenReader(table, "pyarrow", "PyArrow gives the same rows as Spark.")
