"""From a table's files to their row groups, if the direct reader can stand in for Spark's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from operator import attrgetter

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sdcor_spark.inputs.data_files import DataFile, counted_files, in_folders
from sdcor_spark.inputs.parquet.footers import Footer, read_footers
from sdcor_spark.inputs.parquet.reading import RowGroup, RowGroupReader
from sdcor_spark.inputs.parquet.schema import ParquetSchema
from sdcor_spark.spark.direct.pieces import Manner
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.storage.filesystems import Locate, Stores
from sdcor_spark.storage.paths import Address

RowGroups = tuple[RowGroupReader, list[RowGroup]]


class ParquetFiles:
    """The files of one input, which `locate` finds or refuses. It remembers their footers."""

    def __init__(self, spark: SparkSession, locate: Locate) -> None:
        self._spark, self._locate = spark, locate
        self._footers: dict[Address, Footer] = {}

    def footers(self, files: Sequence[DataFile], columns: Collection[str] = ()) -> list[Footer]:
        """With the statistics of `columns`."""
        missing = [file for file in files if columns or Address.of(file.uri) not in self._footers]
        if missing:
            found = read_footers(self._spark, self._stores(missing), missing, columns)
            self._footers.update(zip((Address.of(file.uri) for file in missing), found, strict=True))
        return [self._footers[Address.of(file.uri)] for file in files]

    def of_frame(self, df: DataFrame, keys: Sequence[str], uris: Iterable[str] | None) -> RowGroups:
        """For Parquet files as Spark read them, with no change but a filter.

        Give `uris` if `df` is all of their rows and their folders spell the `keys`. Otherwise Spark is asked.
        """
        layout = ParquetSchema.of(df.sparkSession, df.schema)
        if uris is None:
            return self.row_groups(layout, counted_files(df, keys))
        return self.row_groups(layout, in_folders(uris, pa.schema(map(layout.schema.field, keys))))

    def row_groups(self, layout: ParquetSchema, files: Iterable[DataFile]) -> RowGroups:
        ordered = sorted(files, key=attrgetter("uri"))
        footers = self.footers(ordered)
        self._require_same_values(layout, ordered, footers)
        groups = []
        for place, (file, footer) in enumerate(zip(ordered, footers, strict=True)):
            if file.rows not in (None, sum(group.rows for group in footer.groups)):
                raise NeedsSpark("A filter or a delete keeps only a part of some file.")
            groups += [RowGroup(place, file, footer.size, *group) for group in footer.groups]
        return RowGroupReader(layout, self._stores(ordered), Manner()), groups

    def _stores(self, files: Iterable[DataFile]) -> Stores:
        return Stores((file.uri for file in files), self._locate)

    def _require_same_values(
        self, layout: ParquetSchema, files: list[DataFile], footers: list[Footer]
    ) -> None:
        """A column's stored type matters only in a file where it has a value."""
        misfits_of = cache(layout.misfits)
        suspects = [
            (file, misfits)
            for file, footer in zip(files, footers, strict=True)
            if (misfits := misfits_of(footer.format, tuple(file.constants)))
        ]
        names = {name for _, misfits in suspects for name in misfits}
        reread = self.footers([file for file, _ in suspects], names)
        for (_, misfits), footer in zip(suspects, reread, strict=True):
            for name, reason in misfits.items():
                if name not in footer.statistics or not footer.statistics[name].is_all_null:
                    raise reason
