"""Leaving out the files that a condition cannot keep. Only Spark ever interprets the condition."""

import json
from collections.abc import Mapping, Sequence

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdcor_spark.spark.failures import SPARK_ERRORS

_PLACE = "sdcor_place"
# Where no column has one of these names, Spark takes it for a function. Two columns make it an error.
_FUNCTIONS_OR_COLUMNS = ("user", "current_user", "session_user")


def kept_partitions(
    spark: SparkSession, keys: StructType, partitions: Sequence[Mapping[str, str | None]], where: str
) -> set[int] | None:
    """The places of the partitions that `where` keeps, or None unless it goes by their keys alone."""
    names = [name.lower() for name in keys.names]
    if not any(name in where.lower() for name in names):
        return None
    texts = json.dumps([[partition.get(name) for name in keys.names] for partition in partitions])
    rows = spark.range(0, 1, 1, 1).select(F.posexplode(F.from_json(F.lit(texts), "array<array<string>>")))
    values = [F.col("col")[number].cast(key.dataType).alias(key.name) for number, key in enumerate(keys)]
    unknown = [F.lit(None).alias(name) for name in _FUNCTIONS_OR_COLUMNS if name not in names]
    try:
        # An aggregate refuses a random condition, which must be drawn for each row.
        kept = F.collect_list(F.when(F.expr(where), F.col(_PLACE)))
        return set(
            rows.select(F.col("pos").alias(_PLACE), *values, *unknown, *unknown).agg(kept).collect()[0][0]
        )
    except SPARK_ERRORS:
        return None
