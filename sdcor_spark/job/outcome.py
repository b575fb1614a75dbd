"""Score a table into a folder, and gather what the summary and the report say of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Protocol

import pyarrow as pa

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.labels import labels_of
from sdcor_spark.columns.row_names import is_secret
from sdcor_spark.columns.schema import Kind, kind_of, path_of
from sdcor_spark.columns.values import whole
from sdcor_spark.job.examples import Examples
from sdcor_spark.job.expected import Expected
from sdcor_spark.job.row_keys import RowKeys
from sdcor_spark.phases import Phases
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.drift import drift
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring import findings
from sdcor_spark.table.scoring.breaches import DUPLICATE, Breach, BreachScorer
from sdcor_spark.table.scoring.common_faults import CommonFault, common_faults
from sdcor_spark.table.scoring.copies import Copies
from sdcor_spark.table.scoring.ignoring import Ignored
from sdcor_spark.table.scoring.queries import Queries
from sdcor_spark.table.scoring.scorer import BatchScorer
from sdcor_spark.table.scoring.tally import Tallier, Tally


@dataclass(frozen=True)
class Outcome:
    """All of it is bounded, whatever the table's size."""

    model: SavedModel
    scorer: BatchScorer
    sample: Sample  # of the scored table: the model's columns and the label
    label: str | None
    keys: list[str]  # columns that tell a reader which row is which
    tally: Tally  # its top rows hold the keys, the label, the model's columns and the added ones
    breaches: tuple[Breach, ...]
    ignored: Ignored
    copies: Copies | None
    queries: Queries
    counted_faults: tuple[CommonFault, ...] | None  # None if the sample came with the pass
    sample_cells: Cells
    copied_rows: int = 0  # that repeat an earlier row, where that is no habit of the table

    @cached_property
    def _examples(self) -> Callable[[pa.Table], Examples]:
        layout = self.scorer.fitted.layout
        are_stated = bool(self.scorer.fitted.keys) or any(each.kind == DUPLICATE for each in self.breaches)
        row_keys, expected = RowKeys(self.keys, are_stated, layout, self.sample), Expected(self.sample_cells)
        return lambda rows: Examples(rows, self.scorer.names, layout, row_keys, expected, self.is_secret)

    @cached_property
    def is_secret(self) -> Callable[[str], bool]:
        """Whether a column's values are masked in the summary and the report."""
        sample, layout = self.sample.rows, self.scorer.fitted.layout
        return cache(
            lambda name: name in sample.column_names and is_secret(name, whole(sample, name), layout)
        )

    def top_rows(self) -> list[dict[str, Any]]:
        """The flagged rows with the highest scores."""
        return [] if self.tally.top is None else self._examples(self.tally.top).flagged()

    def findings(self) -> list[dict[str, Any]]:
        return self._findings

    @cached_property
    def _findings(self) -> list[dict[str, Any]]:
        tally, sample, queries, describe = self.tally, self.sample.rows, self.queries, self._examples
        faults = findings.of_flagged_rows(self.scorer.fitted, tally, queries, describe, self.breaches)
        fitted, cells, common = self.scorer.fitted, self.sample_cells, self.counted_faults
        if common is None:
            common = common_faults(fitted, sample, cells)
        notes = findings.of_normal_rows(fitted, tally, sample, cells, common, queries, describe)
        if self.copies and self.copied_rows:
            notes.insert(
                0, findings.of_copies(self.copies, self.copied_rows, tally, sample, queries, describe)
            )
        return faults + [each for each in notes if each["id"] not in self.ignored]

    def breaching_rows(self) -> dict[str, int]:
        """How many rows breach each constraint, by its finding's id."""
        return {each.id: self.tally.causes[each.kind, each.subject, each.problem] for each in self.breaches}

    def drift(self) -> dict[str, Any]:
        return drift(self.model.fitted, self.sample_cells)


class Stated(Protocol):
    """What scoring needs of a job's constraints."""

    @property
    def breaches(self) -> tuple[Breach, ...]: ...

    @property
    def ignored(self) -> Ignored: ...


