"""Where no snapshot holds the rows still, a run watches them, and stops if they change between passes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, DoubleType, StructField, TimestampType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.data_files import FileVersion, plain_values
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.spark.failures import READ_ERRORS, SPARK_ERRORS, Cause, root_cause, trace_of
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.base import FileStamp
from sdcor_spark.storage.paths import Address, child

# A stack trace that passes through none of these classes did not come from reading a file.
_FILE_READERS = (".FileScanRDD", ".ParquetFileReader", "org.apache.orc.impl.")
_LISTINGS_AT_ONCE = 16
_AGAIN = "Run again when nothing is rewriting the input."


class FileGuard:
    """Names a file that changes or cannot be read.

    With no files, it watches nothing. With no format, it does not look for a damaged file.
    """

    def __init__(self, files: Files | None = None, format: str | None = None) -> None:
        self._files, self._format = files, format
        self.stamps = _stamps(files) if files else {}

    def versions(self, partitions: Mapping[str, Mapping[str, pa.Scalar]]) -> list[FileVersion]:
        """Of the files that `partitions` names, as `shown` spells them, with their partition values."""
        return [
            FileVersion(name, stamp.size, str(stamp.modified), plain_values(partitions[name]))
            for name, stamp in self.stamps.items()
            if name in partitions
        ]

    def require_unchanged(self) -> None:
        """Passes over different contents would give a result that is true of neither."""
        now = _stamps(self._files) if self._files else {}
        for name, stamp in self.stamps.items():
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
            complaint = _blame(self._files, self._format, error) if self._files and self._format else None
            if complaint:
                raise InputError(complaint) from None
            raise


def same_rows_check(frame: DataFrame, fingerprint: Callable[[DataFrame], object]) -> Callable[[], None]:
    """Spark Connect plans each query anew, and so shows each pass the latest commits and files."""
    before = fingerprint(frame)

    def require_same() -> None:
        if fingerprint(frame) != before:
            raise InputError(
                "The input's rows changed during the run, and Spark Connect cannot hold them still. Name a "
                "Delta or Iceberg table itself, or run again when nothing is writing to the input."
            )

    return require_same


def row_checksum(frame: DataFrame) -> object:
    """The same for the same rows in any order. It costs a pass."""
    frame = frame.toDF(*(f"c{number}" for number in range(len(frame.columns))))
    times = [field.name for field in frame.schema if field.dataType == TimestampType()]
    others = [_hashable(field) for field in frame.schema if field.name not in times]
    # `current_timestamp()` differs from query to query, but by the same amount in every row.
    spreads = [_spread(F.unix_micros(name)) for name in times]
    return frame.agg(F.count("*"), _sum(F.xxhash64(F.lit(0), *others)), *spreads).collect()[0]


def _spread(numbers: Column) -> Column:
    return _sum(numbers) - F.count(numbers).cast("decimal(15, 0)") * F.min(numbers).cast("decimal(20, 0)")


def _sum(numbers: Column) -> Column:
    return F.sum(numbers.cast("decimal(20, 0)"))


def _hashable(field: StructField) -> Column:
    values = F.col(field.name)
    if not isinstance(field.dataType, AtomicType):
        return values.cast("string")  # The hash refuses a map.
    # A view's sums differ in their last digits with the order in which rows arrive.
    return values.cast("float") if field.dataType == DoubleType() else values


def _stamps(files: Files) -> dict[str, FileStamp]:
    """Of each file that exists, by its name as `shown` spells it."""
    try:
        return _stamps_by_spark(files) if is_connect(files.spark) else _stamps_by_driver(files)
    except READ_ERRORS as error:
        raise InputError(f"Cannot list {files.source}: {root_cause(error)}.") from None


def _stamps_by_spark(files: Files) -> dict[str, FileStamp]:
    listed = files.load("binaryFile", {}).select("_metadata.*")
    rows = listed.selectExpr("file_path", "file_size", "unix_micros(file_modification_time)").collect()
    return {shown(uri): FileStamp(*stamp) for uri, *stamp in rows}


def _stamps_by_driver(files: Files) -> dict[str, FileStamp]:
    """Spark would ask the store about each file, where one listing serves a folder."""
    by_folder: dict[str, list[str]] = {}
    for uri in files.uris:
        folder, _, name = uri.rpartition("/")
        by_folder.setdefault(folder, []).append(unquote(name))
    # Any folder stands for its store.
    stores = {Address.of(folder)[:2]: f"{unquote(folder)}/" for folder in by_folder}
    storages = {store: storage_for(files.spark, folder) for store, folder in stores.items()}

    def in_folder(folder: str) -> dict[str, FileStamp]:
        storage, names = storages[Address.of(folder)[:2]], by_folder[folder]
        # One file may lie among millions.
        found = storage.stamps(child(unquote(folder), names[0] if len(names) == 1 else ""))
        return {child(shown(f"{folder}/"), name): found[name] for name in names if name in found}

    with ThreadPoolExecutor(_LISTINGS_AT_ONCE) as pool:
        return {name: stamp for found in pool.map(in_folder, by_folder) for name, stamp in found.items()}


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
