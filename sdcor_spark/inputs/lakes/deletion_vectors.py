"""Delta's deletion vectors, read in the task that reads their file, as the Delta protocol lays them out.

`deltalake` would expand all of a table's on the driver, and refuses to once a column has been widened.
"""

import base64
import io
import string
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import numpy as np

from sdcor_spark.core.arrays import Ints
from sdcor_spark.spark.direct.refusals import NeedsSpark, blaming
from sdcor_spark.storage.filesystems import Stores
from sdcor_spark.storage.paths import child

_Z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"
_BASE85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
_UUID_LETTERS = 20
_MAGIC = 1681511377
# From the Roaring format: how a bitmap with runs starts, and the most values that are listed one by one.
_HAS_RUNS = 12347
_MOST_LISTED = 4096


def file_of(descriptor: Mapping[str, Any], table: str) -> str | None:
    """None for a vector that the log itself holds."""
    kind, text = descriptor["storageType"], descriptor["pathOrInlineDv"]
    if kind == "u":
        folder, name = text[:-_UUID_LETTERS], UUID(bytes=_from_z85(text[-_UUID_LETTERS:]))
        return child(child(table, folder), f"deletion_vector_{name}.bin")
    return unquote(text) if kind == "p" else None


def deleted_rows(descriptor: Mapping[str, Any], table: str, stores: Stores) -> Callable[[], Ints]:
    if uri := file_of(descriptor, table):
        return partial(_in_file, stores, uri, descriptor["offset"] or 0, descriptor["sizeInBytes"])
    return partial(places_in, _from_z85(descriptor["pathOrInlineDv"]))


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(str.maketrans(_Z85, _BASE85)))


def _in_file(stores: Stores, uri: str, offset: int, size: int) -> Ints:
    with blaming(uri), stores.open(uri) as file:
        stored = file.read_at(size + 4, offset + 4)  # After its size, and with its checksum.
        if zlib.crc32(stored[:size]).to_bytes(4, "big") != stored[size:]:
            raise OSError("a deletion vector does not match its checksum")
    return places_in(stored[:size])


def places_in(vector: bytes) -> Ints:
    """Sorted. A vector is a 64-bit Roaring bitmap in its portable form, after a magic number."""
    stream = io.BytesIO(vector)

    def read(kind: str, count: int = 1) -> Ints:
        return np.frombuffer(stream.read(int(count) * np.dtype(kind).itemsize), kind).astype(np.int64)

    if read("<u4")[0] != _MAGIC:
        raise NeedsSpark("A deletion vector has an unknown format.")
    parts = [np.empty(0, np.int64)]
    for _ in range(read("<i8")[0]):
        high = read("<u4")[0] << 32
        parts += [high + low for low in _containers(read)]
    return np.concatenate(parts)


def _containers(read: Callable[..., Ints]) -> Iterator[Ints]:
    """The values of one 32-bit bitmap, in blocks that share their upper 16 bits."""

    def set_bits(size: int) -> Ints:
        return np.flatnonzero(np.unpackbits(read("u1", size).astype(np.uint8), bitorder="little"))

    cookie, count_less_one = read("<u2", 2)
    count = count_less_one + 1 if cookie == _HAS_RUNS else read("<u4")[0]
    with_runs = set(set_bits((count + 7) // 8)) if cookie == _HAS_RUNS else set()
    headers = read("<u2", 2 * count).reshape(-1, 2)
    if cookie != _HAS_RUNS or count >= 4:
        read("<u4", count)  # Where each block starts.
    for number, (key, values_less_one) in enumerate(headers):
        if number in with_runs:
            runs = read("<u2", 2 * read("<u2")[0]).reshape(-1, 2)
            values = np.concatenate([np.arange(start, start + more + 1) for start, more in runs])
        elif values_less_one < _MOST_LISTED:
            values = read("<u2", values_less_one + 1)
        else:
            values = set_bits(8192)
        yield (key << 16) + values
