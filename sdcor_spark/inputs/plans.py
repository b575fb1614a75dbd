"""What Spark's plan of a DataFrame says of the files below it. Spark Connect shows no plans."""

from typing import Any

from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.parquet.row_groups import RowGroups, parquet_pieces
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.shipping import is_connect

_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_LISTED_FILES = "org.apache.spark.sql.execution.datasources.InMemoryFileIndex"
# These choose files or columns, and change no value.
_HARMLESS_OPTIONS = {"path", "paths", "basepath", "mergeschema", "pathglobfilter", "recursivefilelookup"}


def pieces_of_plan(df: DataFrame) -> RowGroups:
    """For a DataFrame that is nothing but columns of Parquet files, or of some of their partitions."""
    doubt = NeedsSpark("The DataFrame is not known to be a plain read of Parquet files.")
    if is_connect(df.sparkSession) or df.isStreaming:
        raise doubt
    query = df._jdf.queryExecution()
    plan = _below_choice_of_columns(query.optimizedPlan())
    # A filter on partition columns alone becomes a choice of files, and leaves no step of its own.
    filtered = (
        plan.nodeName() == "Filter" and _below_choice_of_columns(query.sparkPlan()).children().isEmpty()
    )
    if not _is_plain_scan(df, plan.child() if filtered else plan):
        raise doubt
    try:
        return parquet_pieces(df, partition_keys_of(df), None if filtered else df.inputFiles())
    except InputError as error:
        # The session's settings decide what becomes of a damaged file, so that is left to Spark too.
        raise NeedsSpark(str(error)) from None


def partition_keys_of(df: DataFrame) -> list[str]:
    names = {name for files in _file_relations(df) for name in files.partitionSchema().fieldNames()}
    return [name for name in df.columns if name in names]


def root_paths(df: DataFrame) -> list[str]:
    """The files and folders that were named to make `df`."""
    listed = (files.location().rootPaths().mkString("\0") for files in _file_relations(df))
    return [path for paths in listed for path in paths.split("\0") if path]


def at_one_snapshot(df: DataFrame) -> DataFrame:
    """A table with a log shows each query its latest commit. One physical plan keeps its files."""

    def has_log(plan: Any) -> bool:
        if plan.nodeName() == "LogicalRelation":
            return not plan.relation().getClass().getName().startswith("org.apache.spark.sql.execution.")
        return plan.nodeName() == "DataSourceV2Relation"

    if not any(map(has_log, _leaves(df))):
        return df
    spark, rows = df.sparkSession, df._jdf.queryExecution().toRdd()
    return DataFrame(spark._jsparkSession.internalCreateDataFrame(rows, df._jdf.schema(), False), spark)


def _file_relations(df: DataFrame) -> list[Any]:
    return [relation for plan in _leaves(df) if (relation := _file_relation(plan))]


def _leaves(df: DataFrame) -> list[Any]:
    if is_connect(df.sparkSession):
        return []
    leaves = df._jdf.queryExecution().analyzed().collectLeaves()
    return [leaves.apply(number) for number in range(leaves.size())]


def _file_relation(plan: Any) -> Any:
    if plan.nodeName() != "LogicalRelation":
        return None
    kind = plan.relation().getClass()
    # Delta's is a subclass.
    is_files = "HadoopFsRelation" in (kind.getSimpleName(), kind.getSuperclass().getSimpleName())
    return plan.relation() if is_files else None


def _below_choice_of_columns(plan: Any) -> Any:
    chooses = plan.nodeName() == "Project" and plan.outputSet().subsetOf(plan.child().outputSet())
    return plan.child() if chooses else plan


def _is_plain_scan(df: DataFrame, plan: Any) -> bool:
    return (
        # A cached table is another node.
        (relation := _file_relation(plan)) is not None
        # A catalog's table may keep a partition in a folder of any name.
        and not plan.catalogTable().isDefined()
        and relation.fileFormat().getClass().getName() == _PARQUET
        and relation.location().getClass().getName() == _LISTED_FILES
        and set(relation.options().keys().mkString(" ").lower().split()) <= _HARMLESS_OPTIONS
        # Spark reads a file twice if it was named twice.
        and len(relation.inputFiles()) == len(df._jdf.inputFiles())
        # Each column is one of the table's own, once, and spelled as it is there.
        and len(set(df.columns) & set(relation.schema().fieldNames())) == len(df.columns)
    )
