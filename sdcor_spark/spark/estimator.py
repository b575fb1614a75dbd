"""The pyspark.ml Estimator of any method."""

import types
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from sdcor_spark.core.detector import Detector
from sdcor_spark.errors import InputError
from sdcor_spark.methods import method_named, title_of
from sdcor_spark.phases import Phases
from sdcor_spark.settings import Options, setting
from sdcor_spark.spark.model import SCORING_SETTINGS, DetectorModel
from sdcor_spark.spark.params import SettingParams
from sdcor_spark.table.fitting import Roles, fit_table, learnable_table
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scorer import OutputColumns


@dataclass(frozen=True)
class InputColumns(Options):
    input_cols: list[str] | None = setting(None, "Feature columns. By default, all that suit.")
    features_col: str | None = setting(None, "One vector or array column that holds the features.")
    label_col: str | None = setting(None, "A column that is never a feature.")
    group_by: list[str] | None = setting(None, "Columns whose groups each get their own baseline.")


class DetectorEstimator(
    Estimator, SettingParams, settings=InputColumns.described() + OutputColumns.described()
):
    method: ClassVar[type[Detector]]

    def __init__(self, **params: Any) -> None:
        SettingParams.__init__(self, **params)

    def _fit(self, dataset: DataFrame) -> DetectorModel:
        columns = InputColumns(**self.values_of(InputColumns.described()))
        if columns.input_cols is not None and columns.features_col:
            raise InputError("inputCols and featuresCol both name the features; give only one of them.")
        features = [columns.features_col] if columns.features_col else columns.input_cols
        roles = Roles(features, columns.label_col, columns.group_by or ())
        return self.fit_table(learnable_table(dataset), roles, Phases())[0]

    def fit_table(self, table: Table, roles: Roles, phases: Phases) -> tuple[DetectorModel, Sample]:
        settings = self.method.settings_class(**self.values_of(self.method.settings_class.described()))
        fitted, sample = fit_table(table, self.method, settings, roles, phases)
        model_class = fronts_of(self.method.name)[1]
        shared = (each.param for each in model_class.settings if self.isSet(each.param))
        model = model_class(fitted, **{name: self.getOrDefault(name) for name in shared})
        # As in Spark's own models, so that a ParamMap of the Estimator's Params also serves `transform`.
        return model._resetUid(self.uid), sample


@cache
def fronts_of(name: str) -> tuple[type[DetectorEstimator], type[DetectorModel]]:
    """The Estimator and Model classes of a method, such as SDCOR and SDCORModel."""
    method = method_named(name)
    described = method.settings_class.described()

    def front(suffix: str, base: type, settings: Any) -> Any:
        # A saved pipeline records the module, so it is the package itself, which will never move.
        members = {"method": method, "__module__": "sdcor_spark", "__doc__": base.__doc__ or method.__doc__}
        return types.new_class(
            title_of(method) + suffix, (base,), {"settings": settings}, lambda ns: ns.update(members)
        )

    scoring = [each for each in described if each.name in SCORING_SETTINGS]
    return front("", DetectorEstimator, described), front("Model", DetectorModel, scoring)
