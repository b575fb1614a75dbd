"""Hadoop's settings for S3, and how far PyArrow can follow them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

S3_SCHEMES = ("s3", "s3a", "s3n")
S3A = "fs.s3a."
PROVIDER = "aws.credentials.provider"
KEYS = ("access.key", "secret.key", "session.token")
_FOLLOWED = {"endpoint", "endpoint.region", "connection.ssl.enabled", PROVIDER, *KEYS}
# Names that start so tune S3A. They change neither where a request goes, who signs it, nor what is stored.
_TUNING = (
    *("attempts.", "block.size", "buffer.dir", "change.detection.", "committer.", "connection."),
    *("directory.marker.", "downgrade.syncable.", "executor.capacity", "experimental.input.fadvise"),
    *("fast.upload", "impl", "input.", "list.version", "max.total.tasks", "multiobjectdelete."),
    *("multipart.", "paging.", "path.style.access", "prefetch.", "readahead.", "retry.", "socket."),
    *("threads.", "user.agent.prefix", "vectored."),
)
# Which connector a scheme has, and the keys that Spark copies from the environment for older connectors.
_NOT_FOR_S3A = tuple(
    f"fs.{scheme}.{name}"
    for scheme in ("s3", "s3n")
    for name in ("impl", "awsAccessKeyId", "awsSecretAccessKey")
)
_OWN_PACKAGES = ("org.apache.hadoop.fs.s3a.", "com.amazonaws.auth.", "software.amazon.awssdk.auth.")
# With no provider named: the keys if there are any, and else the AWS SDK's own search.
_ANY_CREDENTIALS = ("TemporaryAWS", "SimpleAWS", "Default")


@dataclass(frozen=True)
class S3Settings:
    """The `fs.s3*` settings of one session that differ from Hadoop's defaults. They may hold secrets."""

    given: Mapping[str, str] = field(default_factory=dict, repr=False)

    def of_bucket(self, bucket: str) -> dict[str, str]:
        """S3A's settings go by their short names, such as `endpoint`. Any other keeps its whole name."""
        own = f"{S3A}bucket.{bucket}."
        shared = {
            name.removeprefix(S3A): value
            for name, value in self.given.items()
            if not name.startswith(f"{S3A}bucket.")
        }
        overrides = {name[len(own) :]: value for name, value in self.given.items() if name.startswith(own)}
        # An empty value does not undo a rule for all buckets, such as encryption.
        overrides = {name: value for name, value in overrides.items() if value.strip() or name in _FOLLOWED}
        return {name: value.strip() for name, value in (shared | overrides).items() if value.strip()}

    def unfollowed(self, bucket: str) -> str | None:
        """The name of a setting that PyArrow is not known to honour, if there is one."""
        settings = self.of_bucket(bucket)
        for name in sorted(settings):
            if name not in _FOLLOWED and not name.startswith(_TUNING + _NOT_FOR_S3A):
                return name if name.startswith(("fs.", "hadoop.")) else S3A + name
        return S3A + PROVIDER if _credentials(settings) is None else None

    def options(self, bucket: str) -> dict[str, Any]:
        """Keywords for `S3FileSystem`."""
        settings = self.of_bucket(bucket)
        endpoint = endpoint_in(settings) or endpoint_in_environment()
        region = settings.get("endpoint.region")
        if endpoint and not region:
            region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "us-east-1")
        options = {"endpoint_override": endpoint, "region": region, **(_credentials(settings) or {})}
        return {name: value for name, value in options.items() if value}


def endpoint_in(settings: Mapping[str, str]) -> str:
    endpoint = settings.get("endpoint", "").rstrip("/")
    if endpoint in ("", "s3.amazonaws.com"):  # S3A's default, which stands for any region.
        return ""
    if "://" in endpoint:
        return endpoint
    return ("http://" if settings.get("connection.ssl.enabled") == "false" else "https://") + endpoint


def endpoint_in_environment() -> str:
    return (os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")).rstrip("/")


def _credentials(settings: Mapping[str, str]) -> dict[str, Any] | None:
    """What makes PyArrow sign as the first provider that answers would. None if nothing does."""
    key, secret, token = map(settings.get, KEYS)
    named = [_short_name(provider) for provider in settings.get(PROVIDER, "").split(",") if provider.strip()]
    for provider in named or _ANY_CREDENTIALS:
        if provider == "TemporaryAWS":
            if key and secret and token:
                return {"access_key": key, "secret_key": secret, "session_token": token}
        elif provider == "SimpleAWS":
            if key and secret:
                return {"access_key": key, "secret_key": secret}
        elif provider == "EnvironmentVariable":
            if "AWS_ACCESS_KEY_ID" in os.environ:
                return {}
        elif provider == "AnonymousAWS":
            return {"anonymous": True}
        elif provider in ("IAMInstance", "InstanceProfile"):
            return {} if _sdk_finds_only_the_machines_role() else None
        else:
            return {} if provider in ("Default", "DefaultAWSCredentialsProviderChain") else None
    return None


def _short_name(provider: str) -> str:
    """Anyone may give a class of their own the name of a known one."""
    name = provider.strip()
    return (
        name.rpartition(".")[2].removesuffix("CredentialsProvider") if name.startswith(_OWN_PACKAGES) else ""
    )


def _sdk_finds_only_the_machines_role() -> bool:
    variables = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_PROFILE")
    files = (
        os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        os.environ.get("AWS_CONFIG_FILE", "~/.aws/config"),
    )
    has_file = any(os.path.exists(os.path.expanduser(file)) for file in files)
    return not has_file and os.environ.keys().isdisjoint(variables)
