"""What every kind of storage offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from sdcor_spark.storage.paths import Address, alternatives, child, is_glob, name_matches

Names = list[str]


class Storage(ABC):
    """One file system, seen from the driver. Methods take any spelling of a path, and fail with OSError."""

    renames_atomically = False

    @abstractmethod
    def qualify(self, path: str) -> str:
        """The canonical URI, which Spark accepts. Append `/name` to it for a child."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def is_dir(self, path: str) -> bool: ...

    @abstractmethod
    def _children(self, path: str) -> Names: ...

    @abstractmethod
    def _descendants(self, path: str) -> Names: ...

    @abstractmethod
    def read_bytes(self, path: str, limit: int | None = None) -> bytes:
        """The file's content, or its first `limit` bytes."""

    @abstractmethod
    def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and make the folders above it."""

    @abstractmethod
    def make_dir(self, path: str) -> None:
        """Make a folder and those above it, unless they exist."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Move to a name that is free, in a folder that exists. Some stores can move only files."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it exists."""

    def list(self, path: str) -> Names:
        """The sorted names in a folder, without Hadoop's checksum files."""
        return _without_checksums(self._children(path))

    def files(self, path: str) -> Names:
        """The sorted relative paths of the files at any depth in a folder, without checksum files."""
        return _without_checksums(self._descendants(path))

    def glob(self, pattern: str) -> Names:
        """The sorted URIs that fit a Hadoop glob. A name that exists as written stands for itself."""
        uri = self.qualify(pattern)
        if self.exists(uri):
            return [uri]
        address = Address.of(uri)
        found: set[str] = set()
        for alternative in alternatives(address.path):
            level = [str(address._replace(path="/"))]
            for part in filter(None, alternative.split("/")):
                level = [child(folder, name) for folder in level for name in self._fitting(folder, part)]
            found.update(self.qualify(match) for match in level if self.exists(match))
        return sorted(found)

    def _fitting(self, folder: str, part: str) -> Names:
        if not is_glob(part):
            return [part]
        names = self.list(folder) if self.is_dir(folder) else []
        return [part] if part in names else [name for name in names if name_matches(name, part)]

    def delete_if_empty(self, path: str) -> None:
        if self.is_dir(path) and not self.list(path):
            self.delete(path)

    # What follows is beyond most stores. The defaults say so, and staging copes.

    def behind_mounts(self, path: str) -> str:
        """Where `path` really is, which may be on another file system."""
        return self.qualify(path)

    def exchange(self, first: str, second: str) -> bool:
        """Swap two folders in one step. False where the store cannot."""
        return False

    @contextmanager
    def lock(self, folder: str, *, wait: bool) -> Iterator[bool]:
        """Try for a lock that ends with this process. Yields whether it is held."""
        yield False

    def copy_access(self, source: str, target: str) -> None:  # noqa: B027
        """Give one folder the permissions of another."""

    def flush(self, folder: str) -> None:  # noqa: B027
        """Make a folder's files outlast a power cut, where closing them did not."""


def _without_checksums(paths: Names) -> Names:
    def is_checksum(path: str) -> bool:
        return path.endswith(".crc") and path.rpartition("/")[2].startswith(".")

    return sorted(path for path in paths if not is_checksum(path))
