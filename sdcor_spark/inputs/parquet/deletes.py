"""The places of a file's deleted rows, in forms that travel to a task and need only PyArrow there."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow.parquet as pq

from sdcor_spark.core.arrays import Ints
from sdcor_spark.spark.direct.refusals import blaming
from sdcor_spark.storage.filesystems import Stores


def packed(places: Ints) -> Callable[[], Ints]:
    return partial(_unpacked, zlib.compress(np.diff(np.unique(places), prepend=0).astype("<i8").tobytes(), 1))


def _unpacked(steps: bytes) -> Ints:
    return np.frombuffer(zlib.decompress(steps), "<i8").cumsum()


def in_delete_files(stores: Stores, data_file: str, delete_files: Sequence[str]) -> Ints:
    """Iceberg's position deletes. One file may list rows of many data files, and a row may be in two."""
    places = []
    for uri in delete_files:
        with blaming(uri), stores.open(uri) as file:
            rows = pq.read_table(file, columns=["pos"], filters=[("file_path", "=", data_file)])
            places.append(rows["pos"].to_numpy())
    return np.unique(np.concatenate(places))
