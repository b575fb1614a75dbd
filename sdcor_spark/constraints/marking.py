"""One DataFrame with the verdicts of several constraints."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.constraints.constraint import Constraint
from sdcor_spark.table.protocol import BREACHES


def with_breaches(rows: DataFrame, constraints: Mapping[int, Constraint]) -> DataFrame:
    """With the further column BREACHES: the numbers of the constraints that a row breaches, or null."""
    names = {number: f"\0breach {number}" for number in constraints}
    for number, constraint in constraints.items():
        rows = constraint.marked(rows, names[number])
    numbers = F.array_compact(F.array(*(F.when(F.col(name), number) for number, name in names.items())))
    breaches_any = reduce(or_, map(F.col, names.values()))
    return rows.withColumn(BREACHES, F.when(breaches_any, numbers)).drop(*names.values())
