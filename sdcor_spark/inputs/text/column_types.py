"""The type of each column of a text file, from the kinds of its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.text_numbers import NumberStyle, as_numbers, without_gaps
from sdcor_spark.columns.unfit import names_a_code, names_a_key
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.text.cell_kinds import Kind
from sdcor_spark.inputs.text.survey import FEW_VALUES, Survey, Tally

_WHOLE = {Kind.INTEGER, Kind.LONG_INTEGER, Kind.GROUPED_INTEGER, Kind.COMMA_GROUPS, Kind.POINT_GROUPS}
# The kinds that show which decimal mark is in use.
_SHOWING = {".": {Kind.POINT, Kind.POINT_ZERO, Kind.COMMA_GROUPS}, ",": {Kind.COMMA, Kind.POINT_GROUPS}}
_UNCLEAR = {Kind.POINT_OR_GROUP, Kind.COMMA_OR_GROUP}
_FRACTIONAL = {Kind.POINT, Kind.POINT_ZERO, Kind.COMMA, Kind.FLOAT, Kind.INFINITY, *_UNCLEAR}
_NUMBERS = {*_WHOLE, *_FRACTIONAL, Kind.KEY}
_OTHER_TYPES = (
    ({Kind.BOOLEAN}, pa.bool_()),
    ({Kind.DATE}, pa.date32()),
    ({Kind.DATE, Kind.LOCAL_TIME}, pa.timestamp("us")),
    ({Kind.INSTANT}, pa.timestamp("us", "UTC")),
)
_FEW_CELLS = 5


@dataclass(frozen=True)
class Conversion:
    """From a column's text to its values. The survey has seen every cell, so it cannot fail."""

    name: str
    target: NumberStyle | pa.DataType
    is_tidy: bool  # with no padding, and no word for a missing value

    def __call__(self, texts: pa.Array) -> pa.Array:
        if pa.types.is_list(texts.type):
            starts = pa.array([0], pa.int32()), pc.cumulative_sum(texts.value_lengths().fill_null(0))
            return pa.ListArray.from_arrays(
                pa.concat_arrays(starts), self(texts.flatten()), mask=texts.is_null()
            )
        texts = texts if self.is_tidy else without_gaps(texts)
        if isinstance(self.target, NumberStyle):
            return as_numbers(texts, self.name, self.target)
        if pa.types.is_timestamp(self.target) and (pc.max(pc.binary_length(texts)).as_py() or 0) > 26:
            texts = pc.replace_substring_regex(texts, r"(\.\d{6})0+", r"\1")  # Arrow takes six decimals.
        return texts.cast(self.target)


def text_columns(options: Mapping[str, str], names: Sequence[str]) -> set[str]:
    """The columns that the user wants left as text."""
    given = options.get("textcolumns", "")
    wanted = {given} if given in names else {name.strip() for name in given.split(",") if name.strip()}
    for name in sorted(wanted - set(names)):
        raise InputError(f"textColumns names {name!r}, which is not a column.{did_you_mean(name, names)}")
    return wanted


