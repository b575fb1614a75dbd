"""A saved model: versioned JSON plus arrays, never pickle."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from sdcor_spark import __version__
from sdcor_spark.core.detector import Detector
from sdcor_spark.core.state import from_state, to_state
from sdcor_spark.errors import InputError
from sdcor_spark.methods import method_named
from sdcor_spark.redact import redact
from sdcor_spark.settings import Settings
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.table.model import TableModel

FORMAT = 1
DOCUMENT = "model.json"
ARRAYS = "arrays.npz"
# Where pyspark.ml looks for a stage's class and Params.
METADATA = "metadata/part-00000"


def save_fitted(spark: SparkSession | None, fitted: TableModel, folder: str) -> None:
    state, arrays = to_state(fitted)
    packed = io.BytesIO()
    np.savez(packed, **arrays)  # type: ignore[arg-type]
    document = {
        "format": FORMAT,
        "written_by": f"sdcor-spark {__version__}",
        "method": fitted.model.detector.name,
        "checksum": _checksum(state, packed.getvalue()),
        "state": state,
    }
    storage = storage_for(spark, folder)
    storage.write_bytes(child(folder, ARRAYS), packed.getvalue())
    storage.write_bytes(child(folder, DOCUMENT), json.dumps(document).encode())


def load_fitted(spark: SparkSession | None, path: str) -> TableModel:
    storage, shown = storage_for(spark, path), redact(path)
    folder = storage.qualify(path)
    if not storage.exists(child(folder, DOCUMENT)):
        raise InputError(
            f"There is no model at {shown}: it has no {DOCUMENT}. A scan saves one in OUT/model."
        )
    try:
        document = json.loads(storage.read_bytes(child(folder, DOCUMENT)))
        if document["format"] > FORMAT:
            raise InputError(
                f"The model at {shown} has format {document['format']}, and this release reads "
                f"up to {FORMAT}; upgrade sdcor-spark."
            )
        packed = storage.read_bytes(child(folder, ARRAYS))
        if document["checksum"] != _checksum(document["state"], packed):
            raise ValueError("its checksum does not match")
        method = method_named(document["method"])
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            return from_state(
                TableModel,
                document["state"],
                dict(arrays),
                {Detector: method, Settings: method.settings_class},
            )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The model at {shown} is damaged ({redact(str(error))}); restore it or fit again."
        ) from None


def _checksum(state: Any, packed: bytes) -> int:
    return zlib.crc32(json.dumps(state).encode(), zlib.crc32(packed))
