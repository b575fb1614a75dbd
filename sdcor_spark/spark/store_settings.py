"""The Hadoop settings with which a session reaches its stores."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from pyspark.sql import SparkSession

from sdcor_spark.spark.conf import settings_under
from sdcor_spark.spark.failures import SPARK_ERRORS
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.storage.s3 import KEYS, PROVIDER, S3A, S3Settings

# A Hadoop credential store may hold any of S3A's secrets, the key that encrypts included.
_S3_NAMES = r"^(fs\.s3[an]?\.|hadoop\.security\.credential\.provider\.path$)"
# A Connect server tells what Hadoop's files set only if it is asked by name. These matter to its client.
_ASKED_OF_S3A = (
    *("endpoint", "endpoint.region", "connection.ssl.enabled"),
    *("encryption.algorithm", "server-side-encryption-algorithm", "acl.default"),
)
_ASKED_OF_EMR = ("fs.s3.enableServerSideEncryption", "fs.s3.cse.enabled", "fs.s3.canned.acl")
# For the other stores that a client reaches: how their settings start, and the one that encrypts.
_OTHER_STORES = {
    "gs": ("fs.gs.", "fs.gs.encryption.algorithm"),
    "abfs": ("fs.azure.", "fs.azure.encryption.encoded.client-provided-key"),
    "abfss": ("fs.azure.", "fs.azure.encryption.encoded.client-provided-key"),
}
_THEIR_CREDENTIALS = ("fs.gs.auth.", "fs.gs.impl", "fs.gs.project.id", "fs.azure.account.", "fs.azure.sas.")


class HadoopSettings:
    """Those of the session, or of the Java `configuration` with which it reads one table."""

    def __init__(self, spark: SparkSession, configuration: Any = None) -> None:
        self._spark, self._given = spark, configuration

    @cached_property
    def configuration(self) -> Any:
        """Only classic Spark has one."""
        return self._given or self._spark._jsparkSession.sessionState().newHadoopConf()

    def get(self, name: str) -> str | None:
        """None if it is not set, or if the session hides it."""
        if not is_connect(self._spark):
            return self.configuration.get(name)
        return self._on_session.get(name) or _in_server_files(self._spark, name)

    def connector(self, scheme: str) -> str | None:
        """The class with which Spark reaches addresses of this scheme. Connect shows only one that is set."""
        if is_connect(self._spark):
            return self.get(f"fs.{scheme}.impl")
        file_systems = self._spark._jvm.org.apache.hadoop.fs.FileSystem  # type: ignore[union-attr]
        with suppress(*SPARK_ERRORS):
            return file_systems.getFileSystemClass(scheme, self.configuration).getName()
        return None

    def s3(self, bucket: str) -> S3Settings:
        return S3Settings(self._for_client(bucket) if is_connect(self._spark) else self._s3_changes)

    def unfollowed_by_client(self, scheme: str) -> str | None:
        """A setting for GCS or Azure that a Connect client's own writes are not known to honour."""
        if scheme not in _OTHER_STORES:
            return None
        prefix, encryption = _OTHER_STORES[scheme]
        names = [encryption] if self.get(encryption) else sorted(self._on_session)
        return next(
            (name for name in names if name.startswith(prefix) and not name.startswith(_THEIR_CREDENTIALS)),
            None,
        )

    @cached_property
    def _s3_changes(self) -> dict[str, str]:
        defaults = self._spark._jvm.org.apache.hadoop.conf.Configuration(False)  # type: ignore[union-attr]
        defaults.addResource("core-default.xml")
        changed = self.configuration.getValByRegex(_S3_NAMES)
        changed.entrySet().removeAll(defaults.getValByRegex(_S3_NAMES).entrySet())
        return dict(changed)

    def _for_client(self, bucket: str) -> dict[str, str]:
        """A Connect server's credentials are its own, and so are the client's."""
        names = [prefix + name for prefix in (S3A, f"{S3A}bucket.{bucket}.") for name in _ASKED_OF_S3A]
        found = {name: value for name in names if (value := self.get(name))}
        found |= {name: "true" for name in _ASKED_OF_EMR if self.get(name) not in (None, "false")}
        found |= {name: value for name, value in self._on_session.items() if name.startswith("fs.s3")}
        return {name: value for name, value in found.items() if not _is_credential(name, value)}

    @cached_property
    def _on_session(self) -> dict[str, str]:
        shown = settings_under(self._spark, "fs.", "parquet.", "orc.", "spark.hadoop.")
        # Those without the prefix were set on the running session, and win.
        return {name.removeprefix("spark.hadoop."): shown[name] for name in sorted(shown, reverse=True)}


def _is_credential(name: str, value: str) -> bool:
    if name.endswith(PROVIDER):
        return not value.endswith(".AnonymousAWSCredentialsProvider")
    return name.endswith(KEYS) or ".assumed.role." in name


# A server reads its files once, and each question costs a round trip.
_answers: WeakKeyDictionary[SparkSession, dict[str, str | None]] = WeakKeyDictionary()


def _in_server_files(spark: SparkSession, name: str) -> str | None:
    answers = _answers.setdefault(spark, {})
    if name not in answers:
        value = None
        with suppress(*SPARK_ERRORS):
            value = spark.sql(f"SET `{name.replace('`', '')}`").collect()[0][1]
        answers[name] = None if value == "<undefined>" else value
    return answers[name]
