"""The driver's own disks, and whatever is mounted there.

Hadoop's local file system is not used: it starts a process for each new file, copies when a rename fails,
and has no atomic swap.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.paths import Address, child, tidy

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class VolumeStorage(Storage):
    """A Databricks Volume: an object store that both Python and Spark know as `/Volumes/...`."""

    def __init__(self) -> None:
        super().__init__("")


class DiskStorage(Storage):
    def __init__(self) -> None:
        super().__init__("file:")
        self.renames_atomically = True

    def qualify(self, path: str) -> str:
        return f"file:{os.path.realpath(self._path(path))}"

    def _path(self, path: str) -> str:
        return tidy(os.path.abspath(os.path.expanduser(Address.of(path).path)))

    def exchange(self, first: str, second: str) -> bool:
        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
        one, other = os.fsencode(self._path(first)), os.fsencode(self._path(second))
        return renameat2 is not None and renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE) == 0

    def delete_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(self._path(folder))

    def copy_access(self, source: str, target: str) -> None:
        with suppress(OSError):  # Only a member may give a folder to a group.
            shutil.chown(self._path(target), group=os.stat(self._path(source)).st_gid)
        shutil.copystat(self._path(source), self._path(target))

    def flush(self, folder: str) -> None:
        for name in self.files(folder):
            with _opened(self._path(child(folder, name))) as descriptor:
                os.fsync(descriptor)


@contextmanager
def _opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
