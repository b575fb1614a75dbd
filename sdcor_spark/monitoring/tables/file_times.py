"""The times of a file's rows, from its partition values or its Parquet footer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from sdcor_spark.core.arrays import Floats
from sdcor_spark.inputs.data_files import FileVersion
from sdcor_spark.inputs.files import format_of
from sdcor_spark.inputs.parquet.footers import as_parquet
from sdcor_spark.monitoring.measuring.clock import INSTANT, Clock
from sdcor_spark.monitoring.measuring.periods import Every
from sdcor_spark.monitoring.tables.file_index import FileTimes
from sdcor_spark.spark.direct.access import StoreAccess
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.direct.scheduling import OPENING_BYTES, Schedule
from sdcor_spark.storage.filesystems import Stores

_REQUESTS_AT_ONCE = 16


def from_partitions(files: Sequence[FileVersion], clock: Clock, every: Every) -> list[FileTimes] | None:
    """None unless the time columns are partition keys. A folder's name gives an instant no zone."""
    if clock.form == INSTANT or not all(set(clock.columns) <= each.partition.keys() for each in files):
        return None
    values = pa.table({name: [each.partition[name] for each in files] for name in clock.columns})
    if not all(clock.can_read(kind) or pa.types.is_null(kind) for kind in values.schema.types):
        return [FileTimes()] * len(files)
    return [FileTimes.of(each, every) for each in clock.wall_seconds(values)[:, None]]


def from_footers(
    spark: SparkSession, files: Sequence[FileVersion], clock: Clock, every: Every, is_loose: bool
) -> list[FileTimes]:
    """Only a loose file can have a problem: a table format may have renamed or retyped its time column."""
    paths = [
        each.path
        for each in files
        if format_of(each.path) == "parquet" and not each.partition.keys() & set(clock.columns)
    ]
    found: dict[str, FileTimes] = {}
    try:
        stores = Stores(paths, StoreAccess(spark).locate)
    except NeedsSpark:
        paths = []
    if paths and len(clock.columns) == 1:
        schedule = Schedule(spark, paths, [OPENING_BYTES] * len(paths))
        for share in schedule.run(partial(_read_share, stores, clock, every), or_):
            found |= share
    times = (found.get(each.path, FileTimes()) for each in files)
    return [each if is_loose or not each.problem else FileTimes() for each in times]


def _read_share(
    stores: Stores, clock: Clock, every: Every, partition: int, paths: list[str]
) -> dict[str, FileTimes]:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE if stores.is_remote else 1) as pool:
        return dict(zip(paths, pool.map(partial(_of_file, stores, clock, every), paths), strict=True))


def _of_file(stores: Stores, clock: Clock, every: Every, path: str) -> FileTimes:
    try:
        file = stores.open(path)
    except (OSError, pa.ArrowException):  # Spark may still reach it.
        return FileTimes()
    with file:
        try:
            parquet = as_parquet(file, 1)
            return _of_parquet(parquet, clock, every, path)
        except (NeedsSpark, NotImplementedError, OSError):
            return FileTimes()
        except pa.ArrowException:
            return FileTimes(problem=f"{path} is truncated or corrupt. Restore or remove it.")


def _of_parquet(parquet: pq.ParquetFile, clock: Clock, every: Every, path: str) -> FileTimes:
    [name], wanted = clock.columns, [step.lower() for step in clock.paths[0]]
    leaves = [
        leaf
        for leaf, steps in enumerate(parquet.reader.column_paths)
        if [each.lower() for each in steps] == wanted
    ]
    if not parquet.metadata.num_rows:
        return FileTimes.of(np.empty(0), every)
    if not leaves:
        return FileTimes(problem=f"{path} has no column {name}.")
    kind = _leaf(parquet.schema_arrow.empty_table(), parquet.reader.column_paths[leaves[0]]).type
    if pa.types.is_null(kind):
        return FileTimes.of(np.full(1, np.nan), every)
    if not clock.can_read(kind):
        return FileTimes(problem=f"{path} holds {name} as {kind}, which the other files do not.")
    groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
    ends = _ends([each.column(leaves[0]) for each in groups if each.num_rows], kind)
    if ends is None:  # Spark's own timestamps have no statistics, and those of text may be of no time at all.
        return FileTimes.of(_ends_by_reading(parquet, parquet.reader.column_paths[leaves[0]], clock), every)
    return FileTimes.of(clock.wall_seconds(pa.table({name: ends})), every)


def _ends(chunks: Sequence[pq.ColumnChunkMetaData], kind: pa.DataType) -> pa.Array | None:
    """The least and the greatest value of each, and a null if it has any."""
    ends = []
    for statistics in (each.statistics for each in chunks):
        if statistics is None or not statistics.has_min_max or not statistics.has_null_count:
            return None
        ends += [statistics.min_raw, statistics.max_raw, *([None] if statistics.null_count else [])]
    is_stored_plainly = pa.types.is_temporal(kind) or pa.types.is_signed_integer(kind)
    return pa.array(ends, kind) if is_stored_plainly else None


def _ends_by_reading(parquet: pq.ParquetFile, steps: Sequence[str], clock: Clock) -> Floats:
    ends = []
    for batch in parquet.iter_batches(columns=[".".join(steps)]):
        times = clock.wall_seconds(pa.table({clock.columns[0]: _leaf(pa.Table.from_batches([batch]), steps)}))
        ends += [np.fmin.reduce(times), np.fmax.reduce(times), times.max()]  # The last is NaN if any time is.
    return np.array(ends)


def _leaf(rows: pa.Table, steps: Sequence[str]) -> pa.ChunkedArray:
    return pc.struct_field(rows[steps[0]], steps[1:]) if steps[1:] else rows[steps[0]]
