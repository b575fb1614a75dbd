"""Storage as a session sees it: with its default file system, its connectors and its S3A settings."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from uuid import uuid4

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.store_settings import HadoopSettings
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.paths import Address, child, escape_glob
from sdcor_spark.storage.s3 import S3_SCHEMES
from sdcor_spark.storage.staging import staged

__all__ = ["Storage", "staged_for", "storage_for"]

_AWS_VARIABLES = {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_REGION"}


def storage_for(spark: SparkSession | None, path: str) -> Storage:
    """The storage that holds `path`.

    A path with no scheme is on Spark's default file system. On Connect, where that cannot be asked, and with
    no session, it is on this machine. Give Spark `storage.qualify(path)`, so that both mean the same place.
    """
    return storage_at(path) if spark is None else storage_at(path, partial(_connected, spark))


def _connected(spark: SparkSession, path: str) -> Storage | None:
    hadoop, (scheme, bucket, _) = HadoopSettings(spark), Address.of(path)
    if is_connect(spark):
        if scheme in S3_SCHEMES:
            return Storage(path, hadoop.s3(bucket))
        return Storage(path, unfollowed=hadoop.unfollowed_by_client(scheme)) if scheme else None
    if not scheme:
        path = hadoop.get("fs.defaultFS") or "file:"
        if Address.of(path).scheme == "file":
            return None
    arrow_is_set_up = scheme in S3_SCHEMES and _AWS_VARIABLES & os.environ.keys()
    if arrow_is_set_up and not hadoop.connector(scheme):
        return Storage(path, hadoop.s3(bucket))
    from sdcor_spark.spark.hadoop import HadoopStorage  # A Connect client may lack Py4J.

    return HadoopStorage(spark._jvm, hadoop.configuration, path)


@contextmanager
def staged_for(
    spark: SparkSession | None, path: str, *, overwrite: bool, is_ours: Callable[[Names], bool]
) -> Iterator[str]:
    """`staged`, for a folder that Spark's tasks must see too."""
    with staged(storage_for(spark, path), path, overwrite=overwrite, is_ours=is_ours) as folder:
        if spark is not None and _may_see_another(spark, folder):
            require_shared(spark, folder, path)
        yield folder


def _may_see_another(spark: SparkSession, folder: str) -> bool:
    """Executors on other machines would each write to a disk of their own, and the rows would be lost."""
    return is_connect(spark) or (
        folder.startswith("file:") and not str(spark.sparkContext.master).startswith("local")
    )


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
            f"This machine and the {tasks} do not see the same {shown_as}. "
            "Use storage that both reach, such as a shared mount, a Databricks Volume, HDFS or a bucket."
        ) from None
    finally:
        storage.delete(probe)
