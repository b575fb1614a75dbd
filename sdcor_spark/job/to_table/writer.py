"""What `--to-table` needs of a way to write a table."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child

RUN_ID = "run_id"
# The property, set to "true", of a table in which sdcor may replace rows.
MARK = "sdcor.results"


@dataclass(frozen=True)
class StoredTable:
    format: str
    schema: StructType
    partition_keys: list[str]
    properties: Mapping[str, str]
    location: str


@dataclass(frozen=True)
class Writer(ABC):
    spark: SparkSession
    shown: str
    folder: str | None  # That of a Delta table which is named by its path.

    def exists(self) -> bool:
        assert self.folder is not None
        log = storage_for(self.spark, self.folder).list(child(self.folder, "_delta_log"))
        return any(name.endswith(".json") and name[0].isdigit() for name in log)

    @abstractmethod
    def stored(self) -> StoredTable: ...

    @abstractmethod
    def was_made_with_rows(self, stored: StoredTable) -> bool:
        """False if its history no longer tells."""

    @abstractmethod
    def prepare(self, stored: StoredTable, rows: DataFrame) -> None:
        """Before any work, refuses an input that the table could not hold as it is."""

    @abstractmethod
    def measure(self, scores: str) -> tuple[int, StructType]:
        """The number of rows in a folder of scores, and their columns as the table names them."""

    @abstractmethod
    def create(self, given: StructType) -> None:
        """With no rows, so that a killed run leaves a table and not a folder of stray files."""

    @abstractmethod
    def replace_run(self, scores: str, stored: StoredTable, run_id: str) -> None:
        """The table gains the columns and fields that it lacks. Those that the rows lack are null."""


def names_in_table(columns: Sequence[str]) -> list[str]:
    """An input's own `run_id` makes room for ours."""
    taken = {name.lower() for name in columns}
    prefix = "input_"
    while prefix + RUN_ID in taken:
        prefix += "input_"
    return [prefix + name if name.lower() == RUN_ID else name for name in columns]


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
