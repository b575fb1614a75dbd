"""The one conversion from text to numbers, for the cells of CSV and JSON and any table's text columns."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats, is_text
from sdcor_spark.core.arrays import Floats

MISSING_SPELLINGS = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "none"]
MISSING_SPELLINGS += ["nil", "\\n", "-", "--", "–", "—", ".", "?"]
GROUP_SIGNS = " \u00a0\u202f'’"
SPACE = r"[\t\p{Zs}]"
UNIT = r"[\p{Sc}%]"


@dataclass(frozen=True)
class NumberStyle:
    """How a column writes its numbers. By default as programs do, such as -1234.5 or 1e5."""

    # The decimal mark of numbers that are written for people, whose digits may be in groups.
    mark: str | None = None
    unit: str = ""  # a currency or percent sign, or a word after the number

    def read(self, values: pa.Array) -> Floats:
        """NaN for a gap, and for text that is no number in this style."""
        if not is_text(values.type):
            return floats(values)
        if self == NumberStyle():
            with suppress(pa.ArrowInvalid):
                return floats(values.cast(pa.float64()))
        text = CodedText.of_column(values)
        given = without_gaps(text.distinct)
        fitting = pc.if_else(self._fits(given), given, None)
        return text.by_row(floats(self.plain(fitting).cast(pa.float64())), np.nan)

    def plain(self, written: pa.Array) -> pa.Array:
        """Numbers in this style, as `without_gaps` gives them, spelt so that Arrow can cast them."""
        if self.unit:
            written = self._without_unit(written)
        if self.mark:
            written = pc.replace_substring_regex(written, f"^[+]|[{self._group}{GROUP_SIGNS}]", "")
            written = pc.replace_substring(pc.replace_substring(written, "−", "-"), self.mark, ".")
        # Dividing by 100 would round twice.
        return pc.binary_join_element_wise(written, "e-2", "") if self.unit == "%" else written

    @property
    def _group(self) -> str:
        return "." if self.mark == "," else ","

    def _without_unit(self, written: pa.Array) -> pa.Array:
        if len(self.unit) == 1 and not self.unit.isalpha():
            return without_unit(written)
        return pc.replace_substring_regex(written, rf"{SPACE}*\Q{self.unit}\E$", "")

    def _fits(self, written: pa.Array) -> pa.Array:
        mark, bare = self.mark or ".", self._without_unit(written) if self.unit else written
        digits = rf"\d+|[1-9]\d{{0,2}}([{self._group}{GROUP_SIGNS}]\d{{3}})+" if self.mark else r"\d+"
        number = rf"({digits})([{mark}]\d*)?|[{mark}]\d+"
        if self.unit != "%":
            number = rf"({number})(e[-+]?\d+)?|inf|infinity"
        fits = pc.match_substring_regex(bare, rf"(?i)^{'[-+−]' if self.mark else '[-+]'}?({number})$")
        return pc.and_(fits, pc.match_substring(written, self.unit))


def without_gaps(values: pa.Array) -> pa.Array:
    """Text without its outer spaces, and null for each way to write that a value is missing."""
    values = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(MISSING_SPELLINGS)), None, values)


def without_unit(texts: pa.Array) -> pa.Array:
    """Accounts write ($5) for -5, and $ - for 0."""
    for pattern, replacement in ((rf"{SPACE}*{UNIT}{SPACE}*|\)", ""), ("^-$", "0"), (r"^\(", "-")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
