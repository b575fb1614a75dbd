"""No two of the rows read have the same key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Self

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sdcor_spark.constraints.constraint import Constraint, names_of, paths_of, values_at
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.scoring.breaches import DUPLICATE, Breach


@dataclass(frozen=True)
class UniqueKey(Constraint):
    """A key that is null in every part is missing, and no duplicate. Otherwise a null equals a null."""

    @classmethod
    def named(cls, names: Sequence[str], schema: pa.Schema) -> Self:
        paths = paths_of(names, schema, "to use as a key")
        spelt = names_of(paths)
        problem = f"Another row has the same {' and '.join(spelt)}"
        return cls(Breach(DUPLICATE, "+".join(spelt), spelt, problem), paths)

    @classmethod
    def of(cls, names: Sequence[str], table: SparkTable) -> Self:
        key = cls.named(names, table.schema)
        try:
            resolved(table.frame.orderBy(*map(values_at, key.paths)))
        except SPARK_ERRORS as error:
            raise InputError(
                f"Spark cannot compare the key {', '.join(key.breach.columns)}: {root_cause(error)}."
            ) from None
        return key

    def marked(self, rows: DataFrame, name: str) -> DataFrame:
        parts = [values_at(path) for path in self.paths]
        is_missing = reduce(and_, (part.isNull() for part in parts))
        # Rows with no key may be most of a table, and must not all go to one task.
        spread = rows.withColumn(name, F.when(is_missing, F.spark_partition_id()))
        copies = F.count("*").over(Window.partitionBy(*parts, name))
        return spread.withColumn(name, (copies > 1) & ~is_missing)
