"""Files and folders at the addresses that Spark uses, on classic Spark and on Spark Connect."""

import os
from uuid import uuid4

from pyarrow import ArrowException
from pyarrow.fs import FileSystem
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.redact import redact
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.storage.arrow import ArrowStorage
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.disk import DiskStorage, VolumeStorage
from sdcor_spark.storage.paths import Address, child, escape_glob

__all__ = ["Storage", "require_shared", "storage_for"]


def storage_for(spark: SparkSession | None, path: str) -> Storage:
    """The storage that holds `path`.

    A path with no scheme is on Spark's default file system. On Connect, where that cannot be asked, and with
    no session, it is on this machine. Give Spark `storage.qualify(path)`, so that both mean the same place.
    """
    if not path:
        raise InputError("The path is empty. Give the path of a file or folder.")
    address = Address.of(path)
    if address.scheme == "file":
        if address.authority not in ("", "localhost"):
            raise InputError(f"{redact(path)} names a host. Write a local path as file:///folder/name.")
        return DiskStorage()
    on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
    if on_databricks and address.scheme in ("", "dbfs") and address.path.startswith("/Volumes/"):
        return VolumeStorage()
    try:
        if spark is None or is_connect(spark):
            return _through_arrow(address) if address.scheme else DiskStorage()
        return _through_hadoop(spark, path)
    except (OSError, ArrowException) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            redact(f"Cannot reach {path} ({cause}). Check the address, its connector and its credentials.")
        ) from None


def _through_hadoop(spark: SparkSession, path: str) -> Storage:
    from sdcor_spark.spark.hadoop import HadoopStorage  # A Connect client need not have Py4J.

    configuration = spark._jsparkSession.sessionState().newHadoopConf()
    if not Address.of(path).scheme:
        path = configuration.get("fs.defaultFS")
        if Address.of(path).scheme == "file":
            return DiskStorage()
    return HadoopStorage(spark._jvm, configuration, path)


def _through_arrow(address: Address) -> Storage:
    scheme = {"s3a": "s3", "s3n": "s3"}.get(address.scheme, address.scheme)
    return ArrowStorage(address, *FileSystem.from_uri(f"{scheme}://{address.authority}/"))


def require_shared(spark: SparkSession, folder: str, shown_as: str) -> None:
    """Refuse a folder that means one place here and another where Spark's tasks run."""
    storage = storage_for(spark, folder)
    probe = child(storage.qualify(folder), f"probe-{uuid4().hex}")
    storage.write_bytes(probe, b"shared")
    try:
        spark.read.text(escape_glob(probe)).collect()
    except Exception as error:
        # Any other failure, such as a lost connection, is not the path's fault.
        if probe.rpartition("/")[2] not in str(error):
            raise
        tasks = "Spark Connect server" if is_connect(spark) else "executors"
        raise InputError(
            f"This machine and the {tasks} do not see the same {redact(shown_as)}. "
            "Use storage that both reach, such as a shared mount, a Databricks Volume, HDFS or a bucket."
        ) from None
    finally:
        storage.delete(probe)
