"""The reasons of a batch's flagged rows, as the Arrow column that a result holds."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.dates import written
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Ints
from sdcor_spark.model.reasons import Reasons

_NUMBER_FIELDS = [("column", pa.string()), *((name, pa.float64()) for name in ("value", "expected", "share"))]
# Only for a model with categories: Parquet's writer pays for each field in every row, null or not.
_CATEGORY_FIELDS = [("category", pa.string()), ("expected_category", pa.string())]
_CAUSE_FIELDS = [("kind", pa.string()), ("problem", pa.string())]


def reason_type(layout: Features) -> pa.StructType:
    return pa.struct([*_NUMBER_FIELDS, *(_CATEGORY_FIELDS if layout.reads_text else ()), *_CAUSE_FIELDS])


def reasons_column(cells: Cells, explained: list[tuple[Ints, Reasons]], kind: pa.StructType) -> pa.Array:
    """`explained` holds some of the rows' numbers with their reasons, for each model that judged any."""
    if not explained:
        return pa.nulls(len(cells), pa.list_(kind))
    rows = np.concatenate([own for own, _ in explained])
    order = np.argsort(rows)
    lines = zip(*(vars(reasons).values() for _, reasons in explained), strict=True)
    rows, by_row = rows[order], Reasons(*(np.concatenate(parts)[order] for parts in lines))
    given = by_row.share > 0
    reasons = Reasons(*(each[given] for each in vars(by_row).values()))

    is_text = (reasons.column >= cells.layout.first_category) & (reasons.column < cells.layout.first_item)
    fields = {
        "column": pa.array(cells.layout.names, pa.string()).take(reasons.column),
        "value": pa.array(reasons.value, mask=is_text | np.isnan(reasons.value)),
        "expected": pa.array(reasons.expected, mask=is_text | np.isnan(reasons.expected)),
        "share": pa.array(reasons.share),
        **_worded(reasons, cells.layout),
    }
    owners = np.repeat(rows, given.sum(axis=1))
    if kind.get_field_index("category") >= 0:
        fields |= _texts(reasons, cells, owners)
    items = pa.StructArray.from_arrays([fields[each.name] for each in kind], fields=list(kind))
    return lists_by_row(items, owners, len(cells), flagged=rows)


def lists_by_row(items: pa.Array, owners: Ints, rows: int, flagged: Ints | None = None) -> pa.Array:
    """`owners` ascend, and are each item's row. A row with no item has null, unless it is `flagged`."""
    counts = np.bincount(owners + 1, minlength=rows + 1)
    is_null = counts[1:] == 0
    if flagged is not None:
        is_null[flagged] = False
    return pa.ListArray.from_arrays(np.cumsum(counts, dtype=np.int32), items, mask=pa.array(is_null))


def _worded(reasons: Reasons, layout: Features) -> dict[str, pa.Array]:
    """Each distinct sentence is written once."""
    names = layout.names
    numbers, problems = pd.factorize(reasons.problem)
    shape = len(problems), len(names), len(names)
    causes, places = np.unique(
        np.ravel_multi_index((numbers, reasons.column, reasons.other.clip(0)), shape), return_inverse=True
    )
    sentences = [
        problems[problem].about(names[column], names[other])
        for problem, column, other in zip(*np.unravel_index(causes, shape), strict=True)
    ]
    return {
        "kind": pa.array([each.kind for each in problems], pa.string()).take(numbers),
        "problem": pa.array(sentences, pa.string()).take(places),
    }


def _texts(reasons: Reasons, cells: Cells, rows: Ints) -> dict[str, pa.Array]:
    """The row's own text, since an unseen category has no code, and the text that was expected."""
    layout, own_text, expected = cells.layout, reasons.text.copy(), reasons.expected_text.copy()
    is_unread = np.isnan(reasons.value) & (reasons.column < layout.first_item)
    is_spelt = is_unread | ((reasons.column >= layout.first_category) & (reasons.column < layout.first_item))
    for column in np.unique(reasons.column[is_spelt]).tolist():
        own = (reasons.column == column) & is_spelt
        if column in cells.arrow and not cells.arrow[column].type.num_fields:
            own_text[own] = texts(cells.arrow[column].take(rows[own])).to_pylist()
    for column in filter(layout.is_date, range(layout.first_category)):
        # Other kinds of reason do not show that their value is a date.
        for place in np.flatnonzero((reasons.column == column) & ~is_unread).tolist():
            if reasons.problem[place].kind in ("dependency", "part", "repeated"):
                own_text[place] = written(reasons.value[place])
                expected[place] = (
                    None if np.isnan(reasons.expected[place]) else written(reasons.expected[place])
                )
    for column, each in enumerate(layout.categorical, layout.first_category):
        own = (reasons.column == column) & pd.isna(expected) & ~np.isnan(reasons.expected)
        expected[own] = each.by_code.take(reasons.expected[own].astype(int)).to_pylist()
    return {"category": pa.array(own_text, pa.string()), "expected_category": pa.array(expected, pa.string())}
