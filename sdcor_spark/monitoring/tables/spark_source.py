"""The monitored table as Spark reads it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdcor_spark.columns.schema import resolved
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.inputs.catalog import is_table
from sdcor_spark.inputs.data_files import FileVersion
from sdcor_spark.inputs.files import CHOOSING_OPTIONS
from sdcor_spark.inputs.source import files_of
from sdcor_spark.inputs.table_formats import table_format_at
from sdcor_spark.job.options import Reading
from sdcor_spark.job.tables import Opened, opened
from sdcor_spark.monitoring.measuring.clock import Clock, moment_of
from sdcor_spark.monitoring.measuring.periods import Every, Span
from sdcor_spark.monitoring.tables.file_index import FileChoice, FileTimes
from sdcor_spark.monitoring.tables.file_times import from_footers, from_partitions
from sdcor_spark.monitoring.tables.origin import Origin, from_anywhere, kept_option
from sdcor_spark.monitoring.tables.sources import FIRST_ROWS, Slice, WritableTable
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import Address, escape_glob
from sdcor_spark.table.protocol import Draw

# Naming more than a fifth of the files one by one, within these numbers, costs more than it saves.
_MOST_NAMED = (500, 2_000)
_EARLIEST = datetime(1900, 1, 1)
_WHERE = " where "


class SparkSource:
    def __init__(self, spark: SparkSession, source: InputSource, reading: Reading, phases: Phases) -> None:
        self._spark, self._source, self._reading, self._phases = spark, source, reading, phases
        self._path = os.fspath(source) if isinstance(source, str | os.PathLike) else None

    @property
    def name(self) -> str:
        return redact(self._path) if self._path is not None else "a DataFrame"

    @property
    def address(self) -> str:
        place = redact(self._qualified or self.name)
        return f"{place}{_WHERE}{redact(self._reading.where)}" if self._reading.where else place

    @property
    def origin(self) -> Origin:
        reading, path = self._reading, self._path
        are_files = self._qualified is not None
        return Origin(
            input=path and from_anywhere(path, self._qualified or path),
            format=reading.format,
            options=[kept_option(*each, are_files) for each in (reading.options or {}).items()],
            where=reading.where and redact(reading.where),
        )

    def is_gone(self, address: str) -> bool:
        place = address.partition(_WHERE)[0]
        with suppress(InputError, OSError):
            return not is_table(self._spark, place) and not storage_for(self._spark, place).glob(place)
        return False

    def first_times(self, time_col: Sequence[str]) -> tuple[pa.Schema, pa.Table]:
        for pattern in self._a_few_files() if time_col else ():
            with suppress(InputError):
                schema, times = self._first_times(time_col, pattern)
                if times.num_rows:
                    return schema, times
        return self._first_times(time_col, None)

    def try_on(self, attempt: Callable[[WritableTable], None]) -> None:
        for pattern in reversed(self._a_few_files()):
            with suppress(InputError), self._opened(None, pattern) as found:
                return attempt(found.table)
        with self._opened(None, None) as found:
            return attempt(found.table)

    def files(self) -> list[str] | None:
        return None if self._files is None else list(self._files)

    def times_of(self, keys: Sequence[str], clock: Clock, every: Every, stop: datetime) -> list[FileTimes]:
        files = [self._file(key) for key in keys]
        found = from_partitions(files, clock, every)
        if found is None:
            with self._phases("open", f"Reading the footers of {len(files):,} files"):
                found = from_footers(self._spark, files, clock, every, is_loose=self._folder is not None)
        unknown = {key for key, each in zip(keys, found, strict=True) if each == FileTimes()}
        firsts = self._first_periods(unknown, clock, every, stop) if unknown and not self._folder else {}
        return [
            each._replace(first=firsts.get(key, each.first)) for key, each in zip(keys, found, strict=True)
        ]

    @contextmanager
    def rows(self, clock: Clock | None, spans: Sequence[Span], among: FileChoice | None) -> Iterator[Slice]:
        with self._opened(clock.condition(spans) if clock else None, self._only(among, clock)) as found:
            yield Slice(
                found.table,
                found.facts | {"input": self.name},
                (self._folder,) if self._folder else found.locations,
                found.is_converted,
            )
            found.require_unchanged()

    def count_untimed(self, clock: Clock, among: FileChoice | None) -> int:
        with self._opened(clock.untimed_condition(), self._only(among, clock)) as found:
            return found.table.count()

    def latest(self, clock: Clock, stop: datetime) -> datetime | None:
        with self._opened(clock.condition([Span(_EARLIEST, stop)]), None) as found:
            times = _time_columns(found.table.frame, clock.columns)
            last = _collected(times.orderBy([F.desc(name) for name in times.columns]).limit(1), clock.columns)
        return moment_of(clock.wall_seconds(last)[0]) if last.num_rows else None

    @cached_property
    def _files(self) -> dict[str, FileVersion] | None:
        with self._phases("open", f"Listing {self.name}"):
            return self._listed(None)

    def _listed(self, where: str | None) -> dict[str, FileVersion] | None:
        reading = self._narrowed(where)
        found = files_of(
            self._spark, self._source, format=reading.format, options=reading.options, where=reading.where
        )
        if found is None:
            return None
        return {blake2b(repr(each[:3]).encode(), digest_size=8).hexdigest(): each for each in found}

    def _a_few_files(self) -> list[str]:
        """A pattern for each. One is soonest opened, and a file at fault elsewhere then stops nothing."""
        keys = sorted(self._files or (), key=lambda key: self._file(key).path) if self._folder else []
        if len(keys) < 2:
            return []
        return [
            self._pattern([key]) for key in dict.fromkeys([keys[(len(keys) - 1) // 2], keys[0], keys[-1]])
        ]

    def _file(self, key: str) -> FileVersion:
        assert self._files is not None
        return self._files[key]

    @cached_property
    def _qualified(self) -> str | None:
        """None unless the table is a file or a folder."""
        if self._path is None or self._path.startswith("jdbc:") or self._reading.format == "table":
            return None
        with suppress(InputError, OSError):
            storage = storage_for(self._spark, self._path)
            return storage.qualify(self._path) if storage.exists(self._path) else None
        return None

    @cached_property
    def _folder(self) -> str | None:
        """None unless the table is a folder of loose files, any of which can be read by itself."""
        chosen = {name.lower() for name in self._reading.options or {}}.intersection(CHOOSING_OPTIONS)
        if self._qualified is None or chosen:
            return None
        storage = storage_for(self._spark, self._qualified)
        is_loose = storage.is_dir(self._qualified) and table_format_at(storage, self._qualified) is None
        return self._qualified if is_loose else None

    def _first_periods(self, keys: set[str], clock: Clock, every: Every, stop: datetime) -> dict[str, int]:
        """A table's own statistics may show that a file has no rows before some period."""
        firsts: dict[str, int] = {}
        for back in (0, min(every.cycles, default=4), every.remembered):
            start = stop - back * every.length
            earlier = self._listed(clock.condition([Span(_EARLIEST, start)]))
            firsts |= dict.fromkeys(
                keys - firsts.keys() - set(keys if earlier is None else earlier), every.number(start)
            )
            if len(firsts) == len(keys):
                break
        return firsts

    def _only(self, among: FileChoice | None, clock: Clock | None) -> str | None:
        """A glob of just these files, where that is needed, or quicker than the reader's own choice."""
        if (
            among is None
            or clock is None
            or not self._folder
            or not self._files
            or len(among.keys) == len(self._files)
        ):
            return None
        files = list(self._files.values())
        if set(clock.columns) <= files[0].partition.keys():
            return None
        # Without the other folders, Spark might take a key such as 007 for a number.
        keys = (value for each in files for value in each.partition.values() if isinstance(value, str))
        is_quicker = len(among.keys) <= np.clip(len(files) // 5, *_MOST_NAMED) and not any(
            each[:1].isdigit() for each in keys
        )
        return self._pattern(among.keys) if is_quicker or among.avoids_damage else None

    def _pattern(self, keys: Sequence[str]) -> str:
        assert self._folder is not None
        top = escape_glob(Address.of(self._folder).path).rstrip("/") + "/"
        paths = (escape_glob(Address.of(self._file(key).path).path) for key in keys)
        choices = ",".join(each.removeprefix(top).replace(",", "\\,") for each in paths)
        return f"{escape_glob(self._folder)}/{{{choices}}}"

    @contextmanager
    def _opened(self, where: str | None, pattern: str | None) -> Iterator[Opened]:
        reading = self._narrowed(where)
        with opened(self._spark, pattern or self._source, reading, None, self._phases) as found:
            yield found

    def _narrowed(self, where: str | None) -> Reading:
        if not where or not self._reading.where:
            return replace(self._reading, where=where or self._reading.where)
        # The line break ends any comment in the user's condition.
        return replace(self._reading, where=f"{where} AND ({self._reading.where}\n)")

    def _first_times(self, time_col: Sequence[str], pattern: str | None) -> tuple[pa.Schema, pa.Table]:
        with self._opened(None, pattern) as found:
            names = resolved(time_col, found.table.schema, "to tell the time")
            if not names:
                return found.table.schema, pa.table({})
            times = _time_columns(found.table.frame, names).dropna().limit(FIRST_ROWS)
            return found.table.schema, _collected(times, names)


def _time_columns(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    return frame.select([each.alias(f"c{place}") for place, each in enumerate(cheapest(frame, names))])


def _collected(times: DataFrame, names: Sequence[str]) -> pa.Table:
    return FrameTable(times).sample(times.columns, Draw(1.0, 0)).rename_columns(list(names))
