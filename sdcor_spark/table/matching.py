"""Find a fitted model's columns in another table."""

from dataclasses import replace

from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.features import Role
from sdcor_spark.columns.schema import Kind, kind_of, resolved, type_name
from sdcor_spark.errors import InputError
from sdcor_spark.table.grouping import group_columns
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table


def matched(fitted: TableModel, table: Table) -> TableModel:
    """The model under this table's spelling of its columns. Refuses a table that it cannot read."""
    schema, layout = table.schema, fitted.layout
    spelling = dict(
        zip(fitted.columns, resolved(fitted.columns, schema, "that the model needs"), strict=True)
    )
    needed = {each.column: Kind.NUMBER if each.width is None else Kind.VECTOR for each in layout.numeric}
    needed |= {each.column: Kind.NUMBER for each in layout.checked if each.role is Role.COUNTER}
    for name, kind in (needed | {each.column: Kind.TEXT for each in layout.categorical}).items():
        if not _can_serve(table, spelling[name], kind):
            raise _wrong_type(table, spelling[name], kind.value)
    for name in (spelling[each.column] for each in layout.checked if each.role is Role.DATE):
        found = schema.field(name).type
        if not (is_time(found) or kind_of(found) is Kind.TEXT) and table.has_values(name):
            raise _wrong_type(table, name, "a date or a time")
    group_by = group_columns(list(fitted.group_by), schema)
    if all(name == spelt for name, spelt in spelling.items()):
        return fitted
    layout = replace(
        layout,
        numeric=tuple(replace(each, column=spelling[each.column]) for each in layout.numeric),
        checked=tuple(replace(each, column=spelling[each.column]) for each in layout.checked),
        categorical=tuple(replace(each, column=spelling[each.column]) for each in layout.categorical),
    )
    return replace(fitted, layout=layout, group_by=group_by)


def _wrong_type(table: Table, name: str, needed: str) -> InputError:
    return InputError(
        f"Column {name!r} is of type {type_name(table.schema.field(name))}, and the model needs {needed}."
    )


def _can_serve(table: Table, column: str, needed: Kind) -> bool:
    """One day's file may have another type: numbers for a category such as "1", or any for all nulls."""
    found = kind_of(table.schema.field(column).type)
    if found is needed or {needed, found} == {Kind.TEXT, Kind.NUMBER}:
        return True
    return needed is not Kind.VECTOR and not table.has_values(column)
