"""Writes through Spark: with a connector, or as a Hive table's partition."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.catalog import described, name_parts
from sdcor_spark.job.to_table import hive
from sdcor_spark.job.to_table.lossless import (
    Difference,
    conformed_fields,
    differences,
    is_promotion,
    plain,
    require_lossless,
)
from sdcor_spark.job.to_table.writer import MARK, RUN_ID, StoredTable, Writer, names_in_table
from sdcor_spark.spark.conf import configured, setting_of
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.names import column
from sdcor_spark.spark.spark_writer import TIME_SETTINGS
from sdcor_spark.storage.paths import escape_glob

BUILT_IN_CATALOG = "spark_catalog"
_MAPPING = "delta.columnMapping.mode"
# Delta takes these in a name only with column mapping.
_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")
# Delta turns a type's feature on by itself only in a new table.
_FEATURES = {"timestamp_ntz": "delta.feature.timestampNtz", "variant": "delta.feature.variantType"}


@dataclass(frozen=True)
class CatalogWriter(Writer):
    name: str  # As Spark's SQL names it.

    def exists(self) -> bool:
        return super().exists() if self.folder else self.spark.catalog.tableExists(self.name)

    def stored(self) -> StoredTable:
        if not self.folder:  # A catalog may keep an old copy of the columns.
            self.spark.catalog.refreshTable(self.name)
        table, frame = described(self.spark, self.name), self.spark.table(self.name)
        properties = {row.key: row.value for row in self._sql("SHOW TBLPROPERTIES {}").collect()}
        return StoredTable(table.provider, frame.schema, table.keys_among(frame), properties, table.location)

    def was_made_with_rows(self, stored: StoredTable) -> bool:
        if stored.format == "iceberg":
            first = (
                "SELECT 1 FROM {}.snapshots WHERE parent_id IS NULL AND summary['added-records'] IS NOT NULL"
            )
            return not self._sql(first).isEmpty()
        if stored.format != "delta":
            return hive.has_others_partitions(self.spark, stored)
        with suppress(AnalysisException):
            return not self._sql("SELECT 1 FROM {} VERSION AS OF 0").isEmpty()
        return False

    def prepare(self, stored: StoredTable, rows: DataFrame) -> None:
        # Only trying shows which names and types a catalog takes.
        self._widened(stored, rows.drop(*(field.name for field in rows.schema if _is_untyped(field))))

    def measure(self, scores: str) -> tuple[int, T.StructType]:
        rows = self._read(scores)
        return rows.count(), rows.schema

    def create(self, given: T.StructType) -> None:
        # Without the input's notes on its columns, such as a length that later values would be padded to.
        columns = [F.lit(None).cast(field.dataType).alias(field.name) for field in given]
        empty = self.spark.range(0).select(*columns, F.lit(None).cast("string").alias(RUN_ID))
        writer = empty.writeTo(self.name).partitionedBy(F.col(RUN_ID)).tableProperty(MARK, "true")
        format = self._format_of_a_new_table()
        if format in ("delta", None) and _needs_mapping(given):
            writer = writer.tableProperty(_MAPPING, "name")
        try:
            (writer.using(format) if format else writer).create()
        except SPARK_ERRORS:
            if not self.exists():  # Otherwise another run has just made it.
                raise

    def replace_run(self, scores: str, stored: StoredTable, run_id: str) -> None:
        rows, stored = self._widened(stored, self._read(scores))
        rows = rows.withColumn(RUN_ID, F.lit(run_id))
        rows = rows.select(conformed_fields(column, rows.schema, stored.schema))
        with configured(self.spark, TIME_SETTINGS):
            if stored.format in hive.FORMATS:
                hive.replace_partition(rows.drop(RUN_ID), self.name, stored, run_id)
            else:
                rows.writeTo(self.name).overwrite(F.col(RUN_ID) == run_id)

    def _widened(self, stored: StoredTable, rows: DataFrame) -> tuple[DataFrame, StoredTable]:
        """The rows to write, and the table once it has room for them."""
        if stored.format in hive.FORMATS:
            if stored.partition_keys != [RUN_ID]:
                raise InputError(f"{self.shown} is not partitioned by {RUN_ID} alone. Name a new table.")
            rows = hive.with_whole_copies(rows, stored.schema)
        while True:
            require_lossless(rows, stored, self.shown)
            changes = _changes_to(stored, rows.schema)
            if not changes:
                return rows, stored
            before, cause = stored.schema, "it stayed as it was"
            try:
                for clause in _clauses(stored, changes):
                    self._sql("ALTER TABLE {} ", clause)
            except SPARK_ERRORS as error:
                cause = str(root_cause(error))
            stored = self.stored()
            if stored.schema == before:  # Otherwise it has changed, if only by another run.
                listed = ", ".join(
                    f"{'.'.join(each.names)!r} ({each.given.simpleString()})" for each in changes
                )
                raise InputError(
                    f"{self.shown} cannot take {listed}: {cause}. Change the input, or name a new table."
                )

    def _format_of_a_new_table(self) -> str | None:
        """None leaves it to the catalog."""
        catalog = catalog_of(self.spark, self.name)
        if self.folder or "Delta" in (setting_of(self.spark, f"spark.sql.catalog.{catalog}") or ""):
            return "delta"
        if catalog == BUILT_IN_CATALOG:
            with suppress(PySparkException):  # `setting_of` would not give the platform's own default.
                return self.spark.conf.get("spark.sql.sources.default")
        return None

    def _read(self, scores: str) -> DataFrame:
        rows = self.spark.read.parquet(escape_glob(scores))
        return rows.toDF(*names_in_table(rows.columns))

    def _sql(self, about_the_table: str, rest: str = "") -> DataFrame:
        return self.spark.sql(about_the_table.format(self.name) + rest)


def catalog_of(spark: SparkSession, name: str) -> str:
    first, *rest = (part.strip("`") for part in name_parts(name))
    is_named = len(rest) > 1 or (rest and setting_of(spark, f"spark.sql.catalog.{first}"))
    return first if is_named else spark.catalog.currentCatalog()


def _is_untyped(field: T.StructField) -> bool:
    return any(isinstance(kind, T.NullType) for kind in _types_in(field.dataType))


def _changes_to(stored: StoredTable, given: T.StructType) -> list[Difference]:
    found = differences(given, stored.schema)
    if stored.format in hive.FORMATS:
        return [each for each in found if each.stored is None and len(each.path) == 1]
    return [each for each in found if each.stored is None or is_promotion(each, stored)]


def _clauses(stored: StoredTable, changes: list[Difference]) -> Iterator[str]:
    """Those of ALTER TABLE."""
    if stored.format == "delta":
        added = [T.StructField(each.names[-1], each.given) for each in changes]
        needed = _delta_properties(stored, T.StructType([*stored.schema, *added]))
        if needed:
            pairs = (f"'{key}' = '{value}'" for key, value in needed.items())
            yield f"SET TBLPROPERTIES ({', '.join(pairs)})"
    new = [f"{quoted(*each.names)} {_as_sql(each.given)}" for each in changes if each.stored is None]
    if new:
        yield f"ADD COLUMNS ({', '.join(new)})"
    for each in changes:
        if each.stored is not None:
            yield f"ALTER COLUMN {quoted(*each.names)} TYPE {_as_sql(each.given)}"


def _delta_properties(stored: StoredTable, columns: T.StructType) -> dict[str, str]:
    kinds = {kind.typeName() for kind in _types_in(columns)}
    needed = {key: "supported" for kind, key in _FEATURES.items() if kind in kinds}
    if _needs_mapping(columns) and stored.properties.get(_MAPPING, "none") == "none":
        needed |= {_MAPPING: "name", "delta.minReaderVersion": "2", "delta.minWriterVersion": "5"}
    return needed


def _needs_mapping(columns: T.StructType) -> bool:
    structs = (kind for kind in _types_in(columns) if isinstance(kind, T.StructType))
    return any(_NEEDS_MAPPING.search(field.name) for struct in structs for field in struct)


def _types_in(kind: T.DataType) -> Iterator[T.DataType]:
    yield kind
    if isinstance(kind, T.StructType):
        for field in kind:
            yield from _types_in(field.dataType)
    elif isinstance(kind, T.ArrayType):
        yield from _types_in(kind.elementType)
    elif isinstance(kind, T.MapType):
        yield from _types_in(kind.keyType)
        yield from _types_in(kind.valueType)


def _as_sql(kind: T.DataType) -> str:
    """`simpleString` leaves the names inside a struct unquoted."""
    kind = plain(kind)
    if isinstance(kind, T.StructType):
        return f"struct<{', '.join(f'{quoted(field.name)}: {_as_sql(field.dataType)}' for field in kind)}>"
    if isinstance(kind, T.ArrayType):
        return f"array<{_as_sql(kind.elementType)}>"
    if isinstance(kind, T.MapType):
        return f"map<{_as_sql(kind.keyType)}, {_as_sql(kind.valueType)}>"
    return kind.simpleString()
