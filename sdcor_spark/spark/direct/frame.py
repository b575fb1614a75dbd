"""Pieces as a DataFrame, for the files that Spark cannot read by itself."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.spark.direct.pieces import Piece, PieceReader
from sdcor_spark.spark.direct.scheduling import Schedule


def frame_of(
    spark: SparkSession, reader: PieceReader, pieces: Sequence[Piece], schema: StructType
) -> DataFrame:
    """`schema` is that of the reader, in Spark's types."""
    schedule = Schedule(spark, pieces, [piece.weight for piece in pieces])
    return schedule.frame(partial(_batches, reader), schema)


def _batches(reader: PieceReader, pieces: list[Piece]) -> Iterator[pa.RecordBatch]:
    return (batch for _, batch in reader.read(pieces, reader.schema))
