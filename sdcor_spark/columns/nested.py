"""The items of arrays and maps, as the rows of a table of their own."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.recurring import RECURRING_ROWS

_MOST_KEYS = 50


def is_nested(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_map(kind)


def items_of(name: str, values: pa.Array, keys: Sequence[str] | None = None) -> tuple[pa.Table, Ints]:
    """A flat table, and the row that each of its own came from. With `keys`, each map is one row."""
    if pa.types.is_map(values.type):
        values = values.cast(pa.list_(pa.struct([values.type.key_field, values.type.item_field])))
        entries, owners = values.flatten(), _owners(values)
        names, held = entries.flatten()
        if keys is None:
            return _flat({f"{name}.key": names}), owners
        filled, places = np.unique(owners, return_inverse=True)
        numbers = pc.index_in(texts(names), pa.array(keys, pa.string())).fill_null(-1).to_numpy()
        found = np.full((len(keys) + 1, len(filled)), -1)
        found[numbers, places] = np.arange(len(entries))
        columns = {
            f"{name}[{key}]": held.take(pa.array(own, mask=own < 0))
            for key, own in zip(keys, found, strict=False)
        }
        return _flat(columns), filled
    items = values.flatten()
    return _flat({name if pa.types.is_struct(items.type) else f"{name}[]": items}), _owners(values)


def common_keys(name: str, maps: pa.Array) -> tuple[str, ...]:
    """Each key's values are of their own kind, as a height's and a weight's are."""
    counts = texts(items_of(name, maps)[0].column(0).combine_chunks()).value_counts().to_pylist()
    counts.sort(key=lambda each: (-each["counts"], each["values"]))
    return tuple(each["values"] for each in counts[:_MOST_KEYS] if each["counts"] >= RECURRING_ROWS)


def items_and_rows(lists: pa.Array) -> tuple[pa.Array, Ints]:
    """The items of all lists, and the row that each came from."""
    return lists.flatten(), _owners(lists)


def _owners(lists: pa.Array) -> Ints:
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())


def _flat(columns: dict[str, pa.Array]) -> pa.Table:
    table = pa.table(columns)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
