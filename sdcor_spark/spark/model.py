"""The pyspark.ml Model of any method."""

from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar, Self

from pyspark.ml import Model
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.core.detector import Detector
from sdcor_spark.errors import InputError
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.settings import Options, Range, setting
from sdcor_spark.spark.params import SettingParams
from sdcor_spark.spark.scoring import with_scores
from sdcor_spark.storage.saved_model import load_fitted, save_fitted
from sdcor_spark.table.fitting import learnable_table, matched, update_table
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.scorer import BatchScorer, OutputColumns
from sdcor_spark.table.summary import FitSummary

# The settings that still have an effect once a model is fitted.
SCORING_SETTINGS = ("threshold", "top_reasons")


@dataclass(frozen=True)
class Forgetting(Options):
    forget: float = setting(
        0.0,
        "Share of their weight that all earlier rows lose in this update.",
        Range("0 or more and under 1", lambda value: 0 <= value < 1),
    )


class DetectorModel(Model, SettingParams, settings=OutputColumns.described()):
    """`transform` is lazy and row-wise, and works on streams: the threshold was fixed by the fit."""

    method: ClassVar[type[Detector]]

    def __init__(self, fitted: TableModel, **params: Any) -> None:
        SettingParams.__init__(self, **params)
        self.fitted = fitted

    @property
    def summary(self) -> FitSummary:
        return FitSummary.of(self.fitted)

    def update(self, df: DataFrame, forget: float = 0.0) -> Self:
        """A new model that has also learnt from `df`. Rows that it has already learnt from change nothing."""
        forget = Forgetting(forget).forget
        return self.with_fitted(update_table(learnable_table(df), self.fitted, forget, Phases()))

    def with_fitted(self, fitted: TableModel) -> Self:
        model = self.copy()
        model.fitted = fitted
        return model

    def scorer_for(self, df: DataFrame) -> BatchScorer:
        threshold = self.getOrDefault("threshold")
        scorer = BatchScorer(
            matched(self.fitted, df).for_scoring(),
            OutputColumns(**self.values_of(OutputColumns.described())),
            self.fitted.model.threshold if threshold is None else threshold,
            self.getOrDefault("topReasons") if self.hasParam("topReasons") else 0,
        )
        scorer.names.refuse_clashes(scorer.schema.names, df.columns)
        return scorer

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return with_scores(dataset, self.scorer_for(dataset))

    def write_into(self, spark: SparkSession | None, folder: str) -> None:
        super().write_into(spark, folder)
        save_fitted(spark, self.fitted, folder)

    @classmethod
    def blank_from(cls, spark: SparkSession | None, path: str) -> Self:
        fitted = load_fitted(spark, path)
        found = fitted.model.detector.name
        if cls is DetectorModel:
            from sdcor_spark.spark.estimator import fronts_of  # it makes this class's subclasses

            return fronts_of(found)[1](fitted)  # type: ignore[return-value]
        if found != cls.method.name:
            raise InputError(f"The model at {redact(path)} is of the method {found}, not {cls.method.name}.")
        return cls(fitted)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: uid={self.uid}\n{self.summary}"

    def _repr_html_(self) -> str:
        lines = "".join(
            f'<tr><th style="text-align:left">{name}</th><td style="text-align:left">{escape(text)}</td></tr>'
            for name, text in self.summary.facts().items()
        )
        # The classes keep a notebook from typesetting a name that holds dollar signs.
        caption = f"<caption>{type(self).__name__}</caption>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{lines}</table>'
