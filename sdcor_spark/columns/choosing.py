"""Which columns a model reads, and as what: first by the schema, then by a sample of their values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns import meanings
from sdcor_spark.columns.counters import counts_upward
from sdcor_spark.columns.dates import DateStyle, is_time
from sdcor_spark.columns.features import MAX_CATEGORIES, Categorical, Checked, Features, Nested, Numeric, Role
from sdcor_spark.columns.meanings import Meaning
from sdcor_spark.columns.nested import common_keys, is_nested, items_of
from sdcor_spark.columns.schema import Kind, is_partition_key, kind_of, resolved, slots_of, type_name
from sdcor_spark.columns.text_numbers import NumberStyle
from sdcor_spark.columns.text_styles import date_style, noted_style, number_style, with_one_order
from sdcor_spark.columns.values import folded, lengths, texts, whole
from sdcor_spark.core.recurring import RECURRING_SHARE
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.errors import InputError

_ROLES = {Meaning.DATE: Role.DATE, Meaning.CLOCK: Role.COUNTER, Meaning.CALENDAR: Role.CALENDAR}
_AS_TEXT = (Meaning.IDENTIFIER, Meaning.COUNTER, Meaning.FREE_TEXT, Meaning.PERIOD)


def candidates(
    schema: pa.Schema, named: Sequence[str] | None, reserved: Mapping[str, str], with_checks: bool
) -> tuple[list[pa.Field], dict[str, str]]:
    """The columns that may be features, and why each other one may not. `reserved` gives more reasons."""
    kept, left_out = [], {}
    for name in resolved(schema.names if named is None else named, schema, "to use as a feature"):
        field = schema.field(name)
        why = reserved.get(name) or _unfit_type(field, with_checks)
        if why and named is not None:
            raise InputError(f"Column {name!r} is {why}, so it cannot be a feature; leave it out.")
        if named is None and not why and is_partition_key(field):
            why = Meaning.PARTITION_KEY
        if named is None and not why and meanings.is_pandas_index(name):
            why = Meaning.PANDAS_INDEX
        if why:
            left_out[name] = str(why)
        else:
            kept.append(field)
    return kept, left_out


@dataclass(frozen=True)
class _Text:
    column: str


Feature = Numeric | Checked | Categorical | _Text | Nested


@dataclass(frozen=True)
class _Choosing:
    sample: pa.Table
    named: bool  # Columns that the user named all stay, and their numbers are measured.
    with_checks: bool
    has_typed_numbers: bool

    def features(self, field: pa.Field) -> list[Feature] | str:
        """Or else the reason for leaving the column out."""
        name, values = field.name, whole(self.sample, field.name)
        if values.null_count == len(values):
            return self._feature(name, Meaning.EMPTY, values)
        if kind_of(field.type) is Kind.VECTOR and (width := self._width(field, values)):
            return [Numeric(name, width, slots_of(field, width))]
        if is_nested(field.type):
            return self._nested(name, values)
        if is_time(field.type):
            return self._feature(name, Meaning.DATE, values)
        if kind_of(field.type) is Kind.TEXT:
            return self._of_text(field, texts(values))
        if pa.types.is_boolean(field.type) and not meanings.names_a_label(name):
            return [Numeric(name)]
        is_integer = pa.types.is_integer(field.type) or getattr(field.type, "scale", None) == 0
        meaning = meanings.of_numbers(name, NumberStyle().read(values), is_integer)
        return self._feature(
            name, Meaning.MEASURE if self.named and meaning != Meaning.EMPTY else meaning, values
        )

    def _of_text(self, field: pa.Field, values: pa.Array) -> list[Feature] | str:
        name = field.name
        if style := number_style(field, values):
            numbers = style.read(values)
            meaning = meanings.of_numbers(name, numbers, not meanings.has_fractions(numbers))
            if meaning in _ROLES or (meaning is Meaning.MEASURE and self._are_amounts(field, style, numbers)):
                return self._feature(name, meaning, values, style)
        if dates := date_style(values):
            return self._feature(name, Meaning.DATE, values, dates)
        meaning = meanings.of_text(name, values)
        if self.named and meaning != Meaning.EMPTY:
            is_few = len(folded(values.unique()).drop_null().unique()) <= MAX_CATEGORIES
            meaning = Meaning.CATEGORY if is_few else Meaning.FREE_TEXT
        return self._feature(name, meaning, values)

    def _are_amounts(self, field: pa.Field, style: NumberStyle, numbers: np.ndarray) -> bool:
        """Beside typed numbers, plain whole ones that their writer left as text are mostly keys or codes."""
        is_plain = style == NumberStyle() and not meanings.has_fractions(numbers) and not noted_style(field)
        return not (is_plain and self.has_typed_numbers) or meanings.is_bell_or_count(
            numbers[np.isfinite(numbers)]
        )

    def _feature(
        self, name: str, meaning: Meaning, values: pa.Array, style: NumberStyle | DateStyle | None = None
    ) -> list[Feature] | str:
        if meaning is Meaning.MEASURE:
            assert not isinstance(style, DateStyle)
            return [Numeric(name, style=style)]
        if meaning is Meaning.CATEGORY:
            return [with_new_levels(Categorical(name, ()), values)]
        if self.with_checks and meaning in _ROLES:
            if meaning is Meaning.DATE and isinstance(style, NumberStyle):
                style = DateStyle()
            return [Checked(name, _ROLES[meaning], style)]
        if self.with_checks and meaning in _AS_TEXT:
            return [_Text(name)]
        if self.named:
            problem = (
                f"has no values in {len(values):,} sampled rows"
                if meaning is Meaning.EMPTY
                else f"is {meaning}"
            )
            raise InputError(f"Column {name!r} {problem}, so it cannot be a feature; leave it out.")
        return str(meaning)

    def _width(self, field: pa.Field, values: pa.Array) -> int:
        """That of nearly all its arrays, or 0 if their lengths differ."""
        sizes = lengths(values)
        widths, counts = np.unique(sizes[sizes > 0], return_counts=True)
        is_fixed = counts.sum() - counts.max(initial=0) <= RECURRING_SHARE * counts.sum()
        must_be = not is_nested(field.type) or (self.named and not self.with_checks)
        return int(widths[counts.argmax()]) if len(widths) and (is_fixed or must_be) else 0

    def _nested(self, name: str, values: pa.Array) -> list[Feature] | str:
        if not self.with_checks:
            return "arrays of differing lengths"
        found: list[Feature] = []
        for keys in (None, common_keys(name, values)) if pa.types.is_map(values.type) else (None,):
            items, _ = items_of(name, values, keys)
            fields, _ = candidates(items.schema, None, {}, with_checks=True)
            layout, _ = layout_of(fields, items, named=False, with_checks=True)
            if layout.columns and len(items) >= MIN_ROWS:
                found.append(Nested(name, layout, keys))
        return found or str(Meaning.EMPTY)


def layout_of(
    fields: Sequence[pa.Field], sample: pa.Table, named: bool, with_checks: bool
) -> tuple[Features, dict[str, str]]:
    """The features, and why each other candidate is none."""
    has_typed_numbers = any(kind_of(field.type) in (Kind.NUMBER, Kind.VECTOR) for field in fields)
    choosing = _Choosing(sample, named, with_checks, has_typed_numbers)
    chosen = {field.name: choosing.features(field) for field in fields}
    features = [each for found in chosen.values() if not isinstance(found, str) for each in found]
    layout = Features(
        numeric=tuple(each for each in features if isinstance(each, Numeric)),
        categorical=tuple(each for each in features if isinstance(each, Categorical)),
        checked=tuple(each for each in features if isinstance(each, Checked)),
        texts=tuple(each.column for each in features if isinstance(each, _Text)),
        nested=tuple(each for each in features if isinstance(each, Nested)),
    )
    layout = with_one_order(layout, sample)
    left_out = {name: why for name, why in chosen.items() if isinstance(why, str)}
    return _with_counters(layout, sample) if with_checks and not named else layout, left_out


def with_new_levels(known: Categorical, values: pa.Array, fewest_rows: int = 1) -> Categorical:
    counts = pc.value_counts(texts(values).drop_null()).to_pylist()
    return known.with_levels(
        {each["values"]: each["counts"] for each in counts if each["counts"] >= fewest_rows}
    )


def _with_counters(layout: Features, sample: pa.Table) -> Features:
    clocks = [each.numbers(whole(sample, each.column)) for each in layout.checked if each.role is Role.DATE]
    singles = (
        Checked(each.column, Role.COUNTER, each.style) for each in layout.numeric if each.width is None
    )
    counters = [each for each in singles if counts_upward(each.numbers(whole(sample, each.column)), clocks)]
    names = {each.column for each in counters}
    measures = tuple(each for each in layout.numeric if each.column not in names)
    return replace(layout, numeric=measures, checked=(*layout.checked, *counters)) if measures else layout


def _unfit_type(field: pa.Field, with_checks: bool) -> str | None:
    if kind_of(field.type) or (with_checks and (is_time(field.type) or is_nested(field.type))):
        return None
    return Meaning.DATE if is_time(field.type) else f"of type {re.split(r'[<([]', type_name(field))[0]}"
