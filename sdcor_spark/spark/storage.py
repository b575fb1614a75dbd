"""Storage as a session sees it: with its default file system, its connectors and its S3A settings."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from uuid import uuid4

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.storage import storage_at
from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.filesystems import KEYS, S3_SCHEMES, S3A_NAMES, use_s3a_settings
from sdcor_spark.storage.paths import Address, child, escape_glob
from sdcor_spark.storage.staging import staged

__all__ = ["Storage", "s3a_settings", "staged_for", "storage_for"]

_AWS_VARIABLES = {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_REGION"}


def storage_for(spark: SparkSession | None, path: str) -> Storage:
    """The storage that holds `path`.

    A path with no scheme is on Spark's default file system. On Connect, where that cannot be asked, and with
    no session, it is on this machine. Give Spark `storage.qualify(path)`, so that both mean the same place.
    """
    if Address.of(path).scheme in S3_SCHEMES:
        use_s3a_settings(s3a_settings(spark) if spark else {})
    if spark is None or is_connect(spark):
        return storage_at(path)
    return storage_at(path, partial(_through_hadoop, spark))


def _through_hadoop(spark: SparkSession, path: str) -> Storage | None:
    from sdcor_spark.spark.hadoop import HadoopStorage, has_connector  # A Connect client may lack Py4J.

    configuration, scheme = spark._jsparkSession.sessionState().newHadoopConf(), Address.of(path).scheme
    if not scheme:
        path = configuration.get("fs.defaultFS")
        if Address.of(path).scheme == "file":
            return None
    arrow_is_set_up = scheme in S3_SCHEMES and _AWS_VARIABLES & os.environ.keys()
    if arrow_is_set_up and not has_connector(spark._jvm, configuration, scheme):
        return None
    return HadoopStorage(spark._jvm, configuration, path)


def s3a_settings(spark: SparkSession) -> dict[str, str]:
    """With the keys, on classic Spark. A Connect server's keys are its own, and it may mask them."""
    if not is_connect(spark):
        found = spark._jsparkSession.sessionState().newHadoopConf().getValByRegex(S3A_NAMES)
        return dict(found)
    shown: dict[str, str] = {}
    with suppress(PySparkException, AttributeError):  # A serverless session hides its settings, as 3.5 does.
        shown = spark.conf.getAll
    # Those without the prefix were set on the running session, and win.
    named = {name.removeprefix("spark.hadoop."): shown[name] for name in sorted(shown, reverse=True)}
    return {
        name: text for name, text in named.items() if re.match(S3A_NAMES, name) and not name.endswith(KEYS)
    }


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
