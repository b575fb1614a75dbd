"""Any file system that classic Spark can reach, with Spark's own connectors and credentials."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors.exceptions.captured import CapturedException

from sdcor_spark.storage.base import FileStamp, Names, Storage
from sdcor_spark.storage.paths import Address, child, lineage, tidy

_ATOMIC_SCHEMES = {"hdfs", "webhdfs", "swebhdfs", "viewfs", "ofs", "o3fs", "maprfs"}


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        message = error.java_exception.toString().splitlines()[0]
        raise (FileNotFoundError if "FileNotFound" in message else OSError)(message) from None
    except CapturedException as error:
        raise OSError(str(error).partition("\n")[0]) from None


class HadoopStorage(Storage):
    @_as_os_error()
    def __init__(self, jvm: Any, configuration: Any, path: str) -> None:
        self._new_path = jvm.org.apache.hadoop.fs.Path
        # InputStream.readNBytes would do, but Databricks 15.4 runs Java 8.
        self._read_exactly = jvm.org.apache.commons.io.IOUtils.toByteArray
        address = Address.of(path)
        self._fs = self._new_path(str(address._replace(path="/"))).getFileSystem(configuration)
        self._root = Address.of(self._fs.getUri().toString())
        self.renames_atomically = self._root.scheme in _ATOMIC_SCHEMES

    def qualify(self, path: str) -> str:
        address = Address.of(path)
        absolute = address.path
        if not address.scheme and not absolute.startswith("/"):
            absolute = child(self._fs.getWorkingDirectory().toUri().getPath(), absolute)
        return str(Address(self._root.scheme, address.authority or self._root.authority, tidy(absolute)))

    def _java(self, path: str) -> Any:
        return self._new_path(self.qualify(path))

    @_as_os_error()
    def exists(self, path: str) -> bool:
        return self._fs.exists(self._java(path))

    @_as_os_error()
    def is_dir(self, path: str) -> bool:
        return self._fs.isDirectory(self._java(path))

    def _names(self, path: str, recursive: bool) -> Names:
        top, found = child(Address.of(self.qualify(path)).path, ""), []
        with suppress(FileNotFoundError), _as_os_error():
            if not recursive:
                return [status.getPath().getName() for status in self._fs.listStatus(self._java(path))]
            listing = self._fs.listFiles(self._java(path), True)
            while listing.hasNext():
                found.append(listing.next().getPath().toUri().getPath().removeprefix(top))
            return found
        return []

    def stamps(self, path: str) -> dict[str, FileStamp]:
        with suppress(FileNotFoundError), _as_os_error():
            return {
                status.getPath().getName(): FileStamp(status.getLen(), status.getModificationTime())
                for status in self._fs.listStatus(self._java(path))
                if status.isFile()
            }
        return {}

    @_as_os_error()
    def read_bytes(self, path: str, limit: int | None = None) -> bytes:
        size = self._fs.getFileStatus(self._java(path)).getLen()
        with closing(self._fs.open(self._java(path))) as stream:
            return bytes(self._read_exactly(stream, size if limit is None else min(size, limit)))

    @_as_os_error()
    def write_bytes(self, path: str, data: bytes) -> None:
        with closing(self._fs.create(self._java(path), True)) as stream:
            stream.write(data)

    @_as_os_error()
    def make_dir(self, path: str) -> None:
        if not self._fs.mkdirs(self._java(path)):
            raise OSError(f"cannot make the folder {path}")

    @_as_os_error()
    def rename(self, source: str, target: str) -> None:
        # Hadoop would move the source into a folder that is there.
        if self.exists(target) or not self._fs.rename(self._java(source), self._java(target)):
            raise OSError(f"cannot move {source} to {target}")

    @_as_os_error()
    def delete(self, path: str) -> None:
        if not self._fs.delete(self._java(path), True) and self.exists(path):
            raise OSError(f"cannot delete {path}")

    def delete_if_empty(self, folder: str) -> None:
        with suppress(Py4JJavaError):
            self._fs.delete(self._java(folder), False)

    @_as_os_error()
    def behind_mounts(self, path: str) -> str:
        uri = self.qualify(path)
        if self._root.scheme != "viewfs":
            return uri
        existing = next(filter(self.exists, lineage(uri)))
        return child(self._fs.resolvePath(self._java(existing)).toString(), uri.removeprefix(existing))

    @_as_os_error()
    def copy_access(self, source: str, target: str) -> None:
        if self.renames_atomically:  # Object stores have no permissions of this kind.
            status = self._fs.getFileStatus(self._java(source))
            with suppress(Py4JJavaError):  # Only a member may give a folder to a group.
                self._fs.setOwner(self._java(target), None, status.getGroup())
            self._fs.setPermission(self._java(target), status.getPermission())
