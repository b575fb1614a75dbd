"""Parquet files at Spark's addresses, as PyArrow reaches them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem, LocalFileSystem
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.redact import redact
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.storage.paths import Address

# Every column that is read gets a buffer. Large ones save requests to a store, small ones save memory.
_ALL_BUFFERS = 32 << 20
_SMALLEST_BUFFER = 32 << 10
_LARGEST_BUFFER = 4 << 20
_CHECKSUMS = {"page_checksum_verification": True} if int(pa.__version__.split(".")[0]) >= 15 else {}


class Doubt(Exception):
    """PyArrow might not give what Spark would. The message is a sentence that says why."""


def locate(uri: str) -> tuple[FileSystem, str]:
    """The file system that holds `uri`, and the path on it."""
    address = Address.of(uri)
    if address.scheme == "file":
        return LocalFileSystem(), address.path
    if address.scheme == "dbfs":
        mount = "" if address.path.startswith("/Volumes/") else "/dbfs"
        return LocalFileSystem(), mount + address.path
    filesystem, root = _remote(address.scheme, address.authority)
    return filesystem, root.rstrip("/") + address.path


@cache
def _remote(scheme: str, authority: str) -> tuple[FileSystem, str]:
    return FileSystem.from_uri(f"{'s3' if scheme in ('s3a', 's3n') else scheme}://{authority}/")


def may_have_own_endpoint(spark: SparkSession, uri: str) -> bool:
    """Whether Spark may use another S3 service, while PyArrow would ask Amazon for a stranger's bucket."""
    address = Address.of(uri)
    if not address.scheme.startswith("s3"):
        return False
    if is_connect(spark):  # It does not show Hadoop's settings.
        return True
    settings = spark._jsparkSession.sessionState().newHadoopConf()
    endpoint = settings.get(f"fs.s3a.bucket.{address.authority}.endpoint") or settings.get("fs.s3a.endpoint")
    return bool(endpoint) and not endpoint.rstrip("/").endswith(".amazonaws.com")


def open_file(uri: str) -> pa.NativeFile:
    filesystem, path = locate(uri)
    return filesystem.open_input_file(path)


def as_parquet(file: pa.NativeFile, columns: int) -> pq.ParquetFile:
    """A reader that streams `columns` columns page by page, however large a row group is."""
    buffer = min(max(_ALL_BUFFERS // max(columns, 1), _SMALLEST_BUFFER), _LARGEST_BUFFER)
    return pq.ParquetFile(
        file,
        buffer_size=buffer,
        pre_buffer=False,
        # Nanoseconds, the default, overflow outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
        **_CHECKSUMS,
    )


@contextmanager
def blaming(uri: str) -> Iterator[None]:
    """Turn a failure to read into an InputError that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
        raise InputError(
            redact(f"Cannot read {uri} ({cause}). If the file is cut short or damaged, restore or remove it.")
        ) from None
