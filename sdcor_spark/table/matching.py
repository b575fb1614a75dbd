"""Find a fitted model's columns in another table."""

from dataclasses import replace

from sdcor_spark.errors import InputError
from sdcor_spark.table.grouping import group_columns
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.schema import Kind, kind_of, resolved, type_name


def matched(fitted: TableModel, table: Table) -> TableModel:
    """The model under this table's spelling of its columns. Refuses a table that it cannot read."""
    schema, layout = table.schema, fitted.layout
    spelling = dict(
        zip(fitted.columns, resolved(fitted.columns, schema, "that the model needs"), strict=True)
    )
    needed = {each.column: Kind.NUMBER if each.width is None else Kind.VECTOR for each in layout.numeric}
    for name, kind in (needed | {each.column: Kind.TEXT for each in layout.categorical}).items():
        if not _can_serve(table, spelling[name], kind):
            found = type_name(schema.field(spelling[name]))
            raise InputError(f"Column {name!r} is of type {found}, and the model needs {kind.value}.")
    group_by = group_columns(list(fitted.group_by), schema)
    if all(name == spelt for name, spelt in spelling.items()):
        return fitted
    layout = replace(
        layout,
        numeric=tuple(replace(each, column=spelling[each.column]) for each in layout.numeric),
        categorical=tuple(replace(each, column=spelling[each.column]) for each in layout.categorical),
    )
    return replace(fitted, layout=layout, group_by=group_by)


def _can_serve(table: Table, column: str, needed: Kind) -> bool:
    """One day's file may have another type: numbers for a category such as "1", or any for all nulls."""
    found = kind_of(table.schema.field(column).type)
    if found is needed or {needed, found} == {Kind.TEXT, Kind.NUMBER}:
        return True
    return needed is not Kind.VECTOR and not table.has_values(column)
