"""Whether a column of text holds numbers or dates, and in what style. A few cells may be neither."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.dates import DateStyle, needs_an_order
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.meanings import names_a_code
from sdcor_spark.columns.number_styles import FRACTIONAL, kinds_of
from sdcor_spark.columns.schema import note_of
from sdcor_spark.columns.spellings import CellKind
from sdcor_spark.columns.text_numbers import NumberStyle, without_gaps
from sdcor_spark.columns.values import is_text, texts, whole

_JUDGED_CELLS = 5_000
_TRIED_CELLS = 100
# Whole numbers with more other words than this among them, or more leading zeros, are codes.
_MOST_WORDS = 0.05
_READABLE_DATES = 0.8


def noted_style(field: pa.Field) -> NumberStyle | None:
    """As the reader of a text file found it, from all the cells and the user's options."""
    note = note_of(field, "number_style", None)
    return NumberStyle(note[0] or None, note[1]) if note else None


def number_style(field: pa.Field, values: pa.Array) -> NumberStyle | None:
    cells = _spread(values, _JUDGED_CELLS)
    if names_a_code(field.name) or not len(cells):
        return None
    found, word = kinds_of(cells)
    style = noted_style(field) or found.style(found.mark or ".")
    style = replace(style, unit=word) if word else style
    read = ~np.isnan(style.read(cells))
    others = len(cells) - read.sum() + found.cells[CellKind.KEY]
    if found.kinds & FRACTIONAL or style.unit:
        others = pc.sum(pc.match_substring_regex(cells, r"^0\d")).as_py()
    are_codes = others > max(1, _MOST_WORDS * len(cells))
    return style if 2 * read.sum() >= len(cells) and not are_codes else None


def date_style(values: pa.Array) -> DateStyle | None:
    few = _spread(values, _TRIED_CELLS)
    if not len(few) or np.isnan(DateStyle.of(few).read(few)).mean() > 1 / 2:
        return None
    style, cells = DateStyle.of(values), _spread(values, _JUDGED_CELLS)
    return style if np.mean(~np.isnan(style.read(cells))) >= _READABLE_DATES else None


def restyled(layout: Features, sample: pa.Table) -> Features:
    """For a table that spells its dates in another way than the one that the model learnt from."""
    checked = list(layout.checked)
    for place, each in enumerate(checked):
        values = whole(sample, each.column)
        if layout.is_date(layout.numeric_width + place) and is_text(values.type):
            known, found = each.style or DateStyle(), date_style(texts(values))
            if not found:
                continue
            # How many more dates the table's own style reads.
            gained = np.isnan(known.read(values)).sum() - np.isnan(found.read(values)).sum()
            if not each.style or gained > _MOST_WORDS * len(values):
                checked[place] = replace(each, style=found)
            elif isinstance(known, DateStyle) and not known.order:
                checked[place] = replace(each, style=replace(known, order=found.order))
    return with_one_order(replace(layout, checked=tuple(checked)), sample)


def with_one_order(layout: Features, sample: pa.Table) -> Features:
    """Dates that do not show whether the day is first take the order that the table's other dates show."""
    styles = {each.column: each.style for each in layout.checked if isinstance(each.style, DateStyle)}
    shown = {"dmy", "mdy"}.intersection(style.order for style in styles.values())
    if len(shown) != 1:
        return layout
    settled = {name: replace(styles[name], order=min(shown)) for name in in_doubt(layout, sample)}
    checked = (replace(each, style=settled.get(each.column, each.style)) for each in layout.checked)
    return replace(layout, checked=tuple(checked))


def in_doubt(layout: Features, sample: pa.Table) -> list[str]:
    """The columns of dates in which either the day or the month could be first."""
    unordered = (
        each.column for each in layout.checked if isinstance(each.style, DateStyle) and not each.style.order
    )
    columns = {name: whole(sample, name) for name in unordered}
    return [
        name
        for name, values in columns.items()
        if is_text(values.type) and needs_an_order(_spread(values, _TRIED_CELLS))
    ]


def _spread(values: pa.Array, count: int) -> pa.Array:
    """About so many of the cells that hold anything, from all over."""
    given = values.drop_null()
    return without_gaps(given.take(np.arange(0, len(given), max(1, len(given) // count)))).drop_null()
