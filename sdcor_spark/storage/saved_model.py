"""A saved model's folder: versioned JSON plus arrays, never pickle. `model_format` states what they hold."""

import io
import json
import time
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark import __version__
from sdcor_spark.checks.check import Check
from sdcor_spark.checks.registry import register
from sdcor_spark.columns.schema import path_of
from sdcor_spark.core.detector import Detector
from sdcor_spark.core.garbage import collection_paused
from sdcor_spark.core.records import packed, unpacked
from sdcor_spark.errors import InputError
from sdcor_spark.methods import method_named, title_of
from sdcor_spark.settings import Setting
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.migrations import MIGRATIONS
from sdcor_spark.storage.model_format import FORMAT, table_model
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.staging import staged
from sdcor_spark.table.frames import Frame, as_arrow, beside
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.matching import matched
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.scoring.scorer import BatchScorer, OutputColumns
from sdcor_spark.table.summary import FitSummary

DOCUMENT = "model.json"
ARRAYS = "arrays.npz"
# Where pyspark.ml looks for a stage's class and Params.
METADATA = "metadata/part-00000"
USUAL_REASONS = 3


def scoring_settings(method: type[Detector]) -> tuple[Setting, ...]:
    """The settings that still have an effect once a model is fitted."""
    own = (each for each in method.settings_class.described() if each.name in ("threshold", "top_reasons"))
    return (*OutputColumns.described(), *own)


@dataclass(frozen=True, repr=False)
class SavedModel:
    """All that a model's folder holds. The job, Spark's Model, pandas and MLflow each score through one."""

    fitted: TableModel
    params: Mapping[str, Any] = field(default_factory=dict)  # scoring settings that were set, as Params
    uid: str = field(default_factory=lambda: f"sdcor_{uuid4().hex[-12:]}")

    @property
    def method(self) -> type[Detector]:
        return type(self.fitted.model.detector)

    @property
    def summary(self) -> FitSummary:
        return FitSummary.of(self.fitted)

    def with_params(self, params: Mapping[str, Any]) -> Self:
        known = {each.param: each for each in scoring_settings(self.method)}
        for name in params.keys() - known.keys():
            raise InputError(f"A model of the method {self.method.name} has no setting {name!r}.")
        checked = {name: known[name].checked(value) for name, value in params.items()}
        return replace(self, params={**self.params, **checked})

    def with_reasons(self) -> Self:
        """It explains its flags, if its method can and nobody has said otherwise."""
        if hasattr(self.fitted.model.settings, "top_reasons") and "topReasons" not in self.params:
            return self.with_params({"topReasons": USUAL_REASONS})
        return self

    def for_scoring(self) -> Self:
        """Without what only updates and reports read, to send to executors."""
        return replace(self, fitted=self.fitted.for_scoring())

    @cached_property
    def scorer(self) -> BatchScorer:
        """For rows whose columns are spelt as they were at the fit."""
        names = {each.name: self.params.get(each.param, each.default) for each in OutputColumns.described()}
        threshold = self.params.get("threshold")
        return BatchScorer(
            self.fitted.for_scoring(),
            OutputColumns(**names),
            self.fitted.model.threshold if threshold is None else threshold,
            self.params.get("topReasons", 0),
        )

    def scorer_for(self, table: Table) -> BatchScorer:
        """Refuses a table that it cannot read, or that has a column of a name that it would add."""
        scorer, columns = self._matched(table), [path_of(each)[0] for each in table.schema]
        names = scorer.names.beside(columns)
        if names is not scorer.names:
            scorer = replace(scorer, names=names)
        names.refuse_clashes(scorer.schema.names, columns)
        return scorer

    def transform(self, rows: Frame) -> Frame:
        """A pandas DataFrame or an Arrow table, with the columns that a scan adds."""
        table = ArrowTable(as_arrow(rows, self.fitted.columns))
        return beside(rows, _scores(self.scorer_for(table), table))

    def added_columns(self, rows: pd.DataFrame | pa.Table | pa.RecordBatch) -> pa.Table:
        """Those columns alone."""
        table = ArrowTable(as_arrow(rows, self.fitted.columns))
        return _scores(self._matched(table), table)

    def _matched(self, table: Table) -> BatchScorer:
        fitted = matched(self.scorer.fitted, table)
        return self.scorer if fitted is self.scorer.fitted else replace(self.scorer, fitted=fitted)

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def save(self, path: str, overwrite: bool = False) -> None:
        """Whole or not at all."""
        storage = storage_at(str(path))
        with staged(
            storage, str(path), overwrite=overwrite, is_ours=partial(is_ours, storage, str(path))
        ) as folder:
            self.write(storage, folder)

    def write(self, storage: Storage, folder: str) -> None:
        """Into a folder that someone else publishes."""
        document, arrays = self._encoded()
        write_metadata(storage, folder, f"sdcor_spark.{title_of(self.method)}Model", self.uid, self.params)
        storage.write_bytes(child(folder, ARRAYS), arrays)
        storage.write_bytes(child(folder, DOCUMENT), json.dumps(document).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved format, so that it opens in later releases."""
        checks = self.fitted.model.checks.members if self.fitted.model.checks else ()
        added = [type(each) for each in checks if not each.__module__.startswith("sdcor_spark.")]
        return unpickled, (*self._encoded(), dict(self.params), self.uid, added)

    @collection_paused()
    def _encoded(self) -> tuple[dict[str, Any], bytes]:
        state, arrays = packed(table_model(self.method).write(self.fitted))
        data = io.BytesIO()
        np.savez(data, **arrays)  # type: ignore[arg-type]
        document = {
            "format": FORMAT,
            "written_by": f"sdcor-spark {__version__}",
            "method": self.method.name,
            "checksum": _checksum(state, data.getvalue()),
            "state": state,
        }
        return document, data.getvalue()

    @classmethod
    def read(cls, storage: Storage, path: str) -> Self:
        """From a model's folder, or from the output folder that holds one."""
        folder = storage.qualify(path)
        if storage.exists(child(inside := child(folder, "model"), DOCUMENT)):
            folder = inside
        elif not storage.exists(child(folder, DOCUMENT)):
            raise InputError(
                f"There is no model at {path}: it has no {DOCUMENT}. A scan saves one in OUT/model."
            )
        try:
            document = json.loads(storage.read_bytes(child(folder, DOCUMENT)))
            fitted = _decoded(document, storage.read_bytes(child(folder, ARRAYS)), f"The model at {path}")
            metadata = json.loads(storage.read_bytes(child(folder, METADATA)))
            return cls(fitted, uid=metadata["uid"]).with_params(dict(metadata["paramMap"]))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, FileNotFoundError, zipfile.BadZipFile) as error:
            raise InputError(f"The model at {path} is damaged ({error}); restore it or fit again.") from None