@dataclass(frozen=True)
class ScoringPlan:
    """How a pass scores a table's rows and tallies them."""

    model: SavedModel
    learnt: BatchScorer
    label: str | None
    keys: list[str]
    tallier: Tallier
    tallied_columns: list[str]
    breaches: tuple[Breach, ...]
    ignored: Ignored
    queries: Queries
    sample_cells: Cells | None = None  # once a sample has guided it

    @classmethod
    def of(
        cls,
        table: Table,
        model: SavedModel,
        label: str | None,
        top_rows: int,
        constraints: Stated | None = None,
    ) -> "ScoringPlan":
        """With `constraints`, the pass must be over their `marked_table()`."""
        breaches, ignored = (constraints.breaches, constraints.ignored) if constraints else ((), Ignored())
        learnt = model.scorer_for(table)
        fitted, names = ignored.accepted_by(learnt.fitted), learnt.names
        learnt = replace(learnt, fitted=fitted)
        added = _with_breaches(learnt, breaches).schema.names
        names.refuse_clashes(added, [path_of(each)[0] for each in table.schema])

        showable = {each.name.lower(): each.name for each in table.schema if _is_one_value(each.type)}
        spelt = {name.lower(): name for name in table.schema.names}
        stated_key = [name for each in breaches if each.kind == DUPLICATE for name in each.columns]
        row_names = [name for name in stated_key if name.lower() in showable] or fitted.row_names
        named = (spelt[name.lower()] for name in row_names if name.lower() in spelt)
        keys = list(dict.fromkeys([*fitted.group_by, *named]))
        judged = [name for each in breaches for name in each.columns if name.lower() in showable]
        cells = [
            *fitted.layout.needed,
            *(name for name in fitted.layout.texts if name not in fitted.layout.absent),
        ]
        shown = list(dict.fromkeys([*added, *filter(None, [label]), *keys, *judged, *cells]))
        has_reasons = names.reasons_col in added
        tallier = Tallier(
            names, label, top_rows, has_reasons, fitted.group_by, frozenset(fitted.known_groups)
        )
        queries = Queries(names, table.schema, has_reasons, bool(breaches))
        return cls(model, learnt, label, keys, tallier, shown, breaches, ignored, queries)

    @property
    def scorer(self) -> BatchScorer | BreachScorer:
        return _with_breaches(self.learnt, self.breaches)

    def outcome(self, sample: Sample, tally: Tally) -> Outcome:
        return Outcome(
            self.model,
            self.learnt,
            sample,
            self.label,
            self.keys,
            tally,
            self.breaches,
            self.ignored,
            self.tallier.copies,
            self.queries,
            self.tallier.common,
            self.sample_cells or Cells.of(self.learnt.fitted.layout, sample.rows),
        )

    def guided_by(self, sample: Sample) -> "ScoringPlan":
        """The pass then also counts the faults that flag no row."""
        fitted = self.learnt.fitted
        cells = Cells.of(fitted.layout, sample.rows)
        tallier = replace(self.tallier, common=common_faults(fitted, sample.rows, cells))
        return replace(self, tallier=tallier, sample_cells=cells)._seeking_copies(sample)

    def _seeking_copies(self, sample: Sample) -> "ScoringPlan":
        """A key says better which rows came twice."""
        fitted = self.learnt.fitted
        has_key = any(each.kind == DUPLICATE for each in self.breaches)
        if has_key or findings.COPIES in self.ignored or not fitted.model.checks:
            return self
        copies = Copies.of(sample.rows, fitted.columns, sample.table_rows)
        columns = (
            list(dict.fromkeys([*self.tallied_columns, *fitted.columns])) if copies else self.tallied_columns
        )
        return replace(self, tallier=replace(self.tallier, copies=copies), tallied_columns=columns)

    def score_into(
        self, folder: str, table: SparkTable, sample: Sample, keep: str, phases: Phases
    ) -> Outcome:
        if self.label:  # so that a wrong label is refused before the long pass
            labels_of(whole(sample.rows, self.label), self.label)
        tallier = self.tallier
        only_where = tallier.names.prediction_col if keep == "flagged" else None
        with phases("score", f"Scoring and writing {sample.table_rows:,} rows"):
            tally = table.write_scored(
                self.scorer, folder, tallier, tallier.combine, self.tallied_columns, only_where
            )
        return replace(self.outcome(sample, tally), copied_rows=self._copied_rows(table, tally, phases))

    def _copied_rows(self, table: SparkTable, tally: Tally, phases: Phases) -> int:
        """The pass compares only a share of a large table. Where that shows copies, Spark counts them all."""
        copies, seen = self.tallier.copies, tally.hashes
        if not (copies and copies.are_among(seen, tally.rows)):
            return 0
        if seen.counts.sum() == tally.rows:
            return tally.rows - len(seen.hashes)
        with phases("copies", "Counting the rows that were loaded twice"):
            hashes = table.frame.selectExpr(self.queries.row_hash(copies.columns))
            return tally.rows - hashes.distinct().count()


def _with_breaches(learnt: BatchScorer, breaches: tuple[Breach, ...]) -> BatchScorer | BreachScorer:
    return BreachScorer(learnt, breaches) if breaches else learnt


def _is_one_value(kind: pa.DataType) -> bool:
    return kind_of(kind) in (Kind.NUMBER, Kind.TEXT) or is_time(kind)
