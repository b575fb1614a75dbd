"""Recognise a DataFrame that is nothing but columns of Parquet files, or of some of their partitions."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.parquet.opening import open_parquet
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.table.protocol import Table

_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_LISTED_FILES = "org.apache.spark.sql.execution.datasources.InMemoryFileIndex"
# These choose files or columns, and change no value.
_HARMLESS_OPTIONS = {"path", "paths", "basepath", "mergeschema", "pathglobfilter", "recursivefilelookup"}


def table_for(df: DataFrame) -> Table:
    """The direct reader if Spark's own plan shows that it gives the rows of `df`, and otherwise Spark's."""
    if is_connect(df.sparkSession) or df.isStreaming:
        return FrameTable(df)
    query = df._jdf.queryExecution()
    plan = _below_choice_of_columns(query.optimizedPlan())
    # A filter on partition columns alone becomes a choice of files, and leaves no step of its own.
    filtered = (
        plan.nodeName() == "Filter" and _below_choice_of_columns(query.sparkPlan()).children().isEmpty()
    )
    if _is_plain_scan(df, plan.child() if filtered else plan):
        # The session's settings decide what becomes of a damaged file, so that is left to Spark too.
        with suppress(InputError):
            if not isinstance(table := open_parquet(df, filtered=filtered), str):
                return table
    return FrameTable(df)


def _below_choice_of_columns(plan: Any) -> Any:
    chooses = plan.nodeName() == "Project" and plan.outputSet().subsetOf(plan.child().outputSet())
    return plan.child() if chooses else plan


def _is_plain_scan(df: DataFrame, plan: Any) -> bool:
    # A catalog's table may have rules of its own, and a cached one is another node.
    if plan.nodeName() != "LogicalRelation" or plan.catalogTable().isDefined():
        return False
    relation = plan.relation()
    return (
        relation.getClass().getSimpleName() == "HadoopFsRelation"
        and relation.fileFormat().getClass().getName() == _PARQUET
        and relation.location().getClass().getName() == _LISTED_FILES
        and set(relation.options().keys().mkString(" ").lower().split()) <= _HARMLESS_OPTIONS
        # Spark reads a file twice if it was named twice.
        and len(relation.inputFiles()) == len(df._jdf.inputFiles())
        # Each column is one of the table's own, once, and spelled as it is there.
        and len(set(df.columns) & set(relation.schema().fieldNames())) == len(df.columns)
    )
