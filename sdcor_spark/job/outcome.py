"""Score a table into a folder, and gather what the summary and the report say of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.labels import labels_of
from sdcor_spark.columns.values import texts, whole
from sdcor_spark.job.tables import Opened
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.drift import drift
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring import findings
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

    @cached_property
    def sample_cells(self) -> Cells:
        return Cells.of(self.scorer.fitted.layout, self.sample.rows)

    def top_rows(self) -> list[dict[str, Any]]:
        """The flagged rows with the highest scores."""
        return [] if self.tally.top is None else self._flagged(self.tally.top)

    def findings(self) -> list[dict[str, Any]]:
        fitted = self.scorer.fitted
        faults = findings.of_flagged_rows(self.tally, self.scorer.names.reasons_col, self._flagged)
        if not fitted.model.checks:
            return faults
        return faults + findings.of_normal_rows(
            fitted, self.tally, self.sample.rows, self.sample_cells, self._named
        )

    def _flagged(self, rows: pa.Table) -> list[dict[str, Any]]:
        names = self.scorer.names
        rows = rows.filter(rows.column(names.prediction_col))
        reasons: list[Any] = [[]] * len(rows)
        if self.scorer.top_reasons and len(rows):
            reasons = rows.column(names.reasons_col).to_pylist()
        scores, clusters = (rows.column(name).to_pylist() for name in (names.score_col, names.cluster_col))
        return [
            {"score": score, "cluster": cluster, **named, "reasons": why}
            for score, cluster, named, why in zip(scores, clusters, self._named(rows), reasons, strict=True)
        ]

    def _named(self, rows: pa.Table) -> list[dict[str, Any]]:
        present = [name for name in self.keys if name in rows.column_names]
        keys = {name: texts(whole(rows, name)).to_pylist() for name in present}
        return [{"keys": {name: values[row] for name, values in keys.items()}} for row in range(len(rows))]

    def drift(self) -> dict[str, Any]:
        return drift(self.model.fitted, self.sample_cells)


@dataclass(frozen=True)
class ScoringPlan:
    """How a pass scores a table's rows and tallies them."""

    model: SavedModel
    scorer: BatchScorer
    label: str | None
    keys: list[str]
    tallier: Tallier
    tallied_columns: list[str]

    @classmethod
    def of(cls, table: Table, model: SavedModel, label: str | None, top_rows: int) -> "ScoringPlan":
        scorer = model.scorer_for(table)
        fitted = scorer.fitted
        spelt = {name.lower(): name for name in table.schema.names}
        named = (spelt[name.lower()] for name in fitted.row_names if name.lower() in spelt)
        keys = list(dict.fromkeys([*fitted.group_by, *named]))
        shown = list(
            dict.fromkeys([*scorer.schema.names, *filter(None, [label]), *keys, *fitted.layout.needed])
        )
        tallier = Tallier(
            scorer.names, label, top_rows, scorer.top_reasons > 0, fitted.group_by, frozenset(fitted.groups)
        )
        return cls(model, scorer, label, keys, tallier, shown)

    def outcome(self, sample: Sample, tally: Tally) -> Outcome:
        return Outcome(self.model, self.scorer, sample, self.label, self.keys, tally)


def score_into(
    folder: str,
    source: Opened,
    model: SavedModel,
    sample: Sample,
    top_rows: int,
    phases: Phases,
    keep: str = "all",
) -> Outcome:
    table, label = source.table, source.label
    plan = ScoringPlan.of(table, model, label, top_rows)
    if label:
        labels_of(whole(sample.rows, label), label)  # so that a wrong label is refused before the long pass
    scorer, tallier = plan.scorer, plan.tallier
    only_where = scorer.names.prediction_col if keep == "flagged" else None
    with phases("score", f"Scoring and writing {sample.table_rows:,} rows"):
        tally = table.write_scored(scorer, folder, tallier, tallier.combine, plan.tallied_columns, only_where)
    return plan.outcome(sample, tally)
