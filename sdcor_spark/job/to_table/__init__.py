"""`--to-table`: one run's kept rows go into a table in one commit, which replaces that run's earlier rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StringType

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.catalog import is_database, name_parts
from sdcor_spark.inputs.changes import row_checksum
from sdcor_spark.inputs.table_formats import MissingConnector, needing_connector
from sdcor_spark.job.options import Keeping
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.job.tables import Opened
from sdcor_spark.job.to_table.catalog_writer import BUILT_IN_CATALOG, CatalogWriter, catalog_of
from sdcor_spark.job.to_table.library_writer import LibraryWriter
from sdcor_spark.job.to_table.lossless import field_named
from sdcor_spark.job.to_table.writer import MARK, RUN_ID, StoredTable, Writer, hashed, names_in_table
from sdcor_spark.phases import Phases
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import root_cause
from sdcor_spark.spark.session import forgets_tables
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.table.scoring.scorer import OutputColumns


@dataclass(frozen=True)
class ResultsTable:
    writer: Writer
    run_id: str  # It holds no quote.
    names: OutputColumns

    def prepare(self, source: DataFrame) -> None:
        """Refuses a table that is not ours, or that could not hold every value of `source` as it is."""
        with self._explaining():
            if stored := self._own_table():
                names = self.names.beside(source.columns)
                added = from_arrow_schema(names.schema({}, None))
                names.refuse_clashes(added.names, source.columns)
                rows = source.toDF(*names_in_table(source.columns))
                rows = rows.select("*", *(F.lit(None).cast(each.dataType).alias(each.name) for each in added))
                self.writer.prepare(stored, rows)

    def commit(self, scores: str, outcome: Outcome, keeping: Keeping, phases: Phases) -> None:
        rows = outcome.tally.flagged if keeping.keep == "flagged" else outcome.tally.rows
        with phases("table", f"Writing {rows:,} rows to {self.writer.shown}"):
            self.write(scores, rows)

    def write(self, scores: str, rows: int) -> None:
        """`scores` is a folder of `rows` rows."""
        with self._explaining():
            found, schema = self.writer.measure(scores)
            if found != rows:  # Another run that published first may be clearing this run's files away.
                raise FileNotFoundError(f"only {found:,} of its {rows:,} rows are left in the work folder")
            if not self.writer.exists():
                self.writer.create(schema)
            stored = self._own_table()
            assert stored is not None
            self.writer.replace_run(scores, stored, self.run_id)

    def _own_table(self) -> StoredTable | None:
        if not self.writer.exists():
            return None
        stored, shown = self.writer.stored(), self.writer.shown
        run_id = field_named(stored.schema, RUN_ID)
        if run_id is None or not isinstance(run_id.dataType, StringType):
            raise InputError(
                f"{shown} has no text column {RUN_ID}, so sdcor did not make it. Name a new table."
            )
        if stored.properties.get(MARK) != "true" and not self._is_from_before_the_mark(stored):
            raise InputError(
                f"sdcor did not make the table {shown}, so it replaces no row there. Name a new table, "
                f"or hand this one over by setting its property {MARK} to true."
            )
        return stored

    def _is_from_before_the_mark(self, stored: StoredTable) -> bool:
        """Release 0.2.0 set no property. It made an empty table of our columns, partitioned by the run."""
        for added in from_arrow_schema(self.names.schema({}, None)):
            found = field_named(stored.schema, added.name)
            if found is None or found.dataType != added.dataType:
                return False
        return stored.partition_keys == [RUN_ID] and not self.writer.was_made_with_rows(stored)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # deltalake has no base class for its errors.
            raise InputError(f"Cannot write to the table {self.writer.shown}: {root_cause(error)}.") from None


def default_run_id(spark: SparkSession, table: Opened, where: str | None, output: str) -> str:
    """The same for the same command and data: a retry doubles no row, and a new load replaces none."""
    files = table.files()
    data = row_checksum(table.table.frame) if files is None else sorted(each[:3] for each in files)
    return hashed(repr((table.facts["input"], where, storage_for(spark, output).qualify(output), data)))


def writer_for(spark: SparkSession, table: str, apart_from: Sequence[str]) -> Writer:
    is_path = "/" in table or ":" in table
    return _by_path(spark, table, apart_from) if is_path else _by_name(spark, table)


def _by_name(spark: SparkSession, name: str) -> Writer:
    parts = name_parts(name)
    if not parts:
        raise InputError(f"{name!r} is not a table's name. For a Delta folder, write ./{name}.")
    is_built_in, database = catalog_of(spark, name) == BUILT_IN_CATALOG, parts[:-1]
    if is_built_in and forgets_tables(spark):
        raise InputError(
            f"This Spark has no metastore, so the table {name} would be gone when the command ends. "
            f"Set up a catalog, or give a Delta folder's path, such as ./{name}."
        )
    # Other catalogs may make a database as they need it.
    if is_built_in and database and not is_database(spark, database):
        raise InputError(f"There is no database {'.'.join(database)} for the table {name}. Create it first.")
    return CatalogWriter(spark, name, None, name)


def _by_path(spark: SparkSession, path: str, apart_from: Sequence[str]) -> Writer:
    refuse_overlap(spark, path, apart_from, ("table", "input or output"))
    storage = storage_for(spark, path)
    folder = storage.qualify(path)
    is_file = storage.exists(folder) and not storage.is_dir(folder)
    names = [] if is_file else storage.list(folder)
    if is_file or (names and "_delta_log" not in names):
        raise InputError(f"{path} is not a Delta table. Give --to-table a new folder, or a table's name.")
    try:
        with suppress(AnalysisException), needing_connector(spark, "delta", path):
            spark.read.format("delta").load(folder).schema  # noqa: B018
    except MissingConnector as missing:
        if not find_spec("deltalake"):
            raise
        try:
            StoreAccess(spark).settings_for(folder)
        except NeedsSpark as reason:
            raise InputError(f"{reason} {missing}") from None
        return LibraryWriter(spark, path, folder)
    return CatalogWriter(spark, path, folder, quoted("delta", folder))
