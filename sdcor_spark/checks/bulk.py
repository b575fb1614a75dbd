"""Faults that are too common to flag, and are still worth a word."""

from collections.abc import Iterator

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.failures import Problem
from sdcor_spark.checks.unreadable import unreadable_cells
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.formats import Grain, exact_formats, formats, is_garbled, is_placeholder, shown
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import is_text
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

# A column has a format if this share of its values do, and one other holds most of the rest.
_USUAL = 0.8
# Fewer different values would share a format by chance.
_FEWEST_VALUES = 50


def bulk_faults(sample: Cells, checks: Checks) -> Iterator[tuple[Problem, int, Ints]]:
    """Each with its column, and the sampled rows that have it and are not flagged for it."""
    flagged: dict[int, list[Ints]] = {}
    for failure in checks.of_text().failures(sample):
        flagged.setdefault(failure.column, []).append(failure.rows)
    for problem, column, rows in _suspects(sample):
        rows = np.setdiff1d(rows, np.concatenate([rows[:0], *flagged.get(column, ())]))
        if len(rows) >= max(RECURRING_SHARE * len(sample), min(RECURRING_ROWS, len(sample) / 25), 2):
            yield problem, column, rows


def _suspects(sample: Cells) -> Iterator[tuple[Problem, int, Ints]]:
    for column, rows in unreadable_cells(sample):
        what = "a date" if sample.layout.is_date(column) else "a number"
        yield Problem("words", f"{{column}} is not {what} in many rows"), column, rows
    for column in sample.text_columns:
        text = CodedText.of_column(sample.arrow[column]) if is_text(sample.arrow[column].type) else None
        if text is None:
            continue
        blank = is_placeholder(text.distinct)
        yield (
            Problem("placeholders", "{column} is blank or a placeholder in many rows"),
            column,
            text.rows_where(blank),
        )
        garbled = text.rows_where(is_garbled(text.distinct))
        yield (
            Problem("encoding", "{column} looks like text in the wrong encoding in many rows"),
            column,
            garbled,
        )
        if np.count_nonzero(~blank) < _FEWEST_VALUES:
            continue
        exact = exact_formats(CodedText.apart(text.distinct))
        for grain in Grain.EXACT, Grain.PLACES, Grain.RUNS:
            coarse = exact.mapped(formats(exact.distinct, grain))
            values = np.bincount(coarse.places, ~blank)
            usual, *others = np.argsort(-values, kind="stable")
            if values[usual] < _USUAL * values.sum():
                continue
            is_code = "9" in (format := coarse.distinct[usual].as_py()) or "x" in format or "@" in format
            # Numbers that count up from 1 differ in length by nature.
            is_shorter = (
                bool(others) and format[:-1] == coarse.distinct[others[0]].as_py() and len(others) > 1
            )
            if is_code and not is_shorter and others and values[others[0]] >= _USUAL * values[others].sum():
                spelt = [
                    shown(coarse.distinct[each].as_py()).replace("{", "{{").replace("}", "}}")
                    for each in (others[0], usual)
                ]
                sentence = f"{{column}} has the format {spelt[0]} in many rows, and {spelt[1]} in most"
                yield (
                    Problem("formats", sentence),
                    column,
                    text.rows_where((coarse.places == others[0]) & ~blank),
                )
            break
