"""What an odd cell should have held, in a few words. Where its reason does not say, the sample does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.compared import split_problem
from sdcor_spark.checks.parts import NOT_WITHIN
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.date_parts import DAY
from sdcor_spark.columns.dates import written
from sdcor_spark.columns.features import Role
from sdcor_spark.columns.formats import exact_formats, is_garbled, is_placeholder, shown
from sdcor_spark.columns.row_names import is_harmless, is_secret
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Ints
from sdcor_spark.report import words

_BY_KIND = {
    "duplicate": "no other row like it",
    "repeated": "a value that no other row has",
    "decimals": "fewer decimal places",
    "rule": "values that meet the rule",
    "orphan": "a value that the other table has",
}
_UNKNOWN = "a value like the column's others"
_ROWS = 2_000
_VALUES_NAMED = 2


@dataclass(frozen=True)
class Expected:
    sample: Cells
    _usual: dict[tuple[str, bool], str] = field(default_factory=dict)

    def of_finding(self, kind: str, columns: Sequence[str]) -> str:
        """For rows that have no reason of their own."""
        if kind in _BY_KIND:
            return _BY_KIND[kind]
        usual = {name: self._usual_in(name, as_format=kind == "formats") for name in columns}
        return "; ".join(text if len(usual) == 1 else f"{name}: {text}" for name, text in usual.items())

    def _usual_in(self, column: str, as_format: bool) -> str:
        if (column, as_format) not in self._usual:
            rows = np.arange(0, len(self.sample), max(1, len(self.sample) // _ROWS))
            self._usual[column, as_format] = self._among(rows, column, as_format)
        return self._usual[column, as_format]

    def of_reason(self, reason: Mapping[str, Any], row: pa.Table) -> str:
        layout, kind, column = self.sample.layout, reason["kind"], reason["column"]
        place, value, expected = layout.names.index(column), reason["value"], reason["expected"]
        stem, other = split_problem(reason["problem"], column)
        if kind in _BY_KIND:
            return _BY_KIND[kind]
        if kind == "part":
            return (
                f"a part of {other}" if stem == NOT_WITHIN.about(column, "") else f"text with {other} in it"
            )
        if reason.get("expected_category") is not None:
            return words.cell(reason["expected_category"])
        if kind == "order":
            return f"on or {'after' if stem.endswith('before ') else 'before'} {other}"
        if expected is not None and kind in ("dependency", "interval"):
            return f"about {written(expected)}" if layout.is_date(place) else words.exact(expected)
        if other and kind in ("dependency", "pair"):
            return self._beside(row, column, other)
        # For a date or a counter, the reason expects only the middle of its column.
        if expected is None or layout.numeric_width <= place < layout.first_item:
            return self._usual_in(column, as_format=kind == "format")
        if value is None:
            return f"about {words.ungrouped(words.number(expected))}"
        return f"about {words.beside(value, expected)}"

    def _beside(self, row: pa.Table, column: str, other: str) -> str:
        """What the sampled rows have that share the other cell, and differ in this one."""
        layout, arrow = self.sample.layout, self.sample.arrow
        place, other_place = layout.names.index(column), layout.names.index(other)
        if {column, other} <= set(row.column_names):
            is_alike = pc.is_in(arrow[other_place], row[other].combine_chunks().cast(arrow[other_place].type))
            rows = np.flatnonzero(is_alike.to_numpy(zero_copy_only=False))[:_ROWS]
            is_own = pc.is_in(arrow[place].take(rows), row[column].combine_chunks().cast(arrow[place].type))
            rows = rows[~is_own.to_numpy(zero_copy_only=False)]
            if len(rows) and place < layout.first_category:
                return self._among(rows, column)
            if len(rows) and not is_secret(column, arrow[place], layout):
                return words.cell(_commonest(texts(arrow[place].take(rows)))[0])
        return f"what other rows with this {other} have"

    def _among(self, rows: Ints, column: str, as_format: bool = False) -> str:
        layout = self.sample.layout
        place = layout.names.index(column)
        if place < layout.first_category and layout.roles[place] is not Role.KEY:
            return _range_of(self.sample.matrix[rows, place], layout.is_date(place))
        if place >= layout.first_item or place not in self.sample.arrow:
            return _UNKNOWN
        values = texts(self.sample.arrow[place].take(rows)).drop_null()
        values = values.filter(pa.array(~is_placeholder(values) & ~is_garbled(values)))
        if not len(values):
            return _UNKNOWN
        if as_format or not is_harmless(column, values, layout):
            formats = exact_formats(CodedText(values, np.arange(len(values))))
            return f"a format such as {shown(_commonest(formats.distinct.take(formats.places))[0])}"
        return f"a value such as {' or '.join(map(repr, _commonest(values)[:_VALUES_NAMED]))}"


def _commonest(values: pa.Array) -> list[Any]:
    counts = values.value_counts()
    order = np.argsort(-counts.field("counts").to_numpy(), kind="stable")
    return counts.field("values").take(order[:_VALUES_NAMED]).to_pylist()


def _range_of(values: np.ndarray, is_date: bool) -> str:
    """The middle half, which a filler in many rows does not reach into."""
    values = values[np.isfinite(values)]
    if not len(values):
        return "no value"
    low, high = np.quantile(values, [0.25, 0.75], method="nearest").tolist()
    if is_date:
        ends = [written(each - each % DAY) for each in (low, high)]
    else:
        ends = list(map(words.ungrouped, words.pair(low, high)))
    return f"usually {' to '.join(dict.fromkeys(ends))}"
