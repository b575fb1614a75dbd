"""PyArrow reaches a store in Spark's place only where it is known to get there as Spark would."""

from __future__ import annotations

import os
from typing import Any

import pyarrow as pa
from pyarrow import fs
from pyspark.sql import SparkSession

from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.store_settings import HadoopSettings
from sdcor_spark.storage.filesystems import VOLUMES, locate
from sdcor_spark.storage.paths import Address
from sdcor_spark.storage.s3 import (
    PROVIDER,
    S3_SCHEMES,
    S3A,
    S3Settings,
    endpoint_in,
    endpoint_in_environment,
)

# None is a scheme for which Spark has no connector, so that there is no way of Spark's to differ from.
_PLAIN_DISKS = (
    None,
    "org.apache.hadoop.fs.LocalFileSystem",
    "org.apache.hadoop.fs.RawLocalFileSystem",
    "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem",
)
_S3A_CONNECTOR = "org.apache.hadoop.fs.s3a.S3AFileSystem"
_PARQUET_ENCRYPTION = "parquet.crypto.factory.class"
_UMASK = "fs.permissions.umask-mode"


class StoreAccess:
    """For one session, or for the Java Hadoop `configuration` with which it reads one table."""

    def __init__(self, spark: SparkSession, configuration: Any = None, disks_only: bool = False) -> None:
        self._spark, self._hadoop = spark, HadoopSettings(spark, configuration)
        self._disks_only = disks_only
        self._allowed: dict[tuple[str, str], S3Settings] = {}

    def locate(self, uri: str) -> tuple[fs.FileSystem, str]:
        """Raises NeedsSpark unless it is the same store, with the same rights and rules."""
        settings = self.settings_for(uri)
        try:
            return locate(uri, settings)
        except (OSError, pa.ArrowException):
            raise NeedsSpark.to_reach(uri) from None

    def locate_output(self, uri: str) -> tuple[fs.FileSystem, str]:
        is_bucket = Address.of(uri).scheme in S3_SCHEMES
        if not is_bucket and self._hadoop.get(_UMASK) not in (None, "022"):
            raise _unfollowed(_UMASK)
        return self.locate(uri)

    def settings_for(self, uri: str) -> S3Settings:
        """What a library needs to reach `uri`, which is nothing outside S3. Raises as `locate` does."""
        scheme, authority, path = Address.of(uri)
        is_mounted = scheme == "dbfs" or (not scheme and path.startswith(VOLUMES))
        if is_mounted and "DATABRICKS_RUNTIME_VERSION" in os.environ:
            scheme = "mounted"  # Databricks serves these to Python with the user's own rights.
        if (scheme, authority) not in self._allowed:
            self._allowed[scheme, authority] = self._checked(scheme, authority)
        return self._allowed[scheme, authority]

    def _checked(self, scheme: str, authority: str) -> S3Settings:
        if self._hadoop.get(_PARQUET_ENCRYPTION):
            raise _unfollowed(_PARQUET_ENCRYPTION)
        if scheme == "mounted":
            return S3Settings()
        if scheme in ("", "file"):
            self._require_plain_disk(scheme)
            return S3Settings()
        if is_connect(self._spark) or self._disks_only:
            raise NeedsSpark(f"PyArrow cannot reach {scheme}: storage by settings that Spark does not show.")
        connector = self._hadoop.connector(scheme)
        if scheme in S3_SCHEMES and connector in (None, _S3A_CONNECTOR):
            return self._followed(authority, has_connector=connector is not None)
        if connector is not None or scheme == "dbfs":
            raise NeedsSpark(f"PyArrow cannot reach {scheme}: storage as Spark's connector does.")
        return S3Settings()

    def _require_plain_disk(self, scheme: str) -> None:
        # It always has a value, unless the session hides its settings.
        default = self._hadoop.get("fs.defaultFS")
        if default is None:
            raise NeedsSpark("The session does not show how it reaches its disks.")
        if not scheme and Address.of(default).scheme != "file":
            raise NeedsSpark("A file's address has no scheme, and Spark's default file system is no disk.")
        if self._hadoop.connector("file") not in _PLAIN_DISKS:
            raise _unfollowed("fs.file.impl")

    def _followed(self, bucket: str, has_connector: bool) -> S3Settings:
        settings = self._hadoop.s3(bucket)
        if has_connector:
            # Left at its default too, since S3A looks for credentials in fewer places than PyArrow.
            settings = S3Settings({S3A + PROVIDER: self._hadoop.get(S3A + PROVIDER) or "", **settings.given})
            if endpoint_in_environment() and not endpoint_in(settings.of_bucket(bucket)):
                raise NeedsSpark("PyArrow would take its endpoint from AWS_ENDPOINT_URL, and S3A might not.")
        if name := settings.unfollowed(bucket):
            raise _unfollowed(name)
        return settings


def _unfollowed(setting: str) -> NeedsSpark:
    return NeedsSpark(f"PyArrow does not follow the setting {setting}.")
