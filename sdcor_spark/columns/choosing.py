"""Which columns are features: first by the schema, then by a sample of their values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns import unfit as unfit
from sdcor_spark.columns.counters import counts_upward
from sdcor_spark.columns.dates import is_time, seconds
from sdcor_spark.columns.features import MAX_CATEGORIES, Categorical, Checked, Features, Numeric, Role
from sdcor_spark.columns.schema import Kind, is_partition_key, kind_of, resolved, slots_of, type_name
from sdcor_spark.columns.text_numbers import parsed, spelt_numbers
from sdcor_spark.columns.values import floats, folded, lengths, texts, whole
from sdcor_spark.errors import InputError

_READABLE_DATES = 0.99


def candidates(
    schema: pa.Schema, named: Sequence[str] | None, reserved: Mapping[str, str], with_checks: bool
) -> tuple[list[pa.Field], dict[str, str]]:
    """The columns that may be features, and why each other one may not. `reserved` gives more reasons."""
    kept, left_out = [], {}
    for name in resolved(schema.names if named is None else named, schema, "to use as a feature"):
        field = schema.field(name)
        why = reserved.get(name) or (None if with_checks and is_time(field.type) else _unfit_type(field))
        if why and named is not None:
            raise InputError(f"Column {name!r} is {why}, so it cannot be a feature; leave it out.")
        if named is None and not why:
            why = unfit.PARTITION_KEY if is_partition_key(field) else unfit.unfit_name(name)
        if why:
            left_out[name] = why
        else:
            kept.append(field)
    return kept, left_out


def layout_of(
    fields: Sequence[pa.Field], sample: pa.Table, table_rows: int, named: bool, with_checks: bool
) -> tuple[Features, dict[str, str]]:
    """The features, and why each other candidate is none. Columns that the user named all stay."""
    untyped = all(kind_of(field.type) is Kind.TEXT for field in fields if not is_time(field.type))
    numeric, checked, categorical, left_out = [], [], [], {}
    for field in fields:
        name, values = field.name, whole(sample, field.name)
        if kind_of(field.type) is Kind.TEXT:
            field, values = _as_numbers(field, values, untyped)
        why = _unfit_values(field, values, table_rows)
        if why == unfit.DATE and with_checks and (role := _time_role(field, values, named)):
            checked.append(Checked(name, role))
        elif why and not named:
            left_out[name] = why
        elif why == unfit.EMPTY:
            raise InputError(f"Column {name!r} has no values in {len(values):,} sampled rows; leave it out.")
        elif why == unfit.NUMBERS_AS_TEXT:
            raise InputError(f"Column {name!r} is {why}.")
        elif kind_of(field.type) is Kind.VECTOR:
            width, lenient = int(lengths(values).max()), not named and pa.types.is_list(field.type)
            numeric.append(Numeric(name, width, slots_of(field, width), lenient))
        elif kind_of(field.type) is Kind.TEXT or (not named and _are_codes(field, values)):
            categorical.append(_categorical(name, values))
        else:
            numeric.append(Numeric(name))
    layout = Features(tuple(numeric), tuple(categorical), checked=tuple(checked))
    return _with_counters(layout, sample) if with_checks and not named else layout, left_out


def with_new_levels(known: Categorical, values: pa.Array, fewest_rows: int = 1) -> Categorical:
    counts = pc.value_counts(texts(values, known.column).drop_null()).to_pylist()
    return known.with_levels(
        {each["values"]: each["counts"] for each in counts if each["counts"] >= fewest_rows}
    )


def _time_role(field: pa.Field, values: pa.Array, named: bool) -> Role | None:
    if kind_of(field.type) is Kind.NUMBER:
        return None if named else Role.COUNTER
    readable = np.isfinite(seconds(values)).sum() >= _READABLE_DATES * (len(values) - values.null_count)
    return Role.DATE if readable else None


def _with_counters(layout: Features, sample: pa.Table) -> Features:
    clocks = [seconds(whole(sample, each.column)) for each in layout.checked if each.role is Role.DATE]
    counters = [
        each.column
        for each in layout.numeric
        if each.width is None
        and counts_upward(floats(parsed(whole(sample, each.column), each.column)), clocks)
    ]
    if not (measures := tuple(each for each in layout.numeric if each.column not in counters)):
        return layout
    return replace(
        layout,
        numeric=measures,
        checked=(*layout.checked, *(Checked(name, Role.COUNTER) for name in counters)),
    )


def _as_numbers(field: pa.Field, values: pa.Array, untyped: bool) -> tuple[pa.Field, pa.Array]:
    """Text as the numbers that it spells. Beside typed numbers, whole ones left as text are keys or codes."""
    if unfit.names_a_code(field.name) or (numbers := spelt_numbers(values)) is None:
        return field, values
    if unfit.has_fractions(floats(numbers)):
        return field.with_type(pa.float64()), numbers
    return (field.with_type(pa.int64()), numbers) if untyped else (field, values)


def _unfit_values(field: pa.Field, values: pa.Array, table_rows: int) -> str | None:
    if is_time(field.type):
        return unfit.EMPTY if values.null_count == len(values) else unfit.DATE
    if kind_of(field.type) is Kind.NUMBER:
        integers = pa.types.is_integer(field.type) or getattr(field.type, "scale", None) == 0
        return unfit.unfit_numbers(field.name, floats(values), table_rows, integers)
    if kind_of(field.type) is Kind.TEXT:
        return unfit.unfit_text(field.name, values.cast(pa.string()))
    widths = np.trim_zeros(np.unique(lengths(values)))
    return unfit.EMPTY if not len(widths) else "arrays of differing lengths" if len(widths) > 1 else None


def _are_codes(field: pa.Field, values: pa.Array) -> bool:
    return not pa.types.is_boolean(field.type) and unfit.are_categories(field.name, floats(values))


def _categorical(name: str, values: pa.Array) -> Categorical:
    if (count := len(folded(texts(values, name)).drop_null().unique())) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has at least {count:,} categories, and the limit is {MAX_CATEGORIES:,}; "
            "leave it out, or make it coarser."
        )
    return with_new_levels(Categorical(name, ()), values)


def _unfit_type(field: pa.Field) -> str | None:
    if kind_of(field.type):
        return None
    if is_time(field.type):
        return unfit.DATE
    return f"of type {re.split(r'[<([]', type_name(field))[0]}"
