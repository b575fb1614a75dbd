"""Either front's model, and rows in any form, as the plots need them. Only Spark's forms import Spark."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.history import History
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.streams import stream
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.model.model import Model
from sdcor_spark.report.projection import Plane

MOST_ROWS = 20_000
_MOST_VALUES = 4_000_000


@dataclass(frozen=True)
class Scored:
    rows: Floats  # in the columns' own units
    score: Floats
    cluster: Ints
    labels: Floats  # NaN where there is none


class Subject:
    def __init__(self, front: Any) -> None:
        self._front, self._fitted = front, getattr(getattr(front, "saved", front), "fitted", None)
        model = self._fitted.model if self._fitted else getattr(front, "model_", None)
        if not isinstance(model, Model):
            raise InputError(f"A plot needs a fitted model, not this {type(front).__name__}; call fit first.")
        if model.reference is None:
            raise InputError("This model was fitted to sparse rows, which the plots cannot draw.")
        self.model, self.reference = model, model.reference
        self._columns = (
            self._fitted.columns if self._fitted else list(getattr(front, "feature_names_in_", []))
        )
        unnamed = [f"Column {number}" for number in range(self.reference.shape[1])]
        self.names = self._fitted.layout.names if self._fitted else self._columns or unnamed

    @cached_property
    def plane(self) -> Plane:
        return Plane(self.model, self.reference, self.names)

    @property
    def detector(self) -> SDCORDetector:
        if not isinstance(self.model.detector, SDCORDetector):
            raise InputError(
                f"This plot shows a stage of sdcor, and the method is {self.model.detector.name}."
            )
        return self.model.detector

    @property
    def history(self) -> History:
        if self.detector.history is None:
            raise InputError(
                "This plot needs the history of the fit, which a loaded or updated model does not have. "
                "Fit the model in this process."
            )
        return self.detector.history

    def miniclusters(self, chunk: int | None = None) -> Miniclusters:
        """After a chunk of the fit, or as the model now holds them."""
        if chunk is None:
            assert self.detector.miniclusters is not None
            return self.detector.miniclusters
        if chunk not in self.history.steps:
            raise InputError(f"The history has no chunk {chunk}; choose from {list(self.history.steps)}.")
        return self.history.steps[chunk]

    def sample(self, rows: Any, labels: Any = None) -> Scored:
        size = min(MOST_ROWS, _MOST_VALUES // len(self.names))
        if _is_spark(rows):
            if labels is not None and not isinstance(labels, str):
                raise InputError("With a Spark DataFrame, labels must be the name of one of its columns.")
            table = self._fetched(rows, labels, size)
            features = table.select(self._columns or [name for name in table.column_names if name != labels])
            return self._scored(features, table[labels].to_pandas() if labels else None)
        rows = _indexable(rows)
        if isinstance(labels, str):
            labels, rows = _column(rows, labels), rows if self._columns else rows.drop(columns=labels)
        if labels is not None and len(labels) != len(rows):
            raise InputError(f"There are {len(labels):,} labels for {len(rows):,} rows.")
        chosen = np.sort(stream(0).choice(len(rows), min(size, len(rows)), replace=False))
        return self._scored(rows.take(chosen, axis=0), None if labels is None else np.asarray(labels)[chosen])

    def highest(self, rows: Any, n: int) -> Scored:
        """Of all the rows and not of a sample, highest first."""
        if _is_spark(rows) and hasattr(self._front, "getOrDefault"):
            from sdcor_spark.spark.names import column

            scored = self._front.transform(rows.select(*map(column, self._columns)))
            rows = scored.orderBy(column(self._front.getOrDefault("scoreCol")).desc()).limit(n)
        elif _is_spark(rows):
            raise InputError("A local model cannot rank a Spark DataFrame; pass df.toPandas(), or use SDCOR.")
        found = self._scored(self._fetched(rows) if _is_spark(rows) else _indexable(rows), None)
        order = np.argsort(-found.score, kind="stable")[:n]
        return Scored(*(np.asarray(each[order]) for each in vars(found).values()))

    def _fetched(self, frame: Any, label: str | None = None, size: int | None = None) -> pa.Table:
        from sdcor_spark.columns.schema import resolved
        from sdcor_spark.spark.fields import flattened
        from sdcor_spark.spark.frame_table import FrameTable
        from sdcor_spark.table.protocol import Draw

        schema = flattened(frame.schema)
        features = self._columns or [name for name in schema.names if name != label]
        wanted, table = list(dict.fromkeys([*features, *filter(None, [label])])), FrameTable(frame)
        draw = Draw(min(1.0, size / max(1, table.count())) if size else 1.0, 0)
        return table.sample(resolved(wanted, schema, "to plot"), draw).rename_columns(wanted)

    def _scored(self, rows: Any, labels: Any) -> Scored:
        if isinstance(rows, pd.DataFrame) and self._columns:
            rows = pa.table({name: pa.Array.from_pandas(_column(rows, name)) for name in self._columns})
        if isinstance(rows, pa.Table) and self._fitted:
            from sdcor_spark.table.scoring.scorer import BatchScorer, OutputColumns

            # The scorer, and not the model alone, so that a row is judged by its own group's baseline.
            added = BatchScorer(self._fitted, OutputColumns(), self.model.threshold, 0)(rows)
            matrix = self._fitted.layout.matrix(rows)
            score, _, cluster = (each.to_numpy(zero_copy_only=False) for each in added.columns[:3])
        else:
            matrix = self._matrix(rows)
            verdicts = self.model.score(matrix)
            score, cluster = verdicts.score, verdicts.cluster
        if not (usable := ~np.isnan(score)).any():
            raise InputError("There is no row with a value to plot.")
        kept = slice(None) if usable.all() else usable
        return Scored(matrix[kept], score[kept], cluster[kept].astype(int), _binary(labels, len(score))[kept])

    def _matrix(self, rows: Any) -> Floats:
        matrix = np.asarray(rows.to_pandas() if isinstance(rows, pa.Table) else rows, float)
        if matrix.ndim != 2 or matrix.shape[1] != len(self.names):
            raise InputError(
                f"The rows have the shape {matrix.shape}; the model has {len(self.names)} columns."
            )
        return matrix


def _is_spark(rows: Any) -> bool:
    return type(rows).__module__.startswith("pyspark.sql")


def _indexable(rows: Any) -> Any:
    return rows.rename(columns=str, copy=False) if isinstance(rows, pd.DataFrame) else np.asarray(rows)


def _column(rows: Any, name: str) -> pd.Series:
    present = list(getattr(rows, "columns", []))
    if name not in present:
        raise InputError(f"The rows have no column {name!r}.{did_you_mean(name, map(str, present))}")
    return rows[name]


def _binary(labels: Any, rows: int) -> Floats:
    if labels is None:
        return np.full(rows, np.nan)
    given = pd.Series(np.asarray(labels))
    if not given.dropna().isin([0, 1]).all():
        raise InputError("Labels must be 1 or True for an outlier, and 0 or False for a normal row.")
    return given.to_numpy(float, na_value=np.nan)
