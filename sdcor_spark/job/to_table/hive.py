"""A plain table of Parquet or ORC files, which has no commits and cannot add a field to a struct."""

from contextlib import suppress
from itertools import count, dropwhile

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from sdcor_spark.columns.sql_text import literal
from sdcor_spark.errors import InputError
from sdcor_spark.job.to_table.lossless import differences, field_named
from sdcor_spark.job.to_table.writer import RUN_ID, StoredTable, hashed
from sdcor_spark.spark.names import column
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.liveness import forget, has_ended, living
from sdcor_spark.storage.paths import child

FORMATS = ("parquet", "orc")
_NO_ROWS = "empty"


def has_others_partitions(spark: SparkSession, table: StoredTable) -> bool:
    """Ours are never in the folders that Spark would choose."""
    names = storage_for(spark, table.location).list(table.location)
    return any(name.lower().startswith(f"{RUN_ID}=") for name in names)


def with_whole_copies(rows: DataFrame, stored: StructType) -> DataFrame:
    """A column with new fields also goes into `NAME_v2`, and if that lacks some too, into `NAME_v3`."""

    def lacks_fields(name: str, field: StructField) -> bool:
        found = field_named(stored, name)
        if found is None:
            return False
        return any(each.stored is None for each in differences(field.dataType, found.dataType))

    for field in rows.schema:
        numbered = (f"{field.name}_v{number}" for number in count(2))
        free = (name for name in numbered if not field_named(rows.schema, name))
        name = field.name
        while lacks_fields(name, field):
            name = next(free)
            rows = rows.withColumn(name, column(field.name))
    return rows


def replace_partition(rows: DataFrame, name: str, table: StoredTable, run_id: str) -> None:
    """INSERT OVERWRITE empties a partition and then fills it. A new location is one step.

    The partition points at a folder only once, when its writer says so. So the folder that this run began
    with can be deleted however late, and so can that of a writer that has ended. No other is.
    """
    spark, partition = rows.sparkSession, f"PARTITION ({RUN_ID} = '{run_id}')"
    storage = storage_for(spark, table.location)
    attempts = child(storage.qualify(table.location), f"run-{hashed(run_id)}")

    def location(attempt: str) -> str:
        return f"LOCATION {literal(child(attempts, attempt))}"

    def current_attempt() -> str | None:
        try:
            described = spark.sql(f"DESCRIBE TABLE EXTENDED {name} {partition}").collect()
        except AnalysisException:
            return None
        details = dropwhile(lambda row: row[0] != "# Detailed Partition Information", described)
        return next(row[1] for row in details if row[0] == "Location").rpartition("/")[2]

    replaced = current_attempt()
    with living() as own:
        rows.write.format(table.format).save(child(attempts, own))
        if current_attempt() not in (replaced, _NO_ROWS):
            storage.delete(child(attempts, own))
            raise InputError(
                f"Another run wrote {run_id} to {name} meanwhile. Run again to replace its rows."
            )
        if replaced is None:
            spark.sql(f"ALTER TABLE {name} ADD IF NOT EXISTS {partition} {location(_NO_ROWS)}")
        spark.sql(f"ALTER TABLE {name} {partition} SET {location(own)}")
    spark.catalog.refreshTable(name)
    unused = [each for each in storage.list(attempts) if each in (replaced, _NO_ROWS) or has_ended(each)]
    current = current_attempt()  # Only now, since a run that has ended may have set it last.
    for attempt in unused:
        if current not in (attempt, None):
            with suppress(FileNotFoundError):
                storage.delete(child(attempts, attempt))
            forget(attempt)
