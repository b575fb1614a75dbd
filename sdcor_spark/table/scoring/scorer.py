"""A fitted model as a function from an Arrow batch to its new columns. Both readers score through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np
import pyarrow as pa

from sdcor_spark.checks.failures import KINDS
from sdcor_spark.model.reasons import Reasons
from sdcor_spark.columns.batches import BATCH_ROWS
from sdcor_spark.columns.values import Rows, texts, whole
from sdcor_spark.core.arrays import Floats, Ints, take_rows
from sdcor_spark.errors import InputError
from sdcor_spark.model.model import Verdicts
from sdcor_spark.settings import Options, Range, setting
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.problems import problem_text

_NUMBER_FIELDS = [("column", pa.string()), *((name, pa.float64()) for name in ("value", "expected", "share"))]
# Only for a model with categories: Parquet's writer pays for each field in every row, null or not.
_CATEGORY_FIELDS = [("category", pa.string()), ("expected_category", pa.string())]
_CAUSE_FIELDS = [("kind", pa.string()), ("problem", pa.string())]
_NAME = Range("a name", bool)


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
        """Each group has a fixed cost in each batch, and each row costs memory. The root balances them."""
        return BATCH_ROWS * max(1, isqrt(len(self.fitted.groups)))

    @cached_property
    def _reason(self) -> pa.StructType:
        return pa.struct(
            _NUMBER_FIELDS + _CATEGORY_FIELDS * bool(self.fitted.layout.categorical) + _CAUSE_FIELDS
        )

    @cached_property
    def schema(self) -> pa.Schema:
        return self.names.schema(
            self.fitted.model.detector.extra_columns, self._reason if self.top_reasons else None
        )

    def __call__(self, batch: Rows) -> pa.RecordBatch:
        rows, overall = self.fitted.layout.matrix(batch), self.fitted.model
        verdicts = Verdicts.blank(batch.num_rows, overall.detector)
        explained: list[tuple[Ints, Reasons]] = []
        for model, own in self.fitted.models_for(batch):
            part = rows if isinstance(own, slice) else take_rows(rows, own)
            found = model.score(part)
            # One threshold holds for the whole table, so a group's scores are scaled to it.
            score = found.score
            if model.threshold != overall.threshold:
                score = score * (overall.threshold / model.threshold)
            flagged = score > self.threshold
            verdicts.put(own, Verdicts(score, flagged, found.cluster, found.extras))
            if self.top_reasons and len(chosen := np.flatnonzero(flagged)):
                reasons = model.explain(take_rows(part, chosen), found.cluster[chosen], self.top_reasons)
                explained.append((chosen if isinstance(own, slice) else own[chosen], reasons))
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
            added.append(self._reasons(batch, explained))
        return pa.RecordBatch.from_arrays(added, schema=self.schema)

    def _reasons(self, batch: Rows, explained: list[tuple[Ints, Reasons]]) -> pa.Array:
        if not explained:
            return pa.nulls(batch.num_rows, pa.list_(self._reason))
        layout, row = self.fitted.layout, np.concatenate([own for own, _ in explained])
        order = np.argsort(row)
        lines = zip(*(vars(reasons).values() for _, reasons in explained), strict=True)
        column, value, expected, share, kind, other = (np.concatenate(parts)[order] for parts in lines)
        given = share > 0
        counts, unflagged = np.zeros(batch.num_rows + 1, np.int32), np.ones(batch.num_rows, bool)
        counts[row[order] + 1], unflagged[row] = given.sum(axis=1), False
        column, value, expected = column[given], value[given], expected[given]
        is_category = column >= layout.first_category
        members = [
            pa.array(layout.names, pa.string()).take(pa.array(column)),
            pa.array(value, mask=is_category | np.isnan(value)),
            pa.array(expected, mask=is_category),
            pa.array(share[given]),
        ]
        if layout.categorical:
            members += self._categories(batch, np.repeat(row[order], given.sum(axis=1)), column, expected)
        members += self._causes(kind[given], column, other[given])
        offsets = pa.array(np.cumsum(counts, dtype=np.int32))
        items = pa.StructArray.from_arrays(members, fields=list(self._reason))
        return pa.ListArray.from_arrays(offsets, items, mask=pa.array(unflagged))

    def _causes(self, kind: Ints, column: Ints, other: Ints) -> list[pa.Array]:
        names = self.fitted.layout.names
        shape = len(KINDS), len(names), len(names)
        coded = pa.array(np.ravel_multi_index((kind, column, other.clip(0)), shape)).dictionary_encode()
        causes = zip(*np.unravel_index(coded.dictionary.to_numpy(), shape), strict=True)
        problems = [problem_text(KINDS[each], names[one], names[partner]) for each, one, partner in causes]
        return [
            pa.array(list(map(str, KINDS))).take(pa.array(kind)),
            pa.array(problems, pa.string()).take(coded.indices),
        ]

    def _categories(self, batch: Rows, row: Ints, column: Ints, expected: Floats) -> list[pa.Array]:
        """The row's own text, since an unseen category has no code, and the text that was expected."""
        spelt = np.full((2, len(row)), None)
        for place, each in enumerate(self.fitted.layout.categorical, self.fitted.layout.first_category):
            if (own := column == place).any():
                spelt[0, own] = texts(
                    whole(batch, each.column).take(pa.array(row[own])), each.column
                ).to_pylist()
                spelt[1, own] = each.by_code.take(pa.array(expected[own].astype(int))).to_pylist()
        return [pa.array(line, pa.string()) for line in spelt]
