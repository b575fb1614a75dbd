"""The files that hold a table's rows, and asking Spark which of them a query's rows come from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.core.arrays import Ints
from sdcor_spark.inputs.partition_keys import key_values
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.digests import keep_rows
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.names import column
from sdcor_spark.table.sampling import gathered


class FileVersion(NamedTuple):
    """One file of an input, as someone who looks for changes between runs needs it."""

    path: str
    # In bytes. None where Spark was asked for the files, and does not tell.
    size: int | None
    # It changes when the file is rewritten, and when a table deletes rows of it.
    stamp: str
    # By column. An Iceberg table has only those whose own values partition it.
    partition: Mapping[str, Any]


class DataFile(NamedTuple):
    uri: str
    # Partition values, by column. They stand in for whatever the file holds under that name.
    constants: Mapping[str, pa.Scalar]
    # How many of its rows Spark keeps, where Spark was asked. The direct reader must find as many.
    rows: int | None = None
    # Gives the sorted places of its deleted rows. It is called in a task.
    deleted: Callable[[], Ints] | None = None


def plain_values(constants: Mapping[str, pa.Scalar]) -> dict[str, Any]:
    return {name: value.as_py() for name, value in constants.items()}


def counted_versions(count: Callable[[], list[DataFile]]) -> list[FileVersion] | None:
    """For a table with a log, whose files are never rewritten. They can only lose rows."""
    try:
        return [
            FileVersion(file.uri, None, f"{file.rows} rows", plain_values(file.constants)) for file in count()
        ]
    except NeedsSpark:
        return None


def in_folders(uris: Iterable[str], keys: pa.Schema) -> list[DataFile]:
    """Files, as Spark spells them, with the partition values that their folders' names hold."""
    values_in = cache(partial(key_values, keys=keys))
    paths = (unquote(uri) for uri in uris if has_rows(uri))
    return [DataFile(path, values_in(path.rpartition("/")[0])) for path in paths]


def has_rows(uri: str) -> bool:
    """Spark lists summary files such as `_metadata`, but reads no rows from them."""
    name = uri.rpartition("/")[2]
    return not name.startswith(".") and ("=" in name or not name.startswith("_"))


def counted_files(
    df: DataFrame, keys: Sequence[str] = (), decode: Callable[[str], str] = unquote
) -> list[DataFile]:
    """The files that the rows of `df` come from, with their counts and their values of the partition `keys`.

    Spark runs the filter and applies any deletes, so they mean the same for both readers.
    """
    names = [f"key{number}" for number in range(len(keys))]
    named = [column(key).alias(name) for key, name in zip(keys, names, strict=True)]
    # Grouping alone would turn -0.0 into 0.0.
    values = [F.first(name).alias(f"first_{name}") for name in names]
    unknown = NeedsSpark("Spark does not say which files the rows come from.")
    try:
        by_file = df.select(F.input_file_name().alias("uri"), *named).groupBy("uri", *names)
        counts = by_file.agg(F.count("*").alias("rows"), *values).drop(*names)
        if hasattr(DataFrame, "toArrow"):
            found = counts.toArrow()
        else:
            found = gathered(run_tasks(counts.coalesce(1), keep_rows, add, 1), arrow_schema(counts.schema))
    except AnalysisException:
        raise unknown from None
    if "" in found["uri"].to_pylist():
        raise unknown
    return [
        DataFile(decode(uri.as_py()), dict(zip(keys, constants, strict=True)), rows.as_py())
        for uri, rows, *constants in zip(*found.columns, strict=True)
    ]
