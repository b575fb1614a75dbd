"""From an address as Spark spells it to PyArrow's file system, on the driver and in tasks."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, TypeVar

from pyarrow import fs

from sdcor_spark.storage.paths import Address

S3_SCHEMES = ("s3", "s3a", "s3n")
# PyArrow would ignore these S3A settings, and with them the owner's rules for the bucket.
_ONLY_IN_S3A = (
    "encryption.algorithm",
    "server-side-encryption-algorithm",
    "assumed.role.arn",
    "acl.default",
    "proxy.host",
)
_FOLLOWED = ("endpoint", "endpoint.region", "connection.ssl.enabled", "aws.credentials.provider")
KEYS = ("access.key", "secret.key", "session.token")
S3A_NAMES = rf"^fs\.s3a\.(bucket\..+\.)?({'|'.join(_ONLY_IN_S3A + _FOLLOWED + KEYS)})$"

T = TypeVar("T")
_s3a: Mapping[str, str] = {}


def use_s3a_settings(settings: Mapping[str, str]) -> None:
    """From now on, this process reaches S3 as a session with these `fs.s3a.*` settings does."""
    global _s3a
    _s3a = settings


def with_s3a_settings(work: Callable[..., T]) -> Callable[..., T]:
    """`work`, to be run in a task, where it reaches S3 as this process does."""
    return partial(_under, _s3a, work)


def _under(settings: Mapping[str, str], work: Callable[..., T], *arguments: Any) -> T:
    use_s3a_settings(settings)
    return work(*arguments)


def needs_s3a(bucket: str) -> bool:
    return any(_setting(bucket, name) for name in _ONLY_IN_S3A)


def _setting(bucket: str, name: str) -> str:
    return _s3a.get(f"fs.s3a.bucket.{bucket}.{name}") or _s3a.get(f"fs.s3a.{name}", "")


def s3_options(bucket: str) -> dict[str, Any]:
    """Keywords for `S3FileSystem`. Keys that S3A's settings lack are left to the AWS SDK's own search."""
    variable = os.environ.get
    endpoint = _setting(bucket, "endpoint")
    if endpoint == "s3.amazonaws.com":  # S3A's default, which stands for any region.
        endpoint = ""
    if endpoint and "://" not in endpoint:
        endpoint = (
            "http://" if _setting(bucket, "connection.ssl.enabled") == "false" else "https://"
        ) + endpoint
    endpoint = endpoint or variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL", "")
    region = _setting(bucket, "endpoint.region")
    if endpoint and not region:
        region = variable("AWS_REGION") or variable("AWS_DEFAULT_REGION", "us-east-1")
    options: dict[str, Any] = {"endpoint_override": endpoint.rstrip("/"), "region": region}
    if _setting(bucket, "aws.credentials.provider").endswith(".AnonymousAWSCredentialsProvider"):
        options["anonymous"] = True
    elif _setting(bucket, "access.key") and _setting(bucket, "secret.key"):
        for name in KEYS:
            options[name.replace(".", "_")] = _setting(bucket, name)
    return {name: value for name, value in options.items() if value}


def locate(uri: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path on it."""
    scheme, authority, path = Address.of(uri)
    if scheme in ("", "file"):
        return fs.LocalFileSystem(), path
    if scheme == "dbfs":
        return fs.LocalFileSystem(), path if path.startswith("/Volumes/") else f"/dbfs{path}"
    if scheme in S3_SCHEMES and (options := s3_options(authority)):
        return _s3(authority, **options), authority + path
    filesystem, root = _remote("s3" if scheme in S3_SCHEMES else scheme, authority)
    return filesystem, root.rstrip("/") + path


@cache
def _s3(bucket: str, region: str | None = None, **options: Any) -> fs.FileSystem:
    return fs.S3FileSystem(region=region or fs.resolve_s3_region(bucket), **options)


@cache
def _remote(scheme: str, authority: str) -> tuple[fs.FileSystem, str]:
    return fs.FileSystem.from_uri(f"{scheme}://{authority}/")