def write_metadata(storage: Storage, folder: str, kind: str, uid: str, params: Mapping[str, Any]) -> None:
    """As pyspark.ml writes it, so that a saved pipeline finds the stage's class."""
    metadata = {
        "class": kind,
        "timestamp": round(time.time() * 1000),
        "sparkVersion": "",
        "uid": uid,
        "paramMap": dict(params),
        "defaultParamMap": {},
    }
    storage.write_bytes(child(folder, METADATA), json.dumps(metadata).encode() + b"\n")


def read_metadata(storage: Storage, path: str) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        return dict(json.loads(storage.read_bytes(child(storage.qualify(path), METADATA))))
    except (OSError, ValueError, TypeError):
        return {}


def is_ours(storage: Storage, path: str, names: list[str]) -> bool:
    """Whether a folder with these names in it is a model or an Estimator, and so may be replaced."""
    kind = read_metadata(storage, path).get("class", "")
    return set(names) <= {DOCUMENT, ARRAYS, "metadata"} and kind.startswith("sdcor_spark.")


def _scores(scorer: BatchScorer, table: ArrowTable) -> pa.Table:
    batches = table.batches(scorer.columns, most_rows=scorer.batch_rows)
    return pa.Table.from_batches(map(scorer, batches), scorer.schema)


def unpickled(
    document: dict[str, Any], arrays: bytes, params: dict[str, Any], uid: str, added_checks: list[type[Check]]
) -> SavedModel:
    """Pickles name this function, so it must stay where it is."""
    for check in added_checks:
        register(check)
    return SavedModel(_decoded(document, arrays, "The pickled model"), params, uid)


@collection_paused()
def _decoded(document: dict[str, Any], data: bytes, called: str) -> TableModel:
    if document["format"] > FORMAT:
        raise InputError(
            f"{called} has format {document['format']}, and this release reads up to {FORMAT}; "
            "upgrade sdcor-spark."
        )
    if document["checksum"] != _checksum(document["state"], data):
        raise ValueError("its checksum does not match")
    method = method_named(document["method"])
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        state = unpacked(document["state"], dict(arrays))
    for earlier in range(document["format"], FORMAT):
        state = MIGRATIONS[earlier](state, method.name)
    return table_model(method).read(state)


def _checksum(state: Any, data: bytes) -> int:
    return zlib.crc32(json.dumps(state).encode(), zlib.crc32(data))
