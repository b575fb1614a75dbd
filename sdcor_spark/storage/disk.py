"""The driver's own disks, and whatever is mounted there.

Hadoop's local file system is not used: it starts a process for each new file, copies when a rename fails,
and has neither locks nor an atomic swap.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.paths import Address, tidy

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class DiskStorage(Storage):
    renames_atomically = True

    def qualify(self, path: str) -> str:
        return f"file:{os.path.realpath(self.on_disk(path))}"

    def on_disk(self, path: str) -> Path:
        absolute = os.path.abspath(os.path.expanduser(Address.of(path).path))
        return Path(tidy(absolute))

    def exists(self, path: str) -> bool:
        return self.on_disk(path).exists()

    def is_dir(self, path: str) -> bool:
        return self.on_disk(path).is_dir()

    def _children(self, path: str) -> Names:
        return os.listdir(self.on_disk(path))

    def _descendants(self, path: str) -> Names:
        top = self.on_disk(path)
        entries = (entry for entry in top.rglob("*") if entry.is_symlink() or not entry.is_dir())
        return [entry.relative_to(top).as_posix() for entry in entries]

    def read_bytes(self, path: str, limit: int | None = None) -> bytes:
        with self.on_disk(path).open("rb") as file:
            return file.read(limit)

    def write_bytes(self, path: str, data: bytes) -> None:
        file = self.on_disk(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        _drop_checksum(file)
        file.write_bytes(data)

    def make_dir(self, path: str) -> None:
        self.on_disk(path).mkdir(parents=True, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        if self.exists(target):
            raise FileExistsError(f"{target} exists")
        self.on_disk(source).rename(self.on_disk(target))
        _drop_checksum(self.on_disk(source))
        _drop_checksum(self.on_disk(target))

    def delete(self, path: str) -> None:
        entry = self.on_disk(path)
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)
        _drop_checksum(entry)

    def delete_if_empty(self, path: str) -> None:
        with suppress(OSError):
            self.on_disk(path).rmdir()

    def exchange(self, first: str, second: str) -> bool:
        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
        one, other = bytes(self.on_disk(first)), bytes(self.on_disk(second))
        return renameat2 is not None and renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE) == 0

    @contextmanager
    def lock(self, folder: str, *, wait: bool) -> Iterator[bool]:
        with ExitStack() as stack:
            held = False
            # Someone else holds it, or the file system (NFS) or the platform (Windows) cannot lock a folder.
            with suppress(OSError, ImportError):
                import fcntl

                descriptor = stack.enter_context(_opened(self.on_disk(folder)))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            yield held

    def copy_access(self, source: str, target: str) -> None:
        with suppress(OSError):  # Only a member may give a folder to a group.
            shutil.chown(self.on_disk(target), group=self.on_disk(source).stat().st_gid)
        shutil.copystat(self.on_disk(source), self.on_disk(target))

    def flush(self, folder: str) -> None:
        for name in self._descendants(folder):
            with _opened(self.on_disk(folder) / name) as descriptor:
                os.fsync(descriptor)


class VolumeStorage(DiskStorage):
    """A Databricks Volume: an object store that both Python and Spark know as `/Volumes/...`."""

    renames_atomically = False
    lock = Storage.lock
    copy_access = Storage.copy_access

    def qualify(self, path: str) -> str:
        return str(self.on_disk(path))


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _drop_checksum(file: Path) -> None:
    """Spark refuses to read a file that lies beside the checksum of an earlier one."""
    checksum = file.with_name(f".{file.name}.crc")
    if os.path.lexists(checksum):
        checksum.unlink(missing_ok=True)
