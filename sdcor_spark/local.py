"""The same models in this process, with no JVM: `load_model`, and each method as a scikit-learn detector."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import sklearn
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from sdcor_spark.columns.features import Features
from sdcor_spark.core.arrays import Floats, Ints, Matrix
from sdcor_spark.core.detector import NO_CLUSTER, Detector
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.errors import InputError
from sdcor_spark.methods.dbscan import DBSCANDetector
from sdcor_spark.methods.kmeans import KMeansDetector
from sdcor_spark.methods.knn import KNNDetector
from sdcor_spark.methods.lof import LOFDetector
from sdcor_spark.methods.micropartition import MicroPartitionDetector
from sdcor_spark.methods.parzen import ParzenDetector
from sdcor_spark.methods.sdo import SDODetector
from sdcor_spark.methods.sdoclust import SDOclustDetector
from sdcor_spark.model.fitting import fit_model
from sdcor_spark.model.model import Verdicts
from sdcor_spark.model.passes import ArrayDataset
from sdcor_spark.phases import Phases
from sdcor_spark.settings import Settings
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.saved_model import SavedModel, scoring_settings
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.frames import as_arrow
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.model import TableModel

# scikit-learn 1.6 renamed its validation hooks, and Databricks' runtimes lie on both sides of that.
_RENAMED_HOOKS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 6)
_TABLES = (pd.DataFrame, pa.Table, pa.RecordBatch)
_ROLES = vars(Roles())


def load_model(path: str, **settings: Any) -> SavedModel:
    """Open a model's folder, or a job's output folder. Its `transform` scores pandas and Arrow tables.

    `settings` are those that still apply after a fit: `threshold`, `top_reasons` and the columns' names.
    """
    model = SavedModel.read(storage_at(str(path)), str(path))
    params = {each.name: each.param for each in scoring_settings(model.method)}
    return model.with_params(
        {params.get(name, name): value for name, value in settings.items()}
    ).with_reasons()


def _roles(given: dict[str, Any]) -> Roles:
    chosen = {name: value for name, value in given.items() if value is not None}
    for name in chosen.keys() - {"label"}:
        if isinstance(chosen[name], str):
            raise InputError(f"{name} must be a list of names, not {chosen[name]!r}.")
        chosen[name] = tuple(chosen[name])
    return Roles(**chosen)


class LocalDetector(OutlierMixin, BaseEstimator):
    """A method as a scikit-learn outlier detector. It takes the method's settings and the columns' roles."""

    method: ClassVar[type[Detector]]

    def __init_subclass__(cls, method: type[Detector] | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if method is None:
            return
        defaults = {each.name: each.default for each in method.settings_class.described()}
        defaults |= {"random_state": defaults.pop("seed"), **_ROLES}
        signature = inspect.Signature(
            [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
            + [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
                for name in defaults
            ]
        )

        def initialise(self: LocalDetector, **parameters: Any) -> None:
            signature.bind(self, **parameters)
            for name, value in (defaults | parameters).items():
                setattr(self, name, value)

        # scikit-learn reads an estimator's parameters from the signature of its constructor.
        vars(initialise)["__signature__"] = signature
        cls.method, cls.__init__ = method, initialise  # type: ignore[assignment, method-assign]

    def fit(self, X: Any, y: Any = None) -> Self:
        """A DataFrame or an Arrow table is fitted as a scan fits it. An array's columns all count."""
        parameters = self.get_params()
        seed, roles = parameters.pop("random_state"), _roles({name: parameters.pop(name) for name in _ROLES})
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        settings = self.method.settings_class(**parameters, seed=seed)
        self._saved = self._fit_table(X, settings, roles) if isinstance(X, _TABLES) else None
        if self._saved:
            self.model_ = self._saved.fitted.model
        elif roles != Roles():
            raise InputError("An array's columns have no names to choose by. Give a DataFrame.")
        else:
            data = ArrayDataset.of(self._validated(X, reset=True), settings)
            self.model_ = fit_model(self.method, settings, data)
        self.threshold_, self.offset_ = self.model_.threshold, -self.model_.threshold
        self.n_clusters_ = self.model_.detector.clusters
        self.chosen_settings_ = self.model_.detector.chosen_settings()
        return self

    def _fit_table(self, rows: Any, settings: Settings, roles: Roles) -> SavedModel:
        table = as_arrow(rows)
        fitted, _ = fit_table(ArrowTable(table), self.method, settings, roles, Phases())
        self.feature_names_in_, self.n_features_in_ = np.array(table.column_names, object), table.num_columns
        reasons = getattr(settings, "top_reasons", 0)
        return SavedModel(fitted, {"topReasons": reasons} if reasons else {}).with_reasons()

    @property
    def saved(self) -> SavedModel:
        """The model as `load_model` gives it, with `transform` and `summary`."""
        check_is_fitted(self)
        if not self._saved:
            raise NotFittedError("A saved model finds its columns by name, so fit a DataFrame, not an array.")
        return self._saved

    def save(self, path: str, overwrite: bool = False) -> None:
        """Into a folder that `load_model`, Spark's Model and `sdcor score` all open."""
        self.saved.save(path, overwrite)

    def verdicts(self, X: Any) -> Verdicts:
        """Each row's `score` (higher is more unusual), `flagged`, `cluster` and the method's `extras`."""
        check_is_fitted(self)
        if not self._saved:
            return self.model_.score(self._validated(X, reset=False))
        added = self._saved.added_columns(self._named(X))
        score, flagged, cluster = added.columns[:3]
        extras = {name: added[name].to_numpy() for name in self.method.extra_columns}
        return Verdicts(
            score.to_numpy(), flagged.to_numpy(), cluster.fill_null(NO_CLUSTER).to_numpy(), extras
        )

    def score_samples(self, X: Any) -> Floats:
        """The negated score: lower is more unusual. NaN for a row with no value."""
        return -self.verdicts(X).score

    def decision_function(self, X: Any) -> Floats:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for an outlier and 1 otherwise."""
        return np.where(self.verdicts(X).flagged, -1, 1)

    def explain(self, X: Any) -> list[list[dict[str, Any]] | None]:
        """For each flagged row its `top_reasons` (by default three) reasons, and None for the others."""
        if not hasattr(self, "top_reasons"):
            raise InputError(f"The method {self.method.name} gives no reasons.")
        check_is_fitted(self)
        if self._saved:
            return self._saved.added_columns(self._named(X))[self._saved.scorer.names.reasons_col].to_pylist()
        verdicts = self.verdicts(X)
        flagged = np.flatnonzero(verdicts.flagged)
        rows = self._validated(X, reset=False)[flagged].astype(np.float64)
        reasons = self.model_.explain(rows, verdicts.cluster[flagged], self.model_.top_reasons or 3)
        explained: list[list[dict[str, Any]] | None] = [None] * len(verdicts.score)
        for row, *line in zip(flagged, *(cells.tolist() for cells in vars(reasons).values()), strict=True):
            explained[row] = [
                {
                    "column": column,
                    "value": value,
                    "expected": expected,
                    "share": share,
                    "kind": problem.kind,
                    "problem": problem.about(f"Column {column}", f"column {other}"),
                }
                for column, value, _, expected, _, share, problem, other in zip(*line, strict=True)
                if share > 0
            ]
        return explained

    def _named(self, X: Any) -> Any:
        """An array's columns are those of the fitted table, in their order."""
        return X if isinstance(X, _TABLES) else pd.DataFrame(X, columns=self.feature_names_in_)

    def _validated(self, X: Any, reset: bool) -> Matrix:
        checks = {
            "reset": reset,
            "accept_sparse": "csr" if self.method.takes_sparse else False,
            "ensure_min_samples": int(reset),
        }
        if _RENAMED_HOOKS:
            return sklearn.utils.validation.validate_data(self, X, ensure_all_finite=False, **checks)
        return self._validate_data(X, force_all_finite=False, **checks)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the saved format, and none of the model's classes, so it opens in later releases."""
        state = {name: value for name, value in vars(self).items() if name not in ("model_", "_saved")}
        if hasattr(self, "model_"):
            # An array's columns have no names, so it has a layout only here.
            layout = Features.of_numbers(self.n_features_in_)
            state["_model"] = (
                self._saved or SavedModel(TableModel(layout, self.model_, {})),
                bool(self._saved),
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            saved, has_names = self.__dict__.pop("_model")
            self.model_, self._saved = saved.fitted.model, saved if has_names else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self.method.takes_sparse
        return tags

    def _more_tags(self) -> dict[str, bool]:
        return {"allow_nan": True}


class LocalSDCOR(LocalDetector, method=SDCORDetector):
    """SDCOR on a table of mixed columns, or on an array, which it reads chunk by chunk.

    >>> LocalSDCOR(random_state=0).fit(X).score_samples(X)  # doctest: +SKIP
    """


class LocalSDO(LocalDetector, method=SDODetector):
    """Distance to a few observers that stand where the rows are dense."""


class LocalSDOclust(LocalDetector, method=SDOclustDetector):
    """SDO, with the observers joined into clusters of any shape."""


class LocalMicroPartition(LocalDetector, method=MicroPartitionDetector):
    """Clusters cut from a similarity graph; it also takes sparse vectors."""


class LocalKNN(LocalDetector, method=KNNDetector):
    """Distance to the nearest sampled rows."""


class LocalLOF(LocalDetector, method=LOFDetector):
    """The local outlier factor among sampled rows."""


class LocalParzen(LocalDetector, method=ParzenDetector):
    """A kernel density estimate from sampled rows."""


class LocalKMeans(LocalDetector, method=KMeansDetector):
    """Distance to the nearest k-means centre."""


class LocalDBSCAN(LocalDetector, method=DBSCANDetector):
    """How far a row is from being in one of DBSCAN's clusters."""
