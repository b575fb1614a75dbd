"""A pandas DataFrame as Arrow, and the added columns put back beside the rows as they came."""

from collections.abc import Collection
from typing import TypeVar

import pandas as pd
import pyarrow as pa

from sdcor_spark.errors import InputError

Frame = TypeVar("Frame", pd.DataFrame, pa.Table)


def as_arrow(
    rows: pd.DataFrame | pa.Table | pa.RecordBatch, needed: Collection[str] | None = None
) -> pa.Table:
    """A column that is not `needed`, whole or for one of its fields, keeps its name and loses its values."""
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return rows if isinstance(rows, pa.Table) else pa.Table.from_batches([rows])
    if not isinstance(rows, pd.DataFrame):
        raise InputError(
            f"Give a pandas DataFrame or an Arrow table, not this {type(rows).__name__}. "
            "For a Spark DataFrame there is SDCORModel.load."
        )
    names, unread = list(map(str, rows.columns)), pa.nulls(len(rows))
    roots = {root for name in needed or () for root in roots_of(name.lower())}
    arrays = [
        _converted(values) if needed is None or name.lower() in roots else unread
        for name, (_, values) in zip(names, rows.items(), strict=True)
    ]
    return pa.Table.from_arrays(arrays, names)


def beside(rows: Frame, added: pa.Table) -> Frame:
    if isinstance(rows, pd.DataFrame):
        return pd.concat([rows, added.to_pandas(use_threads=False).set_axis(rows.index)], axis=1)
    whole: pa.Table = as_arrow(rows)
    schema = pa.schema([*whole.schema, *added.schema], whole.schema.metadata)
    return pa.Table.from_arrays([*whole.columns, *added.columns], schema=schema)


def roots_of(name: str) -> list[str]:
    """`geo.lat` is a column of that name, or a field of `geo`."""
    return [name[:end] for end, letter in enumerate(name + ".") if letter == "."]


def _converted(values: pd.Series) -> pa.Array:
    try:
        # Doubles keep NaN for a gap, which spares a pass over them here and a copy later.
        return pa.array(values, from_pandas=values.dtype != float)
    except (pa.ArrowException, OverflowError, TypeError):
        # Values of mixed types, such as numbers among "n/a", are text, as they would be in a file.
        return pa.array(values.astype(str).to_numpy(), pa.string(), mask=values.isna().to_numpy())
