"""Parquet files at Spark's addresses, as PyArrow reaches them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import s3a_settings
from sdcor_spark.storage.filesystems import S3_SCHEMES, locate, needs_s3a, s3_options, use_s3a_settings
from sdcor_spark.storage.paths import Address
from sdcor_spark.storage.read_ahead import ReadAhead

# Every column that is read gets a buffer. Large ones save requests to a store, small ones save memory.
_ALL_BUFFERS = 32 << 20
_SMALLEST_BUFFER = 32 << 10
_LARGEST_BUFFER = 4 << 20
_CHECKSUMS = {"page_checksum_verification": True} if int(pa.__version__.split(".")[0]) >= 15 else {}


class NeedsSpark(Exception):
    """PyArrow might not give what Spark would. The message is a sentence that says why."""


def may_have_own_endpoint(spark: SparkSession, uri: str) -> bool:
    """Whether Spark may reach a bucket in a way of its own, while PyArrow would ask for a stranger's."""
    scheme, bucket, _ = Address.of(uri)
    if scheme not in S3_SCHEMES:
        return False
    use_s3a_settings(s3a_settings(spark))
    # A Connect server does not show what Hadoop's own files set.
    return needs_s3a(bucket) or (is_connect(spark) and "endpoint_override" not in s3_options(bucket))


def open_file(uri: str) -> pa.NativeFile:
    filesystem, path = locate(uri)
    file = filesystem.open_input_file(path)
    return file if filesystem.type_name == "local" else pa.PythonFile(ReadAhead(file), "r")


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
        # PyArrow gives a bucket's answer no errno.
        refused = getattr(error, "errno", None) or "AWS Error" in cause
        advice = "" if refused else " If the file is cut short or damaged, restore or remove it."
        raise InputError(f"Cannot read {uri} ({cause}).{advice}") from None
