"""Loose files have no snapshot, so a run watches them: one that changes or cannot be read is named."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.failures import SPARK_ERRORS, Cause, root_cause, trace_of
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import storage_for

# A stack trace that passes through none of these classes did not come from reading a file.
_FILE_READERS = (".FileScanRDD", ".ParquetFileReader", "org.apache.orc.impl.")
_AGAIN = "Run again when nothing is rewriting the input."


class FileGuard:
    """With no files, it watches nothing. With no format, it does not look for a damaged file."""

    def __init__(self, files: Files | None = None, format: str | None = None) -> None:
        self._files, self._format = files, format
        self._stamps = _stamps(files) if files else {}

    def require_unchanged(self) -> None:
        """Passes over different contents would give a result that is true of neither."""
        now = _stamps(self._files) if self._files else {}
        for name, stamp in self._stamps.items():
            if now.get(name) != stamp:
                raise InputError(
                    f"{name} {'changed' if name in now else 'vanished'} during the run. {_AGAIN}"
                )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure on a changed or damaged file into an InputError; other errors pass."""
        try:
            yield
        except InputError:
            self.require_unchanged()
            raise
        except SPARK_ERRORS as error:
            self.require_unchanged()
            if self._files and self._format and (complaint := _blame(self._files, self._format, error)):
                raise InputError(complaint) from None
            raise


def _stamps(files: Files) -> dict[str, object]:
    """The size and time of each file that exists."""
    stamps: dict[str, object] = {}
    if all(uri.startswith("file:") for uri in files.uris) and not is_connect(files.spark):
        for name in map(shown, files.uris):
            with suppress(OSError):
                status = os.stat(name)
                stamps[name] = status.st_size, status.st_mtime_ns
        return stamps
    try:
        listed = files.load("binaryFile", {}).select("_metadata.*")
        rows = listed.selectExpr("file_path", "file_size", "unix_micros(file_modification_time)").collect()
    except SPARK_ERRORS as error:
        raise InputError(f"Cannot list {files.source}: {root_cause(error)}.") from None
    return {shown(uri): stamp for uri, *stamp in rows}


def _blame(files: Files, format: str, error: Exception) -> str | None:
    """Halve the suspects until one is left, and blame it only if reading it alone fails too."""
    trace = trace_of(error)
    if root_cause(error).kind == "OutOfMemoryError" or not any(name in trace for name in _FILE_READERS):
        return None

    def failure(uris: Sequence[str]) -> Cause | None:
        try:
            files.read_through(format, uris)
        except SPARK_ERRORS as again:
            return root_cause(again)
        return None

    suspects = [uri for uri in files.uris if uri in trace] or list(files.uris)
    while half := len(suspects) // 2:
        suspects = suspects[:half] if failure(suspects[:half]) else suspects[half:]
    if (cause := failure(suspects)) is None:
        return None
    uri, name = unquote(suspects[0]), shown(suspects[0])
    try:
        storage_for(files.spark, uri).read_bytes(uri, 1)
    except (OSError, InputError):
        return f"Cannot open {name} ({cause}). Check that this user may read it."
    return (
        f"{name} is truncated, corrupt or unreadable ({str(cause).partition('. ')[0]}). Restore or remove it."
    )
