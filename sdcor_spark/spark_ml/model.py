"""SDCORModel, a pyspark.ml Model, on the base that every method's Model shares."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pyspark.ml import Model
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.core.detector import Detector
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.phases import Phases
from sdcor_spark.settings import Options, setting
from sdcor_spark.spark.cluster import with_scores
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.names import column
from sdcor_spark.spark_ml.params import SettingParams
from sdcor_spark.spark_ml.sql import register
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.saved_model import SavedModel, scoring_settings
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.summary import FitSummary
from sdcor_spark.table.updating import Accepting, Forgetting, update_table


@dataclass(frozen=True)
class FlagCopy(Options):
    output_col: str | None = setting(
        None, "A further copy of the flag, which mlflow.spark predicts. Not saved."
    )


class DetectorModel(Model, SettingParams):
    """`transform` is lazy and row-wise, and works on streams: the threshold was fixed by the fit."""

    method: ClassVar[type[Detector]]

    def __init_subclass__(cls, method: type[Detector] | None = None, **keywords: Any) -> None:
        super().__init_subclass__(
            settings=scoring_settings(method) + FlagCopy.described() if method else (), **keywords
        )
        if method:
            cls.method = method

    def __init__(self, fitted: TableModel, **params: Any) -> None:
        SettingParams.__init__(self, **params)
        self.fitted = fitted

    @property
    def summary(self) -> FitSummary:
        return FitSummary.of(self.fitted)

    @property
    def saved(self) -> SavedModel:
        """The model and its Params, apart from Spark."""
        params = {name: value for name, value in self.given.items() if name != "outputCol"}
        return SavedModel(self.fitted, params, self.uid)

    def register(self, spark: SparkSession, name: str) -> None:
        """Make `name(struct(*))` a SQL function of this session. It gives a struct of the added columns."""
        register(spark, name, self.saved.with_reasons())

    def update(self, df: DataFrame, forget: float = 0.0, accept: bool = False) -> Self:
        """A new model that has also learnt from `df`. Rows that it has met before change nothing.

        With `accept`, the rows are learnt as normal, however many of them are flagged.
        """
        model, forget = self.copy(), Forgetting(forget).forget
        accept = Accepting(accept).accept
        model.fitted, _ = update_table(learnable_table(df), self.fitted, forget, Phases(), accept)
        return model

    def _transform(self, dataset: DataFrame) -> DataFrame:
        scorer, copy = self.saved.scorer_for(FrameTable(dataset)), self.getOrDefault("outputCol")
        scored = with_scores(dataset, scorer)
        return scored.withColumn(copy, column(scorer.names.prediction_col)) if copy else scored

    def write_into(self, storage: Storage, folder: str) -> None:
        self.saved.write(storage, folder)

    @classmethod
    def read_from(cls, storage: Storage, path: str) -> Self:
        saved = SavedModel.read(storage, path)
        if saved.method is not cls.method:
            raise InputError(
                f"The model at {path} is of the method {saved.method.name}, not {cls.method.name}."
            )
        return cls(saved.fitted)._resetUid(saved.uid).setParams(**saved.params)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: uid={self.uid}\n{self.summary}"

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


class SDCORModel(DetectorModel, method=SDCORDetector):
    """What `SDCOR.fit` returns, and what `SDCORModel.load("out/model")` opens from a job's output."""


def learnable_table(df: DataFrame) -> Table:
    if not hasattr(df, "sparkSession"):
        raise InputError("Give a Spark DataFrame. For pandas and NumPy there is sdcor_spark.local.")
    if df.isStreaming:
        raise InputError(
            "A stream cannot be fitted. Fit on a batch, then transform the stream, or update in foreachBatch."
        )
    return table_for(df)
