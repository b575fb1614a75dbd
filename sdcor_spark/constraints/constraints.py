"""All of a job's constraints, for the rows that it reads: a whole table, or one period of it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.constraints.constraint import Constraint
from sdcor_spark.constraints.direct import marked_directly
from sdcor_spark.constraints.key import UniqueKey
from sdcor_spark.constraints.marking import with_breaches
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.constraints.reference import Reference
from sdcor_spark.constraints.rule import Rule
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import Input, read_input
from sdcor_spark.redact import redact
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.names import column
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.scoring.breaches import Breach
from sdcor_spark.table.scoring.ignoring import Ignored


@dataclass(frozen=True)
class Constraints:
    table: SparkTable
    members: Sequence[Constraint] = ()  # without those that are ignored
    ignored: Ignored = field(default_factory=Ignored)
    referenced: dict[str, Input] = field(default_factory=dict)  # by name, each at one snapshot

    @classmethod
    def of(cls, options: Constraining, table: SparkTable) -> Self:
        """Opens the other tables, and refuses what does not fit, before any row of `table` is read."""
        # The key comes first, while each row is still in the partition that it was read in.
        members: list[Constraint] = [UniqueKey.of(options.key, table)] if options.key else []
        members += [Rule.of(name, condition, table) for name, condition in (options.rules or {}).items()]
        referenced: dict[str, Input] = {}
        for columns, target in (options.references or {}).items():
            name = target.rpartition(":")[0]
            if name not in referenced:
                try:
                    referenced[name] = read_input(table.frame.sparkSession, name)
                except InputError as error:
                    raise InputError(f"The table that {columns} refers to cannot be used. {error}") from None
            members.append(Reference.of(columns, target, table, referenced[name].frame))
        ids = [each.breach.id for each in members]
        for doubled in {each for each in ids if ids.count(each) > 1}:
            raise InputError(f"Two references have the id {doubled}. Give a column one reference.")
        ignored = Ignored.of(options.ignore or (), table.schema, [each.breach for each in members])
        return cls(table, [each for each in members if each.breach.id not in ignored], ignored, referenced)

    @property
    def breaches(self) -> tuple[Breach, ...]:
        """In the order in which the column BREACHES numbers them."""
        return tuple(each.breach for each in self.members)

    @property
    def locations(self) -> list[str]:
        """Of the other tables, which an output must keep clear of."""
        return [place for other in self.referenced.values() for place in other.locations]

    @property
    def versions(self) -> dict[str, int | None]:
        return {redact(name): other.version for name, other in self.referenced.items()}

    def marked_table(self) -> SparkTable:
        """The table to score. It has the further column BREACHES, if there is any constraint."""
        if not self.members:
            return self.table
        direct = marked_directly(self.table, self.members) if isinstance(self.table, DirectTable) else None
        return direct or FrameTable(self._marked_rows())

    def failing_rows(self, ids_col: str = "breaches") -> DataFrame:
        """With no model: the rows that breach anything, with a column of the ids of what they breach."""
        if not self.members:
            return self.table.frame.limit(0).withColumn(ids_col, F.array().cast("array<string>"))
        ids = F.array(*(F.lit(each.id) for each in self.breaches))
        failing = self._marked_rows().where(F.col(BREACHES).isNotNull())
        return failing.withColumn(ids_col, F.transform(BREACHES, lambda number: ids[number])).drop(BREACHES)

    def count(self) -> dict[str, int]:
        """With no model: how many rows breach each constraint, by its finding's id."""
        with self.explaining():
            ids = self.failing_rows("\0ids").select(F.explode("\0ids").alias("id"))
            found = {row["id"]: row["count"] for row in ids.groupBy("id").count().collect()}
        self.require_unchanged()
        return {each.id: found.get(each.id, 0) for each in self.breaches}

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Around the work: names a rule that fails on some value, or another table that changed under it."""
        with ExitStack() as guards:
            for other in self.referenced.values():
                guards.enter_context(other.guard.explaining())
            try:
                yield
            except SPARK_ERRORS:
                self._blame_a_rule()
                raise

    def require_unchanged(self) -> None:
        """Call it after the last pass. Loose files have no snapshot, and must not have changed."""
        for other in self.referenced.values():
            other.guard.require_unchanged()

    def _marked_rows(self) -> DataFrame:
        return with_breaches(self.table.frame, dict(enumerate(self.members)))

    def _blame_a_rule(self) -> None:
        for rule in (each for each in self.members if isinstance(each, Rule)):
            rows = self.table.frame.select(*map(column, rule.columns))
            error = _failure_of(rule.marked(rows, BREACHES))
            if error and not _failure_of(rows):
                raise InputError(
                    f"The rule {rule.breach.subject} cannot be worked out for some row: {root_cause(error)}."
                ) from None


def _failure_of(rows: DataFrame) -> Exception | None:
    try:
        rows.write.format("noop").mode("overwrite").save()
    except SPARK_ERRORS as error:
        return error
    return None
