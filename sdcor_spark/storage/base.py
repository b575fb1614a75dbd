"""Files and folders on one of PyArrow's file systems, by the addresses that Spark uses."""

from typing import NamedTuple

from pyarrow.fs import FileSelector, FileType

from sdcor_spark.storage.filesystems import locate
from sdcor_spark.storage.paths import Address, alternatives, child, is_glob, name_matches, parent, tidy
from sdcor_spark.storage.s3 import S3Settings

Names = list[str]


class FileStamp(NamedTuple):
    size: int
    modified: int  # In whatever unit the store counts.


class Storage:
    """One file system, seen from the driver. Methods take any spelling of a path, and fail with OSError."""

    def __init__(self, address: str, s3: S3Settings | None = None, unfollowed: str | None = None) -> None:
        """`unfollowed` names a setting of Spark's that a write from here would ignore, and so forbids any."""
        self._root = Address.of(address)._replace(path="")
        self._fs, self._prefix = locate(str(self._root), s3)
        self._unfollowed = s3.unfollowed(self._root.authority) if s3 else unfollowed
        self.renames_atomically = self._fs.type_name == "hdfs"

    def qualify(self, path: str) -> str:
        """The canonical URI, which Spark accepts. Append `/name` to it for a child."""
        return str(self._root._replace(path=tidy(Address.of(path).path)))

    def _path(self, path: str) -> str:
        return (self._prefix + tidy(Address.of(path).path)).rstrip("/") or "/"

    def exists(self, path: str) -> bool:
        return self._fs.get_file_info(self._path(path)).type != FileType.NotFound

    def is_dir(self, path: str) -> bool:
        return self._fs.get_file_info(self._path(path)).type == FileType.Directory

    def list(self, path: str) -> Names:
        """The sorted names in a folder, without Hadoop's checksum files. A missing folder has none."""
        return _without_checksums(self._names(path, recursive=False))

    def files(self, path: str) -> Names:
        """The same for the relative paths of the files at any depth."""
        return _without_checksums(self._names(path, recursive=True))

    def _names(self, path: str, recursive: bool) -> Names:
        top = self._path(path)
        entries = self._fs.get_file_info(FileSelector(top, allow_not_found=True, recursive=recursive))
        return [entry.path[len(top) :].strip("/") for entry in entries if entry.is_file or not recursive]

    def stamps(self, path: str) -> dict[str, FileStamp]:
        """By name, of a file or of the files right inside a folder. What is missing has none."""
        found = [self._fs.get_file_info(self._path(path))]
        if found[0].type == FileType.Directory:
            found = self._fs.get_file_info(FileSelector(self._path(path), allow_not_found=True))
        return {entry.base_name: FileStamp(entry.size, entry.mtime_ns) for entry in found if entry.is_file}

    def read_bytes(self, path: str, limit: int | None = None) -> bytes:
        """The file's content, or its first `limit` bytes."""
        with self._fs.open_input_stream(self._path(path), compression=None) as stream:
            return stream.read(limit)

    def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and make the folders above it."""
        self._require_same_rules()
        self.make_dir(parent(self.qualify(path)))
        with self._fs.open_output_stream(self._path(path), compression=None) as stream:
            stream.write(data)

    def make_dir(self, path: str) -> None:
        """A bucket needs none, and PyArrow would mark every folder above, where a role may not write."""
        if self._fs.type_name not in ("s3", "gcs"):
            self._fs.create_dir(self._path(path))

    def rename(self, source: str, target: str) -> None:
        """Move to a name that is free, in a folder that exists. Some stores can move only files."""
        self._require_same_rules()  # A bucket moves a file by copying it.
        try:
            self._fs.move(self._path(source), self._path(target))
        except NotImplementedError:  # Azure, without a hierarchical namespace.
            self._fs.copy_file(self._path(source), self._path(target))
            self._fs.delete_file(self._path(source))

    def _require_same_rules(self) -> None:
        if self._unfollowed:
            raise PermissionError(
                f"only Spark's connector follows the setting {self._unfollowed}, "
                "and this process would write without it"
            )

    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it exists."""
        kind = self._fs.get_file_info(self._path(path)).type
        if kind != FileType.NotFound:
            (self._fs.delete_dir if kind == FileType.Directory else self._fs.delete_file)(self._path(path))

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

    # What follows is beyond most stores. The defaults say so, and publishing copes.

    def behind_mounts(self, path: str) -> str:
        """Where `path` really is, which may be on another file system."""
        return self.qualify(path)

    def exchange(self, first: str, second: str) -> bool:
        """Swap two folders in one step. False where the store cannot."""
        return False

    def delete_if_empty(self, folder: str) -> None:
        """In one step, so that a file that has just arrived is never lost."""

    def copy_access(self, source: str, target: str) -> None:
        """Give one folder the permissions of another."""

    def flush(self, folder: str) -> None:
        """Make a folder's files outlast a power cut, where closing them did not."""


def _without_checksums(paths: Names) -> Names:
    def is_checksum(path: str) -> bool:
        return path.endswith(".crc") and path.rpartition("/")[2].startswith(".")

    return sorted(path for path in paths if not is_checksum(path))
