"""A model in MLflow, as a pyfunc that needs no Spark. It holds the model's own folder and this package."""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from sdcor_spark.core.detector import NO_CLUSTER
from sdcor_spark.errors import InputError
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.frames import roots_of

try:
    from mlflow import pyfunc
    from mlflow.exceptions import MlflowException
    from mlflow.models import ModelSignature
    from mlflow.models.model import ModelInfo
    from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Object, Property, Schema
    from mlflow.version import VERSION
except ImportError as error:
    raise ImportError(
        f"This needs MLflow 3 ({error}). Install the extra: pip install 'sdcor-spark[mlflow]'"
    ) from None

_PACKAGE = Path(__file__).parent
_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy")
_TYPES = {
    pa.float64(): DataType.double,
    pa.bool_(): DataType.boolean,
    pa.int32(): DataType.integer,
    pa.string(): DataType.string,
}


def save_model(model: Any, path: str, **options: Any) -> None:
    """`model` is a fitted Spark or local model, or a saved one's folder. `options` go to MLflow."""
    with _contents(model) as contents:
        pyfunc.save_model(str(path), **contents | options)


def log_model(model: Any, name: str = "model", **options: Any) -> ModelInfo:
    """Like `save_model`, into the active run. `registered_model_name` is among the options."""
    with _contents(model) as contents:
        return pyfunc.log_model(name=name, **contents | options)


class Predictor:
    """`predict` gives the columns that a scan adds.

    `spark_udf` can convert neither a null list nor a null integer, so a row that is not flagged has an empty
    list of reasons, and one with no score has the cluster -1.
    """

    def __init__(self, model: SavedModel) -> None:
        self._model = model

    def get_raw_model(self) -> SavedModel:
        return self._model

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            added = self._model.added_columns(rows)
        except InputError as error:  # The server passes on only the message of its own kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame(
            dict(zip(added.column_names, map(_servable, added.columns), strict=True)), rows.index
        )


def _load_pyfunc(path: str) -> Predictor:
    """MLflow calls this by name."""
    return Predictor(SavedModel.read(storage_at(path), path))


def _servable(values: pa.ChunkedArray) -> Any:
    if pa.types.is_list(values.type):
        return [each or [] for each in values.to_pylist()]
    if pa.types.is_integer(values.type):
        return values.fill_null(NO_CLUSTER).to_numpy()
    # As None and not NaN, which JSON lacks.
    return pd.array(values.to_pylist(), object) if values.null_count else values.to_numpy()


@contextmanager
def _contents(model: Any) -> Iterator[dict[str, Any]]:
    if isinstance(model, str | Path):
        model = SavedModel.read(storage_at(str(model)), str(model))
    saved: SavedModel = getattr(model, "saved", model).with_reasons()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example would be one of the user's rows, which is theirs to give.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        folder = f"{scratch}/model"
        saved.write(storage_at(scratch), folder)
        package = _PACKAGE
        if package.parent.is_file():  # as under spark-submit --py-files
            shutil.unpack_archive(package.parent, scratch, "zip")
            package = Path(scratch, package.name)
        yield {
            "loader_module": __name__,
            "data_path": folder,
            "code_paths": [str(package)],
            "signature": _signature(saved),
            "pip_requirements": [f"mlflow-skinny=={VERSION}", *(f"{n}=={version(n)}" for n in _LIBRARIES)],
        }


def _signature(model: SavedModel) -> ModelSignature:
    """Inputs are of any type, since the model checks them itself: MLflow would refuse 3 for a double."""
    columns, optional = model.fitted.columns, model.fitted.layout.optional
    inputs = {root: "." not in name and name not in optional for name in columns for root in roots_of(name)}
    return ModelSignature(
        Schema([ColSpec(AnyType(), name, required) for name, required in inputs.items()]),
        Schema([ColSpec(_type(field.type), field.name) for field in model.scorer.schema]),
    )


def _type(kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return Array(_type(kind.value_type))
    if pa.types.is_struct(kind):
        return Object([Property(field.name, _type(field.type), required=False) for field in kind])
    return _TYPES[kind]
