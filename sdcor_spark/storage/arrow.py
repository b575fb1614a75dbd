"""Remote storage for a Spark Connect client, which has no JVM: PyArrow's connectors and credentials."""

import posixpath

from pyarrow.fs import FileSelector, FileSystem, FileType

from sdcor_spark.storage.base import Names, Storage
from sdcor_spark.storage.paths import Address, tidy


class ArrowStorage(Storage):
    """`prefix` is what PyArrow puts before a URI's path on this file system, such as a bucket's name."""

    def __init__(self, root: Address, file_system: FileSystem, prefix: str) -> None:
        self._root, self._fs, self._prefix = root, file_system, prefix.rstrip("/")
        self.renames_atomically = file_system.type_name == "hdfs"

    def qualify(self, path: str) -> str:
        return str(self._root._replace(path=tidy(Address.of(path).path)))

    def _path(self, path: str) -> str:
        return (self._prefix + tidy(Address.of(path).path)).rstrip("/") or "/"

    def _kind(self, path: str) -> FileType:
        return self._fs.get_file_info(self._path(path)).type

    def exists(self, path: str) -> bool:
        return self._kind(path) != FileType.NotFound

    def is_dir(self, path: str) -> bool:
        return self._kind(path) == FileType.Directory

    def _children(self, path: str) -> Names:
        return [entry.base_name for entry in self._fs.get_file_info(FileSelector(self._path(path)))]

    def _descendants(self, path: str) -> Names:
        top = self._path(path)
        entries = self._fs.get_file_info(FileSelector(top, recursive=True))
        return [posixpath.relpath(entry.path, top) for entry in entries if entry.is_file]

    def read_bytes(self, path: str, limit: int | None = None) -> bytes:
        with self._fs.open_input_stream(self._path(path), compression=None) as stream:
            return stream.read(limit)

    def write_bytes(self, path: str, data: bytes) -> None:
        self._fs.create_dir(posixpath.dirname(self._path(path)))
        with self._fs.open_output_stream(self._path(path), compression=None) as stream:
            stream.write(data)

    def make_dir(self, path: str) -> None:
        self._fs.create_dir(self._path(path))

    def rename(self, source: str, target: str) -> None:
        if self.exists(target):
            raise FileExistsError(f"{self._path(target)} exists")
        self._fs.move(self._path(source), self._path(target))

    def delete(self, path: str) -> None:
        kind = self._kind(path)
        if kind != FileType.NotFound:
            (self._fs.delete_dir if kind == FileType.Directory else self._fs.delete_file)(self._path(path))
