"""Spark SQL that finds a finding's rows in a table named `scores`. Names and values stay text in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from sdcor_spark.columns.schema import path_of
from sdcor_spark.columns.sql_text import literal, quoted
from sdcor_spark.columns.values import is_text, texts
from sdcor_spark.table.scoring.breaches import BREACH_KINDS
from sdcor_spark.table.scoring.scorer import OutputColumns


@dataclass(frozen=True)
class Queries:
    names: OutputColumns
    schema: pa.Schema  # the table's, with its structs opened
    has_reasons: bool
    has_breaches: bool

    def of_cause(self, kind: str, column: str) -> str:
        """The rows that `causes_of` counts under it."""
        reasons, condition = quoted(self.names.reasons_col), f"r.kind = {literal(kind)}"
        if kind not in BREACH_KINDS and self.has_breaches:
            breaches = ", ".join(map(literal, BREACH_KINDS))
            reasons = f"slice(filter({reasons}, r -> r.kind NOT IN ({breaches})), 1, 1)"
        elif kind not in BREACH_KINDS:
            reasons = f"slice({reasons}, 1, 1)"
        return _where(f"exists({reasons},\n  r -> {condition} AND r.column = {literal(column)})")

    def of_unexplained(self) -> str:
        flagged, reasons = quoted(self.names.prediction_col), quoted(self.names.reasons_col)
        return _where(f"{flagged} AND get({reasons}, 0) IS NULL" if self.has_reasons else flagged)

    def of_unscored(self) -> str:
        return _where(f"{quoted(self.names.score_col)} IS NULL")

    def of_cluster(self, cluster: int) -> str:
        clusters, flagged = quoted(self.names.cluster_col), quoted(self.names.prediction_col)
        return _where(f"{clusters} = {cluster} AND NOT {flagged}")

    def of_values(self, column: str, values: pa.Array) -> str:
        field, spelt = self._column(column), list(map(literal, sorted(texts(values).to_pylist())))
        if is_text(values.type):
            return _where(f"{field} IN ({', '.join(spelt)})")
        # Beside a float, Spark would read the text as a double. Beside other types it reads it as they are.
        if pa.types.is_floating(values.type):
            spelt = [f"{'float' if values.type == pa.float32() else 'double'}({each})" for each in spelt]
        return _where(" OR ".join(f"{field} = {each}" for each in spelt))

    def of_copies(self, columns: Sequence[str]) -> str:
        """Every row but the first of those that are alike."""
        compared = ", ".join(self._comparable(columns))
        copy = f"row_number() OVER (\n  PARTITION BY {compared}\n  ORDER BY {quoted(self.names.score_col)})"
        return f"SELECT * FROM (SELECT *, {copy} AS sdcor_copy FROM scores)\nWHERE sdcor_copy > 1"

    def row_hash(self, columns: Sequence[str]) -> str:
        """An expression that is the same for the rows that `of_copies` takes to be alike."""
        # Spark's hash passes over a null, so it would not see in which column one is.
        parts = (f"{each}, {each} IS NULL" for each in self._comparable(columns))
        return f"xxhash64({', '.join(parts)})"

    def _comparable(self, columns: Sequence[str]) -> list[str]:
        """Spark cannot compare maps, so nested columns are compared as JSON."""
        return [
            f"to_json(struct({self._column(name)}))"
            if self.schema.field(name).type.num_fields
            else self._column(name)
            for name in columns
        ]

    def _column(self, name: str) -> str:
        return quoted(*path_of(self.schema.field(name)))


def _where(condition: str) -> str:
    return f"SELECT * FROM scores\nWHERE {condition}"
