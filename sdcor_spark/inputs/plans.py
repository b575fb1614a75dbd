"""What Spark's plan of a DataFrame says of the rows and files below it.

A row filter or a column mask is a rule that adds a step to the plan. Spark Connect shows a plan only as
text, so the steps are read from the text on classic Spark too.
"""

import re
from typing import Any

from pyspark.sql import DataFrame

from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.shipping import is_connect

NOT_BARE = "Spark's plan is more than a scan of the files, as under a row filter, a mask or a cache."
_EXPLAINED = re.compile(
    r"^== Analyzed Logical Plan ==\n[^\n]*\n(.*)"
    r"^== Optimized Logical Plan ==\n(.*)"
    r"^== Physical Plan ==\n(.*)",
    re.DOTALL | re.MULTILINE,
)
# Iceberg takes a condition on its partitions into the scan, where it leaves no step.
_NO_FILTERS = re.compile(r"\bfilters=[,\]]")
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_LISTED_FILES = "org.apache.spark.sql.execution.datasources.InMemoryFileIndex"
# These choose files or columns, or concern writing, and change no value.
HARMLESS_OPTIONS = {
    *("path", "paths", "basepath", "mergeschema", "pathglobfilter", "recursivefilelookup"),
    *("compression", "parquet.compression", "serialization.format"),
}


class Plan:
    """The steps of the analysed plan and then of the optimised one, since a rule may change either."""

    def __init__(self, df: DataFrame) -> None:
        analysed, optimised, self._scan = _explained(df)
        lines = (line.lstrip(" :+-") for line in f"{analysed}\n{optimised}".splitlines())
        self._lines = [line for line in lines if line and not line.startswith("SubqueryAlias ")]
        self.steps = [re.split(r"\W", line, maxsplit=1)[0] for line in self._lines]

    @property
    def is_bare_scan(self) -> bool:
        if self.steps == ["RelationV2", "RelationV2"]:
            return bool(_NO_FILTERS.search(self._scan))
        return self.steps == ["Relation", "Relation"]

    @property
    def changes_rows(self) -> bool:
        """Known to. A plan may be neither this nor a bare scan."""
        steps = zip(self.steps, self._lines, strict=True)
        return any(
            step in ("Filter", "Join") or (step == "Project" and " AS " in line) for step, line in steps
        )


def _explained(df: DataFrame) -> tuple[str, str, str]:
    if is_connect(df.sparkSession):
        parts = _EXPLAINED.search(df._explain_string(extended=True))  # type: ignore[operator]
        return (parts[1], parts[2], parts[3]) if parts else ("", "", "")
    query = df._jdf.queryExecution()
    optimised = query.optimizedPlan()
    # The physical plan would tell the same, after listing every file.
    scan = optimised.scan().description() if optimised.nodeName() == "DataSourceV2ScanRelation" else ""
    return query.analyzed().treeString(), optimised.treeString(), scan


def require_bare_scan(df: DataFrame) -> None:
    if not Plan(df).is_bare_scan:
        raise NeedsSpark(NOT_BARE)


def scan_node(df: DataFrame) -> Any:
    """The Java object of the one table that `df` reads. Spark Connect has none."""
    leaves = _leaves(df)
    return leaves[0] if len(leaves) == 1 else None


def access_of_scan(df: DataFrame) -> StoreAccess:
    """A table may bring settings of its own, such as the keys that its catalog hands out."""
    spark, node = df.sparkSession, scan_node(df)
    if node is None:
        return StoreAccess(spark)
    if (relation := _file_relation(node)) is None:
        raise NeedsSpark("Spark does not show how it reaches the table's files.")
    state = relation.sparkSession().sessionState()
    return StoreAccess(spark, state.newHadoopConfWithOptions(relation.options()))


def reads_plain_parquet(df: DataFrame) -> bool:
    """Not a format built on it, such as Delta's. Only the catalog can tell on Spark Connect."""
    return all(files.fileFormat().getClass().getName() == _PARQUET for files in _file_relations(df))


def filters_whole_partitions(df: DataFrame) -> bool:
    """Raises NeedsSpark unless `df` is nothing but columns of loose Parquet files, perhaps so filtered."""
    unknown = NeedsSpark("The DataFrame is not known to be a plain read of Parquet files.")
    if is_connect(df.sparkSession) or df.isStreaming:
        raise unknown
    query = df._jdf.queryExecution()
    plan = _below_choice_of_columns(query.optimizedPlan())
    # A filter on partition columns alone becomes a choice of files, and leaves no physical step of its own.
    filtered = (
        plan.nodeName() == "Filter" and _below_choice_of_columns(query.sparkPlan()).children().isEmpty()
    )
    if not _is_plain_scan(df, plan.child() if filtered else plan):
        raise unknown
    return filtered


def partition_keys_of(df: DataFrame) -> list[str]:
    names = {name for files in _file_relations(df) for name in files.partitionSchema().fieldNames()}
    return [name for name in df.columns if name in names]


def root_paths(df: DataFrame) -> list[str]:
    """The files and folders that were named to make `df`."""
    listed = (files.location().rootPaths().mkString("\0") for files in _file_relations(df))
    return [path for paths in listed for path in paths.split("\0") if path]


def input_files(df: DataFrame) -> list[str]:
    """Sorted, and percent-encoded."""
    if is_connect(df.sparkSession):
        # For the frame itself, the server would repeat an earlier answer.
        return sorted(df.select("*").inputFiles())
    # PySpark would make a call to Java for each name.
    strings = df.sparkSession._jvm.org.apache.hadoop.util.StringUtils  # type: ignore[union-attr]
    return sorted(strings.join("\n", df._jdf.inputFiles()).splitlines())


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
    chooses = plan.nodeName() == "Project" and plan.projectList().equals(plan.output())
    return plan.child() if chooses else plan


def _is_plain_scan(df: DataFrame, plan: Any) -> bool:
    return (
        # A cached table is another node.
        (relation := _file_relation(plan)) is not None
        # A catalog's table may keep a partition in a folder of any name.
        and not plan.catalogTable().isDefined()
        and relation.fileFormat().getClass().getName() == _PARQUET
        and relation.location().getClass().getName() == _LISTED_FILES
        and set(relation.options().keys().mkString(" ").lower().split()) <= HARMLESS_OPTIONS
        # Spark reads a file twice if it was named twice.
        and len(relation.inputFiles()) == len(df._jdf.inputFiles())
        # Each column is one of the table's own, once, and spelled as it is there.
        and len(set(df.columns) & set(relation.schema().fieldNames())) == len(df.columns)
    )
