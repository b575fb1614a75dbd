"""Any DataFrame as a `Table`: Spark reads the rows and hands them to Python as Arrow batches."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import add

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    BinaryType,
    BooleanType,
    DataType,
    DateType,
    NumericType,
    StringType,
    StructField,
    StructType,
    TimestampNTZType,
    TimestampType,
)

from sdcor_spark.columns.batches import LONGEST_TEXT
from sdcor_spark.core.streams import stream
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.conf import batch_limits, configured
from sdcor_spark.spark.digests import MOST_RESULTS, keep_rows, most_results, on_rows
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.fields import cheapest
from sdcor_spark.spark.names import column
from sdcor_spark.spark.packing import packed_places, unpacked
from sdcor_spark.spark.shipping import is_connect
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import DRAWN, Combine, Draw, T, Task
from sdcor_spark.table.sampling import gathered

# These are the same in Arrow and in Parquet, whoever writes them.
_PLAIN_TYPES = (NumericType, BooleanType, BinaryType, DateType, TimestampType, TimestampNTZType)
_PACKED = "packed"


class FrameTable(SparkTable):
    """A draw goes by a row's place in its partition, so it repeats as long as the DataFrame's order does."""

    def __init__(self, df: DataFrame, rows: int | None = None, partition_keys: Collection[str] = ()) -> None:
        super().__init__(df, partition_keys)
        self._rows = rows

    def count(self) -> int:
        with input_errors_from_tasks():
            return self._df.count() if self._rows is None else self._rows

    def sample(self, columns: Sequence[str], draw: Draw) -> pa.Table:
        rows = self._narrowed(columns)
        if draw.fraction < 1:
            rows = rows.where(_is_drawn(draw))
        texts = (field.name for field in rows.schema if isinstance(field.dataType, StringType))
        if cut := {name: F.substring(name, 1, LONGEST_TEXT) for name in texts}:
            rows = rows.withColumns(cut)
        with input_errors_from_tasks():
            if hasattr(DataFrame, "toArrow"):
                table = rows.toArrow()
            else:
                table = gathered(_run(rows, keep_rows, add), arrow_schema(rows.schema))
        return table.rename_columns(list(columns))

    def pilot(self, columns: Sequence[str], size: int, seed: int) -> None:
        return None

    def reduce(
        self, columns: Sequence[str], task: Task[T], combine: Combine[T], marking: Draw | None = None
    ) -> Iterator[T]:
        rows, names = self._narrowed(columns), list(columns)
        if marking:
            rows, names = rows.withColumn("drawn", _is_drawn(marking)), [*names, DRAWN]
        return _run(rows, partial(_under_names, task, names), combine, most_results(marking))

    def _whole_schema(self) -> pa.Schema | None:
        kind = _as_stored(self._df.schema)
        return arrow_schema(kind) if isinstance(kind, StructType) else None

    def _reduce_whole_rows(self, task: Task[T], combine: Combine[T]) -> Iterator[T]:
        """Rows cross once and never come back, which costs half as much as the UDF and Spark's writer."""
        schema = self._whole_schema()
        columns = (
            column(field.name).cast(_as_stored(field.dataType) or field.dataType) for field in self._df.schema
        )
        rows = self._df.select([values.alias(f"c{index}") for index, values in enumerate(columns)])
        return _run(rows, partial(_in_schema, task, schema), combine)

    def _narrowed(self, columns: Sequence[str]) -> DataFrame:
        # Named by position, since mapInArrow in Spark 3.5 cannot take a name with a dot or a backtick.
        chosen = cheapest(self._df, columns)
        return self._df.select([values.alias(f"c{index}") for index, values in enumerate(chosen)])


def _run(rows: DataFrame, task: Task[T], combine: Combine[T], most: int = MOST_RESULTS) -> Iterator[T]:
    limits = batch_limits(rows.schema)
    if packed := packed_places(rows.schema):
        doubles = [rows.columns[place] for place in packed]
        task = partial(_unpacking, task, rows.columns, doubles)
        rows = rows.withColumn(_PACKED, F.array(*doubles)).drop(*doubles)
    with configured(rows.sparkSession, limits):
        yield from run_tasks(rows, task, combine, _partitions(rows), most)


def _unpacking(
    task: Task[T], names: list[str], doubles: list[str], partition: int, batches: Iterator[pa.RecordBatch]
) -> T:
    def restored(batch: pa.RecordBatch) -> pa.RecordBatch:
        found = dict(zip(doubles, unpacked(batch[_PACKED].flatten(), len(doubles)), strict=True))
        return pa.RecordBatch.from_arrays(
            [found[name] if name in found else batch[name] for name in names], names
        )

    return task(partition, map(restored, batches))


def _as_stored(kind: DataType) -> DataType | None:
    """With nulls allowed at any depth, as in Spark's own files. None for a type that is left to Spark."""
    if isinstance(kind, ArrayType):
        item = _as_stored(kind.elementType)
        return None if item is None else ArrayType(item)
    if isinstance(kind, StructType):
        fields = [StructField(each.name, inner) for each in kind if (inner := _as_stored(each.dataType))]
        is_plain = fields and len({field.name.lower() for field in fields}) == len(kind)
        return StructType(fields) if is_plain else None
    return kind if isinstance(kind, _PLAIN_TYPES) or kind == StringType() else None


def _in_schema(task: Task[T], schema: pa.Schema, partition: int, batches: Iterator[pa.RecordBatch]) -> T:
    """Instants come marked with the session's time zone, and the schema has them in UTC."""

    def conformed(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, schema.types, strict=True)
        return pa.RecordBatch.from_arrays(
            [each if each.type == to else each.cast(to) for each, to in pairs], schema=schema
        )

    return on_rows(task, partition, map(conformed, batches))


def _is_drawn(draw: Draw) -> Column:
    return F.rand(int(stream(draw.seed).integers(2**62))) < draw.fraction


def _under_names(task: Task[T], names: list[str], partition: int, batches: Iterator[pa.RecordBatch]) -> T:
    return on_rows(task, partition, (pa.RecordBatch.from_arrays(batch.columns, names) for batch in batches))


def _partitions(df: DataFrame) -> int | None:
    """The number of partitions, where Spark can tell without running part of the query."""
    if is_connect(df.sparkSession):
        return None
    query = df._jdf.queryExecution()
    if query.executedPlan().nodeName() == "AdaptiveSparkPlan":
        return None
    return query.toRdd().getNumPartitions() or 1
