"""The files that hold a table's rows, and asking Spark which of them a query keeps."""

from collections.abc import Callable, Mapping, Sequence
from operator import add
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.core.arrays import Ints
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.cluster import run_tasks
from sdcor_spark.spark.digests import gathered, keep_rows
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.names import column


class DataFile(NamedTuple):
    uri: str
    # Partition values, by column. They stand in for whatever the file holds under that name.
    constants: Mapping[str, pa.Scalar]
    # How many of its rows Spark keeps, where Spark was asked. The direct reader must find as many.
    rows: int | None = None
    # Gives the sorted places of its deleted rows. It is called in a task.
    deleted: Callable[[], Ints] | None = None


def kept_files(
    df: DataFrame, keys: Sequence[str] = (), decode: Callable[[str], str] = unquote
) -> list[DataFile]:
    """The files that the rows of `df` come from, with their counts and their values of the partition `keys`.

    Spark runs the filter and applies any deletes, so they mean the same for both readers.
    """
    places = [F.input_file_name(), *map(column, keys)]
    named = [place.alias(f"c{number}") for number, place in enumerate(places)]
    try:
        counts = df.select(named).groupBy(*(f"c{number}" for number in range(len(named)))).count()
        if hasattr(DataFrame, "toArrow"):
            found = counts.toArrow()
        else:
            found = gathered(run_tasks(counts.coalesce(1), keep_rows, add, 1), arrow_schema(counts.schema))
    except AnalysisException:
        found = None
    if found is None or "" in found["c0"].to_pylist():
        raise NeedsSpark("Spark does not say which files the rows come from.")
    return [
        DataFile(decode(uri.as_py()), dict(zip(keys, values, strict=True)), rows.as_py())
        for uri, *values, rows in zip(*found.columns, strict=True)
    ]
