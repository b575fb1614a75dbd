"""SDCOR as a pyspark.ml Estimator, on the base that every method's Estimator shares."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.phases import Phases
from sdcor_spark.settings import Options, setting
from sdcor_spark.spark_ml.model import DetectorModel, SDCORModel, learnable_table
from sdcor_spark.spark_ml.params import SettingParams
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.scoring.scorer import OutputColumns

M = TypeVar("M", bound=DetectorModel)


@dataclass(frozen=True)
class InputColumns(Options):
    input_cols: list[str] | None = setting(None, "Feature columns. By default, all that suit.")
    features_col: str | None = setting(None, "One vector or array column that holds the features.")
    label_col: str | None = setting(None, "A column that is never a feature.")
    exclude: list[str] | None = setting(None, "Columns that are never features.")
    key: list[str] | None = setting(None, "Columns that identify a row, and are never null.")
    group_by: list[str] | None = setting(None, "Columns whose groups each get their own baseline.")

    def roles(self) -> Roles:
        if self.input_cols is not None and self.features_col:
            raise InputError("inputCols and featuresCol both name the features; give only one of them.")
        features = [self.features_col] if self.features_col else self.input_cols
        return Roles(features, self.label_col, self.group_by or (), self.exclude or (), self.key or ())


class DetectorEstimator(
    Estimator[M], SettingParams, Generic[M], settings=InputColumns.described() + OutputColumns.described()
):
    model_class: ClassVar[type[DetectorModel]]

    def __init_subclass__(cls, model: type[DetectorModel] | None = None, **keywords: Any) -> None:
        super().__init_subclass__(
            settings=model.method.settings_class.described() if model else (), **keywords
        )
        if model:
            cls.model_class = model

    def __init__(self, **params: Any) -> None:
        SettingParams.__init__(self, **params)

    def _fit(self, dataset: DataFrame) -> M:
        method, roles = self.model_class.method, InputColumns(**self.values_of(InputColumns)).roles()
        settings = method.settings_class(**self.values_of(method.settings_class))
        fitted, _ = fit_table(learnable_table(dataset), method, settings, roles, Phases())
        shared = {each.param for each in self.model_class.settings}
        model = self.model_class(
            fitted, **{name: value for name, value in self.given.items() if name in shared}
        )
        # As in Spark's own models, so that a ParamMap of the Estimator's Params also serves `transform`.
        return model._resetUid(self.uid)  # type: ignore[return-value]


class SDCOR(DetectorEstimator[SDCORModel], model=SDCORModel):
    """Finds a table's normal clusters in one pass, and scores each row by its distance from the nearest.

    It needs no settings: `SDCOR().fit(df).transform(df)`. `explainParams()` lists those that it has.
    """
