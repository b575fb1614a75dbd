"""The interface of a constraint, and the way from a column's name to its values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.columns.schema import Path, path_of, resolved
from sdcor_spark.spark.names import column
from sdcor_spark.table.scoring.breaches import Breach


@dataclass(frozen=True)
class Constraint(ABC):
    breach: Breach
    paths: tuple[Path, ...]  # to the columns and fields that it reads

    @property
    def columns(self) -> list[str]:
        """The top-level columns that it reads."""
        return list(dict.fromkeys(path[0] for path in self.paths))

    @abstractmethod
    def marked(self, rows: DataFrame, name: str) -> DataFrame:
        """The same rows with the further column `name`, which is true in those that breach it."""

    def failing(self, rows: DataFrame) -> DataFrame:
        """Only the rows that breach it."""
        name = "\0failing"
        return self.marked(rows, name).where(column(name)).drop(name)


def paths_of(names: Sequence[str], schema: pa.Schema, role: str) -> tuple[Path, ...]:
    return tuple(path_of(schema.field(name)) for name in resolved(names, schema, role))


def names_of(paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(".".join(path) for path in paths)


def values_at(path: Path) -> Column:
    return reduce(lambda outer, step: outer.getField(step), path[1:], column(path[0]))


def no_rows(spark: SparkSession, schema: StructType) -> DataFrame:
    """To try an expression on. It has these columns alone: no table's name, and no hidden `_metadata`."""
    return spark.createDataFrame([], schema)
