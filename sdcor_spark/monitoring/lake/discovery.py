"""The tables of a lake: those of a catalog's database, or those in a folder."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.inputs.catalog import is_database, is_table, name_parts
from sdcor_spark.inputs.files import format_of, is_data
from sdcor_spark.inputs.table_formats import table_format_at
from sdcor_spark.monitoring.lake.options import fits
from sdcor_spark.monitoring.lake.state import MARKER
from sdcor_spark.monitoring.state.folder import MARKER as MONITOR_MARKER
from sdcor_spark.monitoring.tables.origin import from_anywhere
from sdcor_spark.monitoring.tables.sources import ArrowSource
from sdcor_spark.spark.failures import READ_ERRORS, SPARK_ERRORS, root_cause
from sdcor_spark.spark.storage import Storage, storage_for
from sdcor_spark.storage.manifest import MANIFEST
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.staging import LITTER

Rows: TypeAlias = InputSource | pa.Table | ArrowSource
LakeSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Rows]

_DEEPEST = 4  # folders
# A table that has changed is listed again, so one of more folders is left to its monitor's own listing.
_MOST_STAMPED = 100
_OUR_OUTPUTS = {MARKER, MONITOR_MARKER, MANIFEST}
# Every commit adds a file to this folder of the table.
_LOGS = {"delta": "_delta_log", "iceberg": "metadata"}


@dataclass(frozen=True)
class LakeTable:
    name: str
    rows: Rows
    format: str | None = None
    # Without Spark: stamps of files, which change whenever the rows do. None where that is no quicker.
    stamps: Callable[[], list[object] | None] = lambda: None


@dataclass(frozen=True)
class Lake:
    address: str
    tables: list[LakeTable]
    paths: Sequence[str] = ()  # of the tables that are files or folders


def find_lake(spark: SparkSession | None, source: LakeSource, named: Sequence[str], pool: Executor) -> Lake:
    """Whatever is `named` is a table, even if it is a view or holds only folders."""
    if isinstance(source, Mapping):
        return Lake("the given tables", [LakeTable(str(name), rows) for name, rows in source.items()])
    if spark is None or not isinstance(source, str | os.PathLike):
        raise InputError(
            "A lake is a database or a folder, which need a Spark session, or a dict of tables by name."
        )
    source = os.fspath(source)
    if not source.strip():
        raise InputError("The source is blank. Give a database or a folder of tables.")

    def is_named(name: str) -> bool:
        return any(fits(name, each) for each in named)

    try:
        # The catalog comes first, so that a new folder of the database's name changes nothing.
        if is_database(spark, name_parts(source)):
            return Lake(source, list(_in_database(spark, source, is_named)))
        storage = storage_for(spark, source)
        if storage.is_dir(source):
            return in_folder(storage, source, is_named, pool)
        if storage.exists(source) or is_table(spark, source):
            raise _is_one_table(source)
    except READ_ERRORS as error:
        raise InputError(f"Cannot list the tables of {source}: {root_cause(error)}.") from None
    raise InputError(f"No database or folder matches {source}. Check the name.")


def _in_database(spark: SparkSession, database: str, is_named: Callable[[str], bool]) -> Iterator[LakeTable]:
    views = set()
    with suppress(*SPARK_ERRORS):  # Some catalogs have no views.
        found = spark.sql(f"SHOW VIEWS IN {database}").collect()
        views = {each.viewName for each in found if not each.isTemporary}
    for each in spark.sql(f"SHOW TABLES IN {database}").collect():
        name = each.tableName
        if not each.isTemporary and (name not in views or is_named(name)):
            identifier = name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else quoted(name)
            yield LakeTable(name, f"{database}.{identifier}", "table")


def in_folder(storage: Storage, source: str, is_named: Callable[[str], bool], pool: Executor) -> Lake:
    top = storage.qualify(source)
    address, names = from_anywhere(source, top), storage.list(top)
    has_parts = any("=" in name or re.match(r"part-\d", name) for name in _visible(names))
    if table_format_at(storage, top) or "_SUCCESS" in names or has_parts:
        raise _is_one_table(source)
    files = storage.stamps(top)
    tables: dict[str, LakeTable] = {}
    folders = [name for name in _visible(names) if name not in files]
    for found in pool.map(lambda name: list(_below(storage, top, name, is_named)), folders):
        tables |= {each.name: each for each in found}
    for file in filter(format_of, _visible(list(files))):
        stem = re.sub(r"(\.[^.]+)?\.(gz|bz2|zst|zstd|lz4|snappy|deflate)$|\.[^.]+$", "", file)
        name = file if stem in tables else stem
        tables[name] = LakeTable(name, file, stamps=partial(_stamps, storage, child(top, file)))
    given = top if address != top.removeprefix("file:") else address
    placed = [replace(each, rows=child(given, str(each.rows))) for _, each in sorted(tables.items())]
    return Lake(address, placed, [str(each.rows) for each in placed])


def _below(storage: Storage, top: str, name: str, is_named: Callable[[str], bool]) -> Iterator[LakeTable]:
    """The table that this folder is, or those that it holds. Their `rows` are paths from `top`."""
    folder = child(top, name)
    try:
        log = _LOGS.get(table_format_at(storage, folder) or "")
        if log:
            yield LakeTable(name, name, stamps=partial(_stamps, storage, child(folder, log)))
            return
        names, files = storage.list(folder), storage.stamps(folder)
    except READ_ERRORS:  # Its own monitor will say why.
        yield LakeTable(name, name)
        return
    if _OUR_OUTPUTS.intersection(names):
        return
    visible = _visible(names)
    folders = [each for each in visible if each not in files]
    has_partitions = any("=" in each or each[0].isdigit() for each in folders)
    is_deepest = name.count("/") + 1 >= _DEEPEST
    if len(folders) < len(visible) or has_partitions or (folders and (is_named(name) or is_deepest)):
        yield LakeTable(name, name, stamps=partial(_stamps, storage, folder))
    else:
        for each in folders:
            yield from _below(storage, top, f"{name}/{each}", is_named)


def _stamps(storage: Storage, path: str) -> list[object] | None:
    names = storage.files(path) if storage.is_dir(path) else [""]
    folders = sorted({name.rpartition("/")[0] for name in names})
    if len(folders) > _MOST_STAMPED:
        return None
    return [(each, sorted(storage.stamps(f"{path}/{each}".rstrip("/")).items())) for each in folders]


def _visible(names: Sequence[str]) -> list[str]:
    return [name for name in names if is_data(name) and name not in LITTER]


def _is_one_table(source: str) -> InputError:
    return InputError(
        f"{source} is one table. Give its database or the folder above it, or use sdcor monitor."
    )
