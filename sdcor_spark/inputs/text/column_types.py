"""The type of each column of a text file. A column keeps its text unless one type holds every cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.meanings import names_a_code
from sdcor_spark.columns.number_styles import FRACTIONAL, NUMBERS, SHOWING, THOUSANDS, UNCLEAR, WHOLE
from sdcor_spark.columns.spellings import CellKind
from sdcor_spark.columns.text_numbers import NumberStyle, without_gaps
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.text.survey import CellSurvey

_OTHER_TYPES = (
    ({CellKind.BOOLEAN}, pa.bool_()),
    ({CellKind.DATE}, pa.date32()),
    ({CellKind.DATE, CellKind.LOCAL_TIME}, pa.timestamp("us")),
    ({CellKind.INSTANT}, pa.timestamp("us", "UTC")),
)


@dataclass(frozen=True)
class Conversion:
    """From a column's text to its values. It fails on no cell that its survey has seen."""

    name: str
    target: pa.DataType  # still text, for numbers with a cell among them that is none
    style: NumberStyle | None
    is_tidy: bool  # with no padding, and no word for a missing value

    def __call__(self, texts: pa.Array) -> pa.Array:
        if self.target == pa.string():
            return texts
        if pa.types.is_list(texts.type):
            starts = pa.array([0], pa.int32()), pc.cumulative_sum(texts.value_lengths().fill_null(0))
            return pa.ListArray.from_arrays(
                pa.concat_arrays(starts), self(texts.flatten()), mask=texts.is_null()
            )
        texts = texts if self.is_tidy else without_gaps(texts)
        if self.style:
            texts = self.style.plain(texts)
        elif pa.types.is_timestamp(self.target) and (pc.max(pc.binary_length(texts)).as_py() or 0) > 26:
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

    def __init__(self, survey: CellSurvey, options: Mapping[str, str], usual_mark: str | None) -> None:
        self._survey, self.columns = survey, survey.kinds()
        self._given_mark = options.get("decimal")
        self._given_texts = options.get("textcolumns")
        if self._given_mark not in (None, ".", ","):
            raise InputError(f"The option decimal must be '.' or ',', not {self._given_mark!r}.")
        marks = {each.mark for each in self.columns.values() if each.holds_numbers} - {None}
        self._table_mark = marks.pop() if len(marks) == 1 else None
        self._usual_mark = usual_mark

    def conversion(self, name: str) -> Conversion | None:
        """None for a column of text."""
        column = self.columns[name]
        kinds, is_tidy = column.kinds, column.plain and not column.cells[CellKind.MISSING]
        if not column.holds_numbers:
            target = next((to for fitting, to in _OTHER_TYPES if kinds and kinds <= fitting), None)
            return None if target is None else Conversion(name, target, None, is_tidy=False)
        if _are_keys(name, kinds):
            return None
        is_all_numbers = kinds <= NUMBERS and len(+column.units) == 1
        mark = self._given_mark or column.mark or self._table_mark
        if mark is None and CellKind.COMMA_OR_GROUP not in kinds:
            mark = self._usual_mark
        if mark is None and is_all_numbers and kinds & UNCLEAR:
            raise self._ambiguity(name)
        style, mark = column.style(mark or "."), mark or "."

        would_round = CellKind.LONG_INTEGER in kinds and kinds & FRACTIONAL
        if not is_all_numbers or would_round or kinds & SHOWING["." if mark == "," else ","]:
            return Conversion(name, pa.string(), style, is_tidy)
        is_whole = style.unit != "%" and kinds <= {*WHOLE, THOUSANDS[mark]}
        return Conversion(name, pa.int64() if is_whole else pa.float64(), style, is_tidy)

    def _ambiguity(self, name: str) -> InputError:
        seen, as_text = self._survey.example(name, UNCLEAR), ",".join(filter(None, [self._given_texts, name]))
        return InputError(
            f"Column {name!r} of {shown(seen.file)} holds {seen.example!r}, which may be a fraction or "
            "thousands. Say which with the option decimal=. or decimal=, or keep the column as text "
            f"with the option textColumns={as_text}."
        )


def _are_keys(name: str, kinds: set[CellKind]) -> bool:
    """A number would not keep their spelling."""
    if names_a_code(name):
        as_integers = ({CellKind.INTEGER, CellKind.LONG_INTEGER}, {CellKind.INTEGER, CellKind.POINT_ZERO})
        return not any(kinds <= each for each in as_integers)
    return CellKind.KEY in kinds and kinds <= {*WHOLE, CellKind.KEY}
