"""File systems, publishing a folder, and the saved model's format. Nothing here needs Spark."""

import os
from collections.abc import Callable

from pyarrow import ArrowException

from sdcor_spark.errors import InputError
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.disk import DiskStorage, VolumeStorage
from sdcor_spark.storage.paths import Address


def storage_at(path: str, connect: Callable[[str], Storage | None] = lambda path: None) -> Storage:
    """The storage that holds `path`: what `connect` gives, or else this machine's disk or PyArrow's."""
    if not path:
        raise InputError("The path is empty. Give the path of a file or folder.")
    scheme, authority, inside = Address.of(path)
    if scheme == "file":
        if authority not in ("", "localhost"):
            raise InputError(f"{path} names a host. Write a local path as file:///folder/name.")
        return DiskStorage()
    if (
        "DATABRICKS_RUNTIME_VERSION" in os.environ
        and scheme in ("", "dbfs")
        and inside.startswith("/Volumes/")
    ):
        return VolumeStorage()
    try:
        return connect(path) or (Storage(path) if scheme else DiskStorage())
    except (OSError, ArrowException) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot reach {path} ({cause}). Check the address, its connector and its credentials."
        ) from None
