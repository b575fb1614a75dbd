"""A fitted model as a function from an Arrow batch to its new columns. Both readers score through it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import BATCH_ROWS
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.values import Rows
from sdcor_spark.core.arrays import BLOCK_VALUES, Bools, Ints
from sdcor_spark.errors import InputError
from sdcor_spark.model.model import Groups, Model, Verdicts
from sdcor_spark.model.reasons import Reasons
from sdcor_spark.settings import Allowed, Options, setting
from sdcor_spark.table.model import Parts, TableModel
from sdcor_spark.table.scoring.reasons_column import reason_type, reasons_column

_NAME = Allowed("a name", bool)


@dataclass(frozen=True)
class OutputColumns(Options):
    score_col: str = setting("outlier_score", "Name of the score column.", _NAME)
    prediction_col: str = setting("is_outlier", "Name of the flag column.", _NAME)
    cluster_col: str = setting("cluster", "Name of the cluster column.", _NAME)
    reasons_col: str = setting("outlier_reasons", "Name of the reasons column.", _NAME)

    def schema(self, extras: dict[str, type], reason: pa.StructType | None) -> pa.Schema:
        return pa.schema(
            [
                (self.score_col, pa.float64()),
                (self.prediction_col, pa.bool_()),
                (self.cluster_col, pa.int32()),
            ]
            + [(name, pa.float64() if kind is float else pa.string()) for name, kind in extras.items()]
            + ([] if reason is None else [(self.reasons_col, pa.list_(reason))])
        )

    def beside(self, columns: Sequence[str]) -> "OutputColumns":
        """Unlike our other names, `cluster` is one that ordinary tables have too."""
        is_taken = self.cluster_col == "cluster" and "cluster" in map(str.lower, columns)
        return replace(self, cluster_col="outlier_cluster") if is_taken else self

    def refuse_clashes(self, added: Sequence[str], columns: Sequence[str]) -> None:
        taken = [name.lower() for name in (*columns, *added)]
        for name in added:
            if taken.count(name.lower()) > 1:
                renamers = [each for each in self.described() if getattr(self, each.name) == name]
                remedy = "".join(
                    f", or name the new one with {each.flag} ({each.param})" for each in renamers[:1]
                )
                raise InputError(f"There is already a column named {name!r}. Rename or drop it{remedy}.")


@dataclass(frozen=True)
class BatchScorer:
    fitted: TableModel
    names: OutputColumns
    threshold: float
    top_reasons: int

    @property
    def columns(self) -> list[str]:
        return self.fitted.columns

    @property
    def batch_rows(self) -> int:
        """Each model has a fixed cost in each batch, and each row costs memory. The root balances them."""
        return BATCH_ROWS * max(1, isqrt(len(self.fitted.groups)))

    @cached_property
    def _is_grouped(self) -> bool:
        return bool(self.fitted.known_groups)

    @cached_property
    def _reason(self) -> pa.StructType:
        return reason_type(self.fitted.layout)

    @cached_property
    def schema(self) -> pa.Schema:
        return self.names.schema(
            self.fitted.model.detector.extra_columns, self._reason if self.top_reasons else None
        )

    def _scored(self, model: Model, cells: Cells) -> Verdicts:
        """One threshold holds for the whole table, so a group's scores are scaled to it."""
        found, common = model.score(cells), self.fitted.model.threshold
        return (
            found
            if model.threshold == common
            else replace(found, score=found.score * (common / model.threshold))
        )

    def _judged(self, cells: Cells, parts: Parts) -> Verdicts:
        overall, numbers = self.fitted.model, cells.without_text()
        verdicts = Verdicts.blank(len(cells), overall.detector)
        for model, own in parts:
            verdicts.put(own, self._scored(model, (numbers if self._is_grouped else cells)[own]))
        # Text is checked for the whole table at once, whatever group a row is in.
        of_text = overall.checks.of_text() if overall.checks and self._is_grouped else None
        if of_text:
            overall.raise_scores(verdicts.score, of_text, cells)
        if of_text and overall.accepted:  # A group's model needs the text to excuse a fault in it.
            for model, rows in _among(parts, verdicts.score > self.threshold):
                if model.checks and model is not overall:
                    model = replace(model, checks=model.checks + of_text)
                verdicts.put(rows, self._scored(model, cells[rows]))
        verdicts.flagged[:] = verdicts.score > self.threshold
        return verdicts

    def _explained(self, cells: Cells, parts: Parts, verdicts: Verdicts) -> Iterator[tuple[Ints, Reasons]]:
        """A few rows cost the checks of text as much as hundreds do, so groups are explained in lots."""
        overall, cluster = self.fitted.model, verdicts.cluster
        sharing_text = []
        for model, rows in _among(parts, verdicts.flagged):
            if self._is_grouped and overall.checks and model.checks:
                sharing_text.append((model, rows))
            else:
                yield rows, model.explain(cells[rows], cluster[rows], self.top_reasons)
        for rows, groups in _in_lots(sharing_text, BLOCK_VALUES // cells.width):
            yield rows, overall.explain(cells[rows], cluster[rows], self.top_reasons, groups)

    def __call__(self, batch: Rows) -> pa.RecordBatch:
        (cells, parts), overall = self.fitted.parts_of(batch), self.fitted.model
        verdicts = self._judged(cells, parts)
        unscored = np.isnan(verdicts.score)
        mask = unscored if unscored.any() else None
        added = [
            pa.array(verdicts.score, mask=mask),
            pa.array(verdicts.flagged),
            pa.array(verdicts.cluster, mask=verdicts.cluster < 0 if overall.checks else mask),
            *(
                pa.array(each, self.schema.field(name).type, mask=mask)
                for name, each in verdicts.extras.items()
            ),
        ]
        if self.top_reasons:
            added.append(reasons_column(cells, list(self._explained(cells, parts, verdicts)), self._reason))
        return pa.RecordBatch.from_arrays(added, schema=self.schema)


def _among(parts: Parts, chosen: Bools) -> Iterator[tuple[Model, Ints]]:
    """Each model that has some of the chosen rows, with those."""
    for model, own in parts:
        if len(rows := np.flatnonzero(chosen) if isinstance(own, slice) else own[chosen[own]]):
            yield model, rows


def _in_lots(parts: Iterable[tuple[Model, Ints]], enough: int) -> Iterator[tuple[Ints, Groups]]:
    """Whole groups, until they have `enough` rows."""
    members, groups, count = list[Ints](), list[tuple[Model, slice]](), 0
    for model, rows in parts:
        members.append(rows)
        groups.append((model, slice(count, count + len(rows))))
        count += len(rows)
        if count >= enough:
            yield np.concatenate(members), groups
            members, groups, count = [], [], 0
    if groups:
        yield np.concatenate(members), groups
