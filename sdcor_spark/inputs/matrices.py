"""MATLAB and NumPy files that hold a matrix `X` and perhaps labels `y`. The driver reads them whole."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input
from sdcor_spark.inputs.failures import needed
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.storage import storage_for

LABEL = "label"
MAX_VALUES = 50_000_000
MAX_BYTES = 512 << 20
_TOO_LARGE = "Save it as Parquet, which has no limit."

# A file's variables: the shape of each, known without loading it, and a function that loads one.
Variables = tuple[Mapping[str, tuple[int, ...]], Callable[[str], Any]]


def open_matrix(files: Files, format: str) -> Input:
    if len(files.uris) > 1:
        raise InputError(f"{files.source} holds {len(files.uris)} {format} files. Give one of them.")
    size = sum(row[0] for row in files.load("binaryFile", {}).select("length").collect())
    if size > MAX_BYTES:
        raise InputError(
            f"{files.source} is over the {MAX_BYTES >> 20} MiB limit of a {format} file. {_TOO_LARGE}"
        )
    uri = unquote(files.uris[0])
    table = decode(storage_for(files.spark, uri).read_bytes(uri), format, files.source)
    return Input(_to_spark(files.spark, table), format, label=LABEL if LABEL in table else None)


def decode(data: bytes, format: str, file: str) -> pd.DataFrame:
    """Columns f0, f1, ... from `X`, and `label` from `y`."""
    from scipy.io.matlab import MatReadError

    try:
        shapes, load = (_npz if format == "npz" else _mat)(io.BytesIO(data))
        matrix, labels = (_variable(shapes, load, name, file) for name in ("X", "y"))
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        EOFError,
        IndexError,
        TypeError,
        MatReadError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{file} is truncated, corrupt or not a {format} file ({error}).") from None
    if matrix is None:
        raise InputError(f"{file} has no variable X. It holds: {', '.join(shapes) or 'nothing'}.")
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"X in {file} has shape {matrix.shape}. It must be rows by columns, and not empty.")
    table = pd.DataFrame(matrix).add_prefix("f")
    if labels is not None:
        if labels.size != len(table) or max(labels.shape, default=1) != labels.size:
            raise InputError(f"y in {file} has shape {labels.shape}, but X has {len(table):,} rows.")
        table[LABEL] = labels.ravel()
    return table


def _variable(
    shapes: Mapping[str, tuple[int, ...]], load: Callable[[str], Any], wanted: str, file: str
) -> np.ndarray | None:
    name = next((name for name in (wanted, wanted.swapcase()) if name in shapes), None)
    if name is None:
        return None
    if math.prod(shapes[name]) > MAX_VALUES:
        raise InputError(f"{name} in {file} is over the limit of {MAX_VALUES:,} values. {_TOO_LARGE}")
    values = load(name)
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} in {file} is not a matrix of real numbers. Save it as one.")
    if values.dtype.kind == "u" and values.max(initial=0) > np.iinfo(np.int64).max:
        raise InputError(f"{name} in {file} holds integers of more than 63 bits. Save it as Parquet.")
    # Spark has no unsigned, half-precision or big-endian numbers.
    return values.astype({"b": bool, "f": np.float64}.get(values.dtype.kind, np.int64), copy=False)


def _npz(stream: io.BytesIO) -> Variables:
    archive = zipfile.ZipFile(stream)
    headers = {}
    for member in archive.namelist():
        with archive.open(member) as entry:
            old = np.lib.format.read_magic(entry) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            headers[member.removesuffix(".npy")] = read_header(entry)

    def load(name: str) -> np.ndarray | None:
        if headers[name][2].kind not in "biuf":  # Objects are pickles, which can run code.
            return None
        return np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)

    return {name: header[0] for name, header in headers.items()}, load


def _mat(stream: io.BytesIO) -> Variables:
    from scipy.io.matlab import loadmat, matfile_version, whosmat

    if matfile_version(stream)[0] == 2:
        return _mat_hdf5(stream)
    shapes = {name: shape for name, shape, _ in whosmat(stream)}
    return shapes, lambda name: loadmat(stream, variable_names=[name])[name]


def _mat_hdf5(stream: io.BytesIO) -> Variables:
    h5py = needed("h5py", "MATLAB v7.3")
    file = h5py.File(stream, "r")

    def load(name: str) -> np.ndarray | None:
        found = file[name]
        plain = isinstance(found, h5py.Dataset) and not found.external and not found.is_virtual
        if not plain or found.attrs.get("MATLAB_class") == b"char":
            return None
        # MATLAB stores columns first, and an empty matrix as its dimensions.
        return np.empty((0, 0)) if found.attrs.get("MATLAB_empty") else found[()].T

    names = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
    return {name: getattr(file[name], "shape", ()) for name in names}, load


def _to_spark(spark: SparkSession, table: pd.DataFrame) -> DataFrame:
    if not spark.version.startswith("3."):
        return spark.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))
    # Without Arrow, Spark 3.5 makes a Python object of every value.
    with configured(spark, {"spark.sql.execution.arrow.pyspark.enabled": "true"}):
        return spark.createDataFrame(table)
