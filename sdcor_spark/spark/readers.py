"""The choice between the direct reader and Spark's, for the jobs and the Estimator alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import DataFrame

from sdcor_spark.spark.direct.files import Doubt
from sdcor_spark.spark.direct.pieces import Piece, PieceReader
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.plans import partition_keys_of, pieces_of_plan
from sdcor_spark.spark.table import SparkTable

Pieces = tuple[PieceReader, Sequence[Piece]]


class Choice(NamedTuple):
    table: SparkTable
    reader: str
    reason: str


def choose_reader(
    df: DataFrame, pieces: Callable[[], Pieces], keys: Sequence[str] = (), rows: int | None = None
) -> Choice:
    """`pieces` gives the rows of `df` as pieces of files, or raises Doubt. `keys` are partition columns."""
    try:
        table = DirectTable(df, *pieces(), partition_keys=keys)
    except Doubt as doubt:
        return Choice(FrameTable(df, rows, partition_keys=keys), "spark", str(doubt))
    return Choice(table, "pyarrow", "PyArrow gives the same rows as Spark.")


def table_for(df: DataFrame) -> SparkTable:
    return choose_reader(df, partial(pieces_of_plan, df), partition_keys_of(df)).table