class ColumnTypes:
    """`usual_mark` is the decimal mark to assume when no cell of the table shows it."""

    def __init__(self, survey: Survey, options: Mapping[str, str], usual_mark: str | None) -> None:
        self._survey, self.tallies = survey, survey.tallies()
        self._given_mark = options.get("decimal")
        self._given_texts = options.get("textcolumns")
        if self._given_mark not in (None, ".", ","):
            raise InputError(f"The option decimal must be '.' or ',', not {self._given_mark!r}.")
        marks = {_mark_shown(tally) for tally in self.tallies.values() if holds_numbers(tally)} - {None}
        self._table_mark = marks.pop() if len(marks) == 1 else None
        self._usual_mark = usual_mark

    def conversion(self, name: str) -> Conversion | None:
        """None for a column that stays text."""
        tally = self.tallies[name]
        kinds = set(tally.cells) - {Kind.MISSING}
        if not holds_numbers(tally):
            target = next((to for fitting, to in _OTHER_TYPES if kinds and kinds <= fitting), None)
        elif _is_text_after_all(name, kinds):
            target = None
        else:
            target = self._number_style(name, kinds)
        is_tidy = tally.plain and not tally.cells[Kind.MISSING]
        return None if target is None else Conversion(name, target, is_tidy)

    def _number_style(self, name: str, kinds: set[Kind]) -> NumberStyle:
        if strangers := kinds - _NUMBERS:
            self._refuse(name, strangers, "which is not a number. Correct it")
        if Kind.LONG_INTEGER in kinds and kinds & _FRACTIONAL:
            problem = "which would lose digits beside the column's fractions. Correct those"
            self._refuse(name, {Kind.LONG_INTEGER}, problem)
        tally, mark = self.tallies[name], self._decimal_mark(name, kinds)
        (unit, _), *others = (+tally.units).most_common()
        if others:
            problem = f"but most of its numbers have {repr(unit) if unit else 'no such sign'}. Correct it"
            self._refuse(name, kinds, problem, but_unit=unit)
        thousands = Kind.COMMA_OR_GROUP if mark == "." else Kind.POINT_OR_GROUP
        whole = unit != "%" and kinds <= {*_WHOLE, thousands}
        return NumberStyle(whole, None if mark == "." and tally.plain else mark, unit)

    def _decimal_mark(self, name: str, kinds: set[Kind]) -> str:
        mark = self._given_mark or _mark_shown(self.tallies[name]) or self._table_mark
        if mark is None and Kind.COMMA_OR_GROUP not in kinds:
            mark = self._usual_mark
        if mark is None and kinds & _UNCLEAR:
            problem = "which may be a fraction or thousands. Say which with the option decimal=. or decimal=,"
            self._refuse(name, kinds & _UNCLEAR, problem)
        if strangers := kinds & _SHOWING["." if mark == "," else ","]:
            self._refuse(name, strangers, f"but its decimal mark is {mark!r}. Correct it")
        return mark or "."

    def _refuse(self, name: str, kinds: set[Kind], problem: str, but_unit: str | None = None) -> NoReturn:
        value, file = self._survey.example(name, kinds, but_unit)
        raise InputError(
            f"Column {name!r} of {shown(file)} holds {value!r}, {problem} or keep the column as text "
            f"with the option textColumns={','.join(filter(None, [self._given_texts, name]))}."
        )


def _is_text_after_all(name: str, kinds: set[Kind]) -> bool:
    """Keys, codes and sizes such as 16 GB are no measurements, and a number would not keep their spelling."""
    if names_a_code(name):
        return not (kinds <= {Kind.INTEGER, Kind.LONG_INTEGER} or kinds <= {Kind.INTEGER, Kind.POINT_ZERO})
    if names_a_key(name) and kinds - _NUMBERS and not kinds & _FRACTIONAL:
        return True
    return kinds == {Kind.DECORATED} or (Kind.KEY in kinds and kinds <= {*_WHOLE, Kind.KEY})


def holds_numbers(tally: Tally) -> bool:
    """Numbers are at least half of the cells, or are many and outnumber the distinct words."""
    numeric = {*_NUMBERS, Kind.DECORATED}
    words = set(tally.cells) - numeric - {Kind.MISSING}
    cells, word_cells = (sum(tally.cells[kind] for kind in side) for side in (numeric, words))
    values, word_values = (sum(tally.distinct[kind] for kind in side) for side in (numeric, words))
    # Codes such as 00123 beside A0124. A lone 007 does not make a column of counts one of those.
    if 10 * tally.cells[Kind.KEY] > cells and words and not set(tally.cells) & _FRACTIONAL:
        return False
    # Sizes such as 38, 40 and XL. A word that is rare is more likely a mistake.
    if (
        values <= FEW_VALUES
        and word_cells >= max(_FEW_CELLS, cells / 100)
        and not set(tally.cells) & _FRACTIONAL
    ):
        return False
    return cells >= max(word_cells, 1) or (values > FEW_VALUES and word_values <= FEW_VALUES)


def _mark_shown(tally: Tally) -> str | None:
    points, commas = (sum(tally.cells[kind] for kind in _SHOWING[mark]) for mark in ".,")
    return None if not points and not commas else "." if points >= commas else ","
