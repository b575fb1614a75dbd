"""Change a session's settings for a while."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import AtomicType, BinaryType, StringType, StructType

from sdcor_spark.columns.batches import rows_per_batch

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_NOT_COUNTED = str(2**31 - 1)
_MOST_ROWS = 32_768
# As many as Spark's own Parquet reader holds at once.
_MOST_ROWS_OF_UNKNOWN_SIZE = 4_096


def batch_limits(crossing: StructType) -> dict[str, str]:
    """Size Arrow batches by their rows alone, unless bytes, an array or a vector hide how large a row is.

    Spark 3.5 counts only rows, however wide they are. Later ones add up a batch's bytes after every row,
    which takes as long as the rest of the crossing.
    """
    kinds = [field.dataType for field in crossing]
    is_hidden = any(isinstance(kind, BinaryType) or not isinstance(kind, AtomicType) for kind in kinds)
    is_unknown = is_hidden or any(isinstance(kind, StringType) for kind in kinds)
    rows = rows_per_batch(8 * len(kinds), _MOST_ROWS_OF_UNKNOWN_SIZE if is_unknown else _MOST_ROWS)
    return {_BATCH_ROWS: str(rows)} | ({} if is_hidden else {_BATCH_BYTES: _NOT_COUNTED})


def setting_of(spark: SparkSession, name: str) -> str | None:
    """None if it is not set, or if the session hides it, as a serverless one does."""
    with suppress(PySparkException):
        return spark.conf.get(name, None)
    return None


@contextmanager
def configured(spark: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    """A serverless session refuses, and keeps its own."""
    with ExitStack() as restore:
        for name, value in settings.items():
            with suppress(PySparkException):
                before = spark.conf.get(name, None)
                spark.conf.set(name, value)
                if before is None:
                    restore.callback(spark.conf.unset, name)
                elif before != value:
                    restore.callback(spark.conf.set, name, before)
        yield
