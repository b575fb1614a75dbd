"""Find a fitted model's columns in another table."""

from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.features import Checked, Numeric, Role
from sdcor_spark.columns.schema import Kind, kind_of, resolved, type_name
from sdcor_spark.columns.text_styles import noted_style
from sdcor_spark.errors import InputError
from sdcor_spark.table.grouping import group_columns
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table

F = TypeVar("F", Numeric, Checked)


def matched(fitted: TableModel, table: Table) -> TableModel:
    """The model under this table's spelling of its columns. Refuses a table that it cannot read."""
    schema, layout = table.schema, fitted.layout
    required = [*layout.needed, *fitted.group_by]
    spelling = dict(zip(required, resolved(required, schema, "that the model needs"), strict=True))
    needed = {each.column: Kind.NUMBER if each.width is None else Kind.VECTOR for each in layout.numeric}
    needed |= {
        each.column: Kind.NUMBER for each in layout.checked if each.role in (Role.COUNTER, Role.CALENDAR)
    }
    for name, kind in (needed | {each.column: Kind.TEXT for each in layout.categorical}).items():
        if not _can_serve(table, spelling[name], kind):
            raise _wrong_type(table, spelling[name], kind.value)
    for name in (spelling[each.column] for each in layout.checked if each.role is Role.DATE):
        found = schema.field(name).type
        if not (is_time(found) or kind_of(found) in (Kind.TEXT, Kind.NUMBER)) and table.has_values(name):
            raise _wrong_type(table, name, "a date or a time")
    group_by = group_columns(list(fitted.group_by), schema)
    found = {each.name.lower(): each for each in schema}
    single = {name: found[name.lower()].name for name in layout.texts if _is_single(found.get(name.lower()))}
    nested = {each.column for each in layout.nested if each.column in schema.names}
    layout = replace(
        layout,
        numeric=tuple(_respelt(each, schema.field(spelling[each.column])) for each in layout.numeric),
        checked=tuple(_respelt(each, schema.field(spelling[each.column])) for each in layout.checked),
        categorical=tuple(replace(each, column=spelling[each.column]) for each in layout.categorical),
        texts=tuple(single.get(name, name) for name in layout.texts),
        absent=frozenset(layout.optional) - single.keys() - nested,
    )
    is_alike = layout == fitted.layout and group_by == fitted.group_by
    return fitted if is_alike else replace(fitted, layout=layout, group_by=group_by)


def _respelt(feature: F, field: pa.Field) -> F:
    """A text file's reader knows best how that file writes its numbers."""
    is_date = isinstance(feature, Checked) and feature.role is Role.DATE
    return replace(
        feature, column=field.name, style=feature.style if is_date else noted_style(field) or feature.style
    )


def _is_single(field: pa.Field | None) -> bool:
    return field is not None and kind_of(field.type) in (Kind.TEXT, Kind.NUMBER)


def _wrong_type(table: Table, name: str, needed: str) -> InputError:
    return InputError(
        f"Column {name!r} is of type {type_name(table.schema.field(name))}, and the model needs {needed}."
    )


def _can_serve(table: Table, column: str, needed: Kind) -> bool:
    """One day's file may have another type: numbers for a category such as "1", or any for all nulls."""
    found = kind_of(table.schema.field(column).type)
    if needed is Kind.VECTOR and table.schema.field(column).type == pa.list_(pa.string()):
        return True  # Arrays of numbers, with a word in one of them.
    if found is needed or {needed, found} == {Kind.TEXT, Kind.NUMBER}:
        return True
    return needed is not Kind.VECTOR and not table.has_values(column)
