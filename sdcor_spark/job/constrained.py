"""The job's input together with what its owner knows of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pyspark.sql import SparkSession

from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.job.options import Keywords, Labelling, Reading
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.phases import Phases
from sdcor_spark.spark.table import SparkTable


@contextmanager
def opened_with_constraints(
    spark: SparkSession, source: InputSource, given: Keywords, phases: Phases
) -> Iterator[tuple[Opened, Constraints]]:
    """A table that is referred to is an input too: no output may replace it, and it must not change."""
    with opened(spark, source, given[Reading], given[Labelling].label, phases) as table:
        constraints = Constraints.of(given[Constraining], table.table)
        if given[Constraining].fail_on_breach and not constraints.members:
            raise InputError("--fail-on-breach has nothing to judge. Give a --key, a --rule or --references.")

        def require_unchanged() -> None:
            table.require_unchanged()
            constraints.require_unchanged()

        versions = {"reference_versions": constraints.versions} if constraints.referenced else {}
        with_references = replace(
            table,
            locations=(*table.locations, *constraints.locations),
            facts=table.facts | versions,
            require_unchanged=require_unchanged,
        )
        with constraints.explaining():
            yield with_references, constraints


def marked_for_scoring(table: Opened, constraints: Constraints, phases: Phases) -> tuple[Opened, SparkTable]:
    """The input with the reader that will score it among its facts, and the table to score."""
    if not constraints.members:
        return table, table.table
    with phases("constraints", "Checking the key, the rules and the references"):
        marked = constraints.marked_table()
    if type(marked) is not type(table.table):
        why = "So many rows breach a constraint that Spark's reader scores them."
        table = replace(table, facts=table.facts | {"reader": "spark", "reader_reason": why})
    return table, marked
