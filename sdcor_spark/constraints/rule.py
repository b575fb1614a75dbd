"""Each row meets a SQL condition. As in a CHECK constraint, a condition that is null is met."""

from dataclasses import dataclass
from typing import Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from sdcor_spark.constraints.constraint import Constraint, names_of, no_rows
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause, sql_errors_unlogged
from sdcor_spark.spark.names import column
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.scoring.breaches import RULE, Breach


@dataclass(frozen=True)
class Rule(Constraint):
    condition: str

    @classmethod
    @sql_errors_unlogged()
    def of(cls, name: str, condition: str, table: SparkTable) -> Self:
        """It reads no row, and refuses what could not judge each row by its own values."""
        blank = no_rows(table.frame.sparkSession, table.frame.schema)
        objection = _objection(blank, condition)
        paths = () if objection else tuple((each,) for each in _columns_read(blank, condition))
        if not paths:
            raise InputError(f"The rule {name} ({condition}) {objection or 'names no column of the table'}.")
        problem = f"The rule {name} is broken ({' '.join(condition.split())})"
        return cls(Breach(RULE, name, names_of(paths), problem), paths, condition)

    def marked(self, rows: DataFrame, name: str) -> DataFrame:
        return rows.withColumn(name, ~_expression(self.condition))


def _expression(condition: str) -> Column:
    # Without brackets, Spark would take a stray last word for an alias. The line break ends a comment.
    return F.expr(f"({condition}\n)")


def _objection(blank: DataFrame, condition: str) -> str | None:
    try:
        resolved(blank.select(F.expr(condition)))
        kinds = [field.dataType for field in blank.select(_expression(condition)).schema]
    except SPARK_ERRORS as error:
        return f"does not fit this input: {root_cause(error)}"
    if kinds != [BooleanType()]:
        return f"is not a condition: it gives {', '.join(kind.simpleString() for kind in kinds)}"
    wider = blank.withColumn("\0further", column(blank.columns[0]))
    if _meaning(wider, condition) != _meaning(blank, condition):
        return "must name its columns in place of *"
    try:
        resolved(blank.where(_expression(condition)))
    except SPARK_ERRORS:
        return "must judge one row at a time, with no aggregate, window or explode"
    try:
        # An aggregate takes only what is deterministic.
        resolved(blank.agg(F.bool_and(_expression(condition))))
    except SPARK_ERRORS:
        return "is not deterministic, so a row could meet it in one run and break it in the next"
    return None


def _columns_read(blank: DataFrame, condition: str) -> list[str]:
    """Those without which it means something else. Spark Connect shows no plan to look them up in."""
    meaning, text = _meaning(blank, condition), condition.lower().replace("``", "`")
    mentioned = [name for name in blank.columns if name.lower() in text]
    return [name for name in mentioned if _meaning(blank.drop(name), condition) != meaning]


def _meaning(blank: DataFrame, condition: str) -> str | None:
    """Spark names a column by its expression as it has resolved it."""
    try:
        return blank.select(_expression(condition)).columns[0]
    except SPARK_ERRORS:
        return None
