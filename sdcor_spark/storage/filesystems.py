"""From an address as Spark spells it to PyArrow's file system, on the driver and in tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import pyarrow as pa
from pyarrow import fs

from sdcor_spark.storage.paths import Address
from sdcor_spark.storage.read_ahead import ReadAhead
from sdcor_spark.storage.s3 import S3_SCHEMES, S3Settings

# A URI -> the file system that holds it, and the path on that.
Locate = Callable[[str], tuple[fs.FileSystem, str]]
VOLUMES = "/Volumes/"


class Stores:
    """The file systems that hold some files. The driver finds them, and tasks can reach no others."""

    def __init__(self, uris: Iterable[str], locate: Locate) -> None:
        self._roots: dict[tuple[str, str, bool], tuple[fs.FileSystem, str]] = {}
        for uri in uris:
            address = Address.of(uri)
            if _store_of(address) not in self._roots:
                filesystem, path = locate(uri)
                self._roots[_store_of(address)] = filesystem, path.removesuffix(address.path)

    @property
    def is_remote(self) -> bool:
        return any(filesystem.type_name != "local" for filesystem, _ in self._roots.values())

    def locate(self, uri: str) -> tuple[fs.FileSystem, str]:
        address = Address.of(uri)
        filesystem, prefix = self._roots[_store_of(address)]
        return filesystem, prefix + address.path

    def open(self, uri: str) -> pa.NativeFile:
        filesystem, path = self.locate(uri)
        file = filesystem.open_input_file(path)
        return file if filesystem.type_name == "local" else pa.PythonFile(ReadAhead(file), "r")


def _store_of(address: Address) -> tuple[str, str, bool]:
    # Databricks mounts its Volumes apart from the rest of dbfs:.
    return address.scheme, address.authority, address.path.startswith(VOLUMES)


def locate(uri: str, s3: S3Settings | None = None) -> tuple[fs.FileSystem, str]:
    """With this process's own credentials, wherever the settings give none."""
    scheme, authority, path = Address.of(uri)
    if scheme in ("", "file"):
        return fs.LocalFileSystem(), path
    if scheme == "dbfs":
        return fs.LocalFileSystem(), path if path.startswith(VOLUMES) else f"/dbfs{path}"
    if scheme in S3_SCHEMES:
        return _s3(authority, **(s3 or S3Settings()).options(authority)), authority + path
    filesystem, root = _remote(scheme, authority)
    return filesystem, root.rstrip("/") + path


@lru_cache
def _s3(bucket: str, region: str | None = None, **options: Any) -> fs.FileSystem:
    return fs.S3FileSystem(region=region or fs.resolve_s3_region(bucket), **options)


@lru_cache
def _remote(scheme: str, authority: str) -> tuple[fs.FileSystem, str]:
    return fs.FileSystem.from_uri(f"{scheme}://{authority}/")
