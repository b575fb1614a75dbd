"""`--to-table`: one run's kept rows go into a table in one commit, which replaces that run's earlier rows."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from uuid import uuid4

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.inputs.catalog import described, is_database, name_parts, quoted
from sdcor_spark.inputs.lakes.delta import library_address
from sdcor_spark.inputs.table_formats import MissingConnector, needing_connector
from sdcor_spark.job.options import Keeping
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.phases import Phases
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.names import column
from sdcor_spark.spark.session import forgets_tables
from sdcor_spark.spark.spark_writer import TIME_SETTINGS
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.filesystems import locate
from sdcor_spark.storage.lease import leased
from sdcor_spark.storage.paths import child, escape_glob

RUN_ID = "run_id"
_BUILT_IN = "spark_catalog"
# Delta takes these in a column's name only with column mapping.
_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


@dataclass(frozen=True)
class Kept:
    """Which rows a job keeps, and the table that gets them too."""

    asked: Keeping
    table: "Destination | None" = None

    @classmethod
    def checked(
        cls,
        spark: SparkSession,
        asked: Keeping,
        source: InputSource,
        where: str | None,
        output: str,
        inputs: Sequence[str],
    ) -> "Kept":
        if not asked.to_table:
            return cls(asked)
        table = Destination.checked(spark, asked.to_table, [*inputs, escape_glob(output)])
        return cls(
            replace(asked, run_id=asked.run_id or _default_run_id(spark, source, where, output)), table
        )

    def commit(self, scores: str, outcome: Outcome, phases: Phases) -> None:
        if self.table and self.asked.run_id:
            rows = outcome.tally.flagged if self.asked.keep == "flagged" else outcome.tally.rows
            with phases("table", f"Writing {rows:,} rows to {self.table.shown}"):
                self.table.commit(scores, rows, outcome.scorer.names.prediction_col, self.asked.run_id)


@dataclass(frozen=True)
class Destination:
    spark: SparkSession
    shown: str
    name: str  # As Spark's SQL names it.
    folder: str | None  # That of a Delta table which is named by its path.
    has_connector: bool = True

    @classmethod
    def checked(cls, spark: SparkSession, table: str, apart_from: Sequence[str]) -> "Destination":
        """Refuses at once, before any work, what can be seen to fail."""
        is_path = "/" in table or ":" in table
        found = cls._by_path(spark, table, apart_from) if is_path else cls._by_name(spark, table)
        with found._explaining():
            if found._exists():
                found._require_column(RUN_ID)
        return found

    @classmethod
    def _by_name(cls, spark: SparkSession, name: str) -> "Destination":
        if not (parts := name_parts(name)):
            raise InputError(f"{name!r} is not a table's name. For a Delta folder, write ./{name}.")
        is_built_in = _catalog_of(spark, name) == _BUILT_IN
        if is_built_in and forgets_tables(spark):
            raise InputError(
                f"This Spark has no metastore, so the table {name} would be gone when the command ends. "
                f"Set up a catalog, or give a Delta folder's path, such as ./{name}."
            )
        # Other catalogs may make a database as they need it.
        if is_built_in and parts[:-1] and not is_database(spark, parts[:-1]):
            raise InputError(
                f"There is no database {'.'.join(parts[:-1])} for the table {name}. Create it first."
            )
        return cls(spark, name, name, None)

    @classmethod
    def _by_path(cls, spark: SparkSession, path: str, apart_from: Sequence[str]) -> "Destination":
        refuse_overlap(spark, path, apart_from, ("table", "input or output"))
        storage = storage_for(spark, path)
        folder, has_connector = storage.qualify(path), True
        if storage.exists(folder) and not (
            storage.is_dir(folder) and _is_delta_or_empty(storage.list(folder))
        ):
            raise InputError(f"{path} is not a Delta table. Give --to-table a new folder, or a table's name.")
        try:
            with suppress(AnalysisException), needing_connector(spark, "delta", path):
                spark.read.format("delta").load(folder).schema  # noqa: B018
        except MissingConnector:
            if not find_spec("deltalake"):
                raise
            has_connector = False
        return cls(spark, path, quoted("delta", folder), folder, has_connector)

    def commit(self, scores: str, rows: int, flag: str, run_id: str) -> None:
        """`scores` is a folder of `rows` rows with the column `flag`. A run id holds no quote."""
        with self._explaining():
            if self._exists():
                self._require_column(flag)
            (self._commit_with_spark if self.has_connector else self._commit_with_library)(
                scores, rows, run_id
            )

    def _exists(self) -> bool:
        if self.folder is None:
            return self.spark.catalog.tableExists(self.name)
        log = storage_for(self.spark, self.folder).list(child(self.folder, "_delta_log"))
        return any(name.endswith(".json") and name[0].isdigit() for name in log)

    def _require_column(self, name: str) -> None:
        if self.has_connector:
            columns = self.spark.table(self.name).columns
        else:
            from deltalake import DeltaTable

            uri, settings = library_address(str(self.folder))
            columns = [field.name for field in DeltaTable(uri, storage_options=settings).schema().fields]
        if name.lower() not in map(str.lower, columns):
            raise InputError(
                f"{self.shown} has no column {name}, so sdcor did not make it. Name a new table."
            )

    def _commit_with_spark(self, scores: str, rows: int, run_id: str) -> None:
        frame = self.spark.read.parquet(escape_glob(scores))
        _require_all(frame.count(), rows)
        frame = frame.toDF(*_making_room(frame.columns)).withColumn(RUN_ID, F.lit(run_id))
        if not self._exists():
            self._create(frame.limit(0))
        frame, table = self._fitted(frame), described(self.spark, self.name)
        with configured(self.spark, TIME_SETTINGS):
            if table.provider not in ("parquet", "orc"):
                frame.writeTo(self.name).overwrite(F.col(RUN_ID) == run_id)
            elif table.keys_among(frame) == [RUN_ID]:
                self._point_partition_at(frame.drop(RUN_ID), table.provider, table.location, run_id)
            else:
                raise InputError(f"{self.shown} is not partitioned by {RUN_ID} alone. Name a new table.")

    def _create(self, empty: DataFrame) -> None:
        writer, conf = empty.writeTo(self.name).partitionedBy(F.col(RUN_ID)), self.spark.conf
        catalog = _catalog_of(self.spark, self.name)
        format = None  # Any other catalog has a format of its own.
        if self.folder or "Delta" in (conf.get(f"spark.sql.catalog.{catalog}", None) or ""):
            format = "delta"
        elif catalog == _BUILT_IN:
            format = conf.get("spark.sql.sources.default")
        if format in ("delta", None) and any(map(_NEEDS_MAPPING.search, empty.columns)):
            writer = writer.tableProperty("delta.columnMapping.mode", "name")
        try:
            (writer.using(format) if format else writer).create()
        except SPARK_ERRORS:
            if not self._exists():  # Otherwise another run has just made it.
                raise

    def _fitted(self, frame: DataFrame) -> DataFrame:
        """The table gains the columns that it lacks, and the rows get nulls for those that they lack."""
        known = {name.lower() for name in self.spark.table(self.name).columns}
        if new := [field for field in frame.schema if field.name.lower() not in known]:
            listed = ", ".join(f"{quoted(field.name)} {field.dataType.simpleString()}" for field in new)
            self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMNS ({listed})")
        given = {name.lower(): column(name) for name in frame.columns}
        return frame.select(
            [
                given.get(field.name.lower(), F.lit(None).cast(field.dataType)).alias(field.name)
                for field in self.spark.table(self.name).schema
            ]
        )

    def _point_partition_at(self, frame: DataFrame, format: str, location: str, run_id: str) -> None:
        """INSERT OVERWRITE empties a partition and then fills it. A new location is one step."""
        for field, stored in zip(frame.schema, self.spark.table(self.name).drop(RUN_ID).schema, strict=True):
            if (now := field.dataType.simpleString()) != (was := stored.dataType.simpleString()):
                raise InputError(f"Column {field.name!r} is {now} in this run, and {was} in {self.shown}.")
        storage = storage_for(self.spark, location)
        attempts = child(storage.qualify(location), f"run-{_hashed(run_id)}")
        with leased(storage, attempts) as require_lease:
            earlier, folder = storage.list(attempts), child(attempts, uuid4().hex)
            frame.write.format(format).save(folder)
            partition, literal = f"PARTITION ({RUN_ID} = '{run_id}')", re.sub(r"['\\]", r"\\\g<0>", folder)
            require_lease()
            self.spark.sql(f"ALTER TABLE {self.name} ADD IF NOT EXISTS {partition} LOCATION '{literal}'")
            self.spark.sql(f"ALTER TABLE {self.name} {partition} SET LOCATION '{literal}'")
            self.spark.catalog.refreshTable(self.name)
            for name in earlier:
                storage.delete(child(attempts, name))

    def _commit_with_library(self, scores: str, rows: int, run_id: str) -> None:
        from deltalake import write_deltalake
        from pyarrow.dataset import dataset

        filesystem, path = locate(scores)
        files = dataset(path, filesystem=filesystem)
        _require_all(files.count_rows(), rows)
        fields = map(pa.Field.with_name, files.schema, _making_room(files.schema.names))
        schema = pa.schema([*fields, (RUN_ID, pa.string())])
        batches = (
            pa.RecordBatch.from_arrays([*batch.columns, pa.repeat(run_id, len(batch))], schema=schema)
            for batch in files.to_batches(batch_readahead=1, fragment_readahead=1)
        )
        uri, settings = library_address(str(self.folder))
        # First with no rows, so that a killed run leaves a table and not a folder of stray files.
        write_deltalake(
            uri, schema.empty_table(), partition_by=RUN_ID, mode="ignore", storage_options=settings
        )
        write_deltalake(
            uri,
            pa.RecordBatchReader.from_batches(schema, batches),
            mode="overwrite",
            predicate=f"{RUN_ID} = '{run_id}'",
            schema_mode="merge",
            storage_options=settings,
        )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # deltalake has no base class for its errors.
            raise InputError(f"Cannot write to the table {self.shown}: {root_cause(error)}.") from None


def _default_run_id(spark: SparkSession, source: InputSource, where: str | None, output: str) -> str:
    """The same for the same command, so that a repeated run doubles no row."""
    named = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    return _hashed(repr((named, where, storage_for(spark, output).qualify(output))))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _catalog_of(spark: SparkSession, name: str) -> str:
    first, *rest = (part.strip("`") for part in name_parts(name))
    is_named = len(rest) > 1 or (rest and spark.conf.get(f"spark.sql.catalog.{first}", None))
    return first if is_named else spark.catalog.currentCatalog()


def _is_delta_or_empty(names: Sequence[str]) -> bool:
    return not names or "_delta_log" in names


def _making_room(names: Sequence[str]) -> list[str]:
    return [f"input_{name}" if name.lower() == RUN_ID else name for name in names]


def _require_all(found: int, rows: int) -> None:
    """Another run that published first may be clearing this run's files away."""
    if found != rows:
        raise FileNotFoundError(f"only {found:,} of its {rows:,} rows are left in the work folder")
