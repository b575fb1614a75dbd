"""Breaches of a key, a rule or a reference, which Spark has found, join what the model says of each row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.repeats import REPEATED
from sdcor_spark.columns.nested import items_and_rows
from sdcor_spark.columns.values import Rows, floats, whole
from sdcor_spark.core.arrays import Bools, Ints
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.scoring.reasons_column import lists_by_row, reason_type
from sdcor_spark.table.scoring.scorer import BatchScorer, OutputColumns

DUPLICATE, RULE, ORPHAN = "duplicate", "rule", "orphan"
BREACH_KINDS = (DUPLICATE, RULE, ORPHAN)


@dataclass(frozen=True)
class Breach:
    """What is said of the rows that fail one constraint."""

    kind: str
    subject: str  # a rule's name, or the columns. It is the `column` of a reason.
    columns: tuple[str, ...]
    problem: str

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.subject}"


@dataclass(frozen=True)
class BreachScorer:
    """A `Scorer` for rows that have the column BREACHES. A row's breaches come before its other reasons."""

    learnt: BatchScorer
    breaches: tuple[Breach, ...]

    @property
    def names(self) -> OutputColumns:
        return self.learnt.names

    @property
    def columns(self) -> list[str]:
        return [*self.learnt.columns, BREACHES]

    @property
    def batch_rows(self) -> int:
        return self.learnt.batch_rows

    @cached_property
    def schema(self) -> pa.Schema:
        """With reasons, even for a method that gives none."""
        return self.names.schema(self.learnt.fitted.model.detector.extra_columns, self._reasons.type)

    @cached_property
    def _reasons(self) -> pa.Array:
        reasons = [
            {"column": each.subject, "share": 1.0, "kind": each.kind, "problem": each.problem}
            for each in self.breaches
        ]
        return pa.array(reasons, reason_type(self.learnt.fitted.layout))

    def __call__(self, batch: Rows) -> pa.RecordBatch:
        names, verdicts = self.names, self.learnt(batch)
        added = dict(zip(verdicts.schema.names, verdicts.columns, strict=True))
        if not self.learnt.top_reasons:
            added[names.reasons_col] = pa.nulls(len(verdicts), pa.list_(self._reasons.type))
        numbers, rows = items_and_rows(whole(batch, BREACHES))
        if len(rows):
            scores = floats(added[names.score_col]).copy()
            # In a result, a row is flagged exactly when it scores above the threshold.
            threshold = self.learnt.threshold
            scores[rows] = np.fmax(scores[rows], max(threshold + 1, np.nextafter(threshold, np.inf)))
            added[names.score_col] = pa.array(scores, from_pandas=True)
            added[names.prediction_col] = pc.or_(
                added[names.prediction_col], whole(batch, BREACHES).is_valid()
            )
            own = self._reasons.take(numbers.cast(pa.int32()))
            added[names.reasons_col] = _before(own, rows, added[names.reasons_col])
        return pa.RecordBatch.from_arrays([added[name] for name in self.schema.names], schema=self.schema)


def _before(breaches: pa.Array, rows: Ints, reasons: pa.Array) -> pa.Array:
    learnt, learnt_rows = items_and_rows(reasons)
    # A row that is there twice has all its values twice, and that needs saying once.
    is_duplicate = np.isin(learnt_rows, rows[_is_of_kind(breaches, DUPLICATE)])
    kept = ~(is_duplicate & _is_of_kind(learnt, REPEATED.kind))
    items = pa.concat_arrays([breaches, learnt.filter(pa.array(kept))])
    owners = np.concatenate([rows, learnt_rows[kept]])
    order = np.argsort(owners, kind="stable")
    explained = np.flatnonzero(reasons.is_valid().to_numpy(zero_copy_only=False))
    return lists_by_row(items.take(order), owners[order], len(reasons), flagged=explained)


def _is_of_kind(reasons: pa.Array, kind: str) -> Bools:
    return pc.equal(reasons.field("kind"), kind).to_numpy(zero_copy_only=False)
