"""What kind of value a cell of a text file spells."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.text_numbers import GROUP_SIGNS, SPACE, UNIT, without_gaps, without_unit
from sdcor_spark.core.arrays import CACHED_VALUES, Bools, Ints, blocks


class CellKind(IntEnum):
    MISSING = auto()
    INTEGER = auto()
    LONG_INTEGER = auto()  # 16 digits or more, which a double may round
    GROUPED_INTEGER = auto()  # 1 234
    KEY = auto()  # digits that a number would not keep: 007, or more than 64 bits
    POINT = auto()  # 1.5 or 1,234.5
    POINT_ZERO = auto()  # 3.0, as pandas writes whole numbers in a column with gaps
    COMMA = auto()  # 1,5 or 1.234,5
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    COMMA_GROUPS = auto()  # 1,234,567
    POINT_GROUPS = auto()  # 1.234.567
    FLOAT = auto()  # 1e5
    INFINITY = auto()
    DECORATED = auto()  # (5), 5-, 5 kg
    BOOLEAN = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    INSTANT = auto()
    TEXT = auto()


class Spelling(NamedTuple):
    kind: CellKind  # without the unit
    unit: str  # a currency or percent sign, or ""
    plain: bool  # whether a number can be cast as it is


def _decimal(mark: str, group: str) -> str:
    plain = rf"(?:\d+[{mark}]\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}{GROUP_SIGNS}]\d{{3}})+[{mark}]\d*"
    return f"{plain}|{grouped}"


_SIGN = "[-+−]?"
_DIGITS = rf"{SPACE}*(?:{_SIGN}[.,]?\d[\d.,{GROUP_SIGNS}]*|\(\d[\d.,]*\)|-){SPACE}*"
# Money and percentages as spreadsheets show them: $5, -5 €, 5%, and in accounts ($5) for -5 and $ - for 0.
_WITH_UNIT = rf"{_SIGN}\p{{Sc}}{_DIGITS}|{_DIGITS}{UNIT}|\(\p{{Sc}}{_DIGITS}\)"
# Only days and times that exist, so that the cast cannot fail on one.
_DAY = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_LEAP_YEAR = r"\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00"
_DATE = rf"(?:\d{{4}}-(?:{_DAY})|(?:{_LEAP_YEAR})-02-29)"
_MINUTE, _SECONDS = rf"{_DATE}[T ](?:[01]\d|2[0-3]):[0-5]\d", r":[0-5]\d(?:\.\d{1,6}0*)?"
# The first match wins, so the commonest kinds come first.
_PATTERNS = (
    (CellKind.INTEGER, r"0|-?[1-9]\d{0,14}|[+−]\d{1,7}|-0"),
    (CellKind.POINT_ZERO, r"-?(?:0|[1-9]\d{0,14})\.0"),
    (CellKind.POINT_OR_GROUP, rf"{_SIGN}[1-9]\d{{0,2}}\.\d{{3}}"),
    (CellKind.KEY, rf"{_SIGN}\d{{16,}}[.,]0"),
    (CellKind.POINT, rf"{_SIGN}(?:{_decimal('.', ',')})"),
    (CellKind.LOCAL_TIME, rf"{_MINUTE}(?:{_SECONDS})?"),
    (CellKind.INSTANT, rf"{_MINUTE}{_SECONDS}(?:Z|[-+](?:0\d|1[0-7]):?[0-5]\d)"),
    (CellKind.DATE, _DATE),
    (CellKind.COMMA_OR_GROUP, rf"{_SIGN}[1-9]\d{{0,2}},\d{{3}}"),
    (CellKind.COMMA, rf"{_SIGN}(?:{_decimal(',', '.')})"),
    (CellKind.LONG_INTEGER, r"-?[1-9]\d{15,18}"),
    (CellKind.KEY, rf"{_SIGN}\d+"),
    (CellKind.TEXT, r"[12]\d\d(?:\.[12]\d\d){3}"),  # an IP address
    (CellKind.COMMA_GROUPS, rf"{_SIGN}[1-9]\d{{0,2}}(?:,\d{{3}}){{2,5}}"),
    (CellKind.POINT_GROUPS, rf"{_SIGN}[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,5}}"),
    (CellKind.FLOAT, rf"{_SIGN}\d+[eE][-+]?\d+"),
    (CellKind.GROUPED_INTEGER, rf"{_SIGN}[1-9]\d{{0,2}}(?:[{GROUP_SIGNS}]\d{{3}}){{1,5}}"),
    (CellKind.DECORATED, rf"\(?{_SIGN}\d+(?:,\d{{3}})*(?:[.,]\d+)?(?:{SPACE}[\p{{L}}°/]{{1,4}})?[-)]?"),
    (CellKind.INFINITY, rf"{_SIGN}(?i:inf|infinity)"),
    (CellKind.BOOLEAN, "(?i:true|false)"),
)
# Whether a cell is of these kinds depends on where its digits are, and not on which they are.
_BY_OUTLINE = [
    CellKind.INTEGER,
    CellKind.GROUPED_INTEGER,
    CellKind.POINT,
    CellKind.POINT_ZERO,
    CellKind.POINT_OR_GROUP,
]
_BY_OUTLINE += [CellKind.COMMA, CellKind.COMMA_OR_GROUP, CellKind.COMMA_GROUPS, CellKind.FLOAT]


def spellings(cells: pa.Array) -> tuple[list[Spelling], Ints]:
    """The spellings that occur among cells with no nulls, and which of them each cell has.

    Millions of numbers have a few dozen outlines, so the patterns meet those and not the cells.
    """
    numbered: dict[Spelling, int] = {}

    def places(texts: pa.Array) -> tuple[Ints, Bools]:
        coded = texts.dictionary_encode()
        kinds, units, plain = _traits(coded.dictionary)
        traits = (units.dictionary_encode().indices.to_numpy() * (max(CellKind) + 1) + kinds) * 2 + plain
        _, firsts, alike = np.unique(traits, return_index=True, return_inverse=True)
        found = (Spelling(CellKind(kinds[n]), units[n].as_py(), bool(plain[n])) for n in firsts.tolist())
        numbers = np.array([numbered.setdefault(each, len(numbered)) for each in found], np.int32)
        unsure = ~np.isin(kinds, _BY_OUTLINE) & _fit(coded.dictionary, r"(?s)[^A-Za-z]*\d.*")
        return numbers[alike][coded.indices.to_numpy()], unsure[coded.indices.to_numpy()]

    place, unsure = places(_outlines(cells))
    if unsure.any():
        place[unsure] = places(cells.filter(pa.array(unsure)))[0]
    return list(numbered), place


def _outlines(cells: pa.Array) -> pa.Array:
    """Each digit becomes 1, but for a 0 that starts a run of digits: -0.250 becomes -0.111."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    signs = np.frombuffer(data or b"", np.uint8, starts[-1])
    outlines, follows_digit = np.empty_like(signs), np.zeros(len(signs) + 1, bool)
    for block in blocks(len(signs), 1, 2 * CACHED_VALUES):
        digits = signs[block] - ord("0")
        is_digit = np.less(digits, 10, out=follows_digit[1:][block]).copy()
        first, last = starts.searchsorted(np.array([block.start, block.stop], np.int32))
        follows_digit[starts[first:last]] = False
        becomes_1 = is_digit & (follows_digit[block] | (digits > 0))
        np.subtract(signs[block], (digits - 1) * becomes_1.view(np.uint8), out=outlines[block])
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(starts), pa.py_buffer(outlines))


def _traits(cells: pa.Array) -> tuple[Ints, pa.Array, Bools]:
    """The kinds, the units, and which cells are plain."""
    plain, written = _fit(cells, r"[-\d.]*(?:[eE][-+]?\d+)?"), without_gaps(cells)
    given = _bools(written.is_valid())
    written, units = written.fill_null(""), pa.repeat("", len(cells))
    if not plain.all() and (has_unit := pa.array(_fit(written, _WITH_UNIT))).true_count:
        amounts = written.filter(has_unit)
        units = pc.replace_with_mask(units, has_unit, pc.extract_regex(amounts, f"(?P<sign>{UNIT})").field(0))
        written = pc.replace_with_mask(written, has_unit, without_unit(amounts))
    kinds = np.where(given, CellKind.TEXT, CellKind.MISSING)
    # Most text is spared the patterns.
    open_places = np.flatnonzero(
        _bools(pc.match_substring_regex(written, r"^(?:[^A-Za-z]|(?i:inf|true|false))"))
    )
    rest = written.take(open_places)
    for kind, pattern in _PATTERNS:
        if len(rest) and (fits := _fit(rest, pattern)).any():
            if kind is CellKind.LONG_INTEGER:
                fits &= _fit_64_bits(rest)
            kinds[open_places[fits]] = kind
            open_places, rest = open_places[~fits], rest.filter(pa.array(~fits))
    return kinds, units, plain


def _fit_64_bits(integers: pa.Array) -> Bools:
    limits = pc.if_else(pc.starts_with(integers, "-"), str(-(2**63)), str(2**63 - 1))
    shorter = pc.less(pc.binary_length(integers), pc.binary_length(limits))
    return _bools(pc.or_(shorter, pc.less_equal(integers, limits)))


def _fit(cells: pa.Array, pattern: str) -> Bools:
    return _bools(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _bools(values: pa.Array) -> Bools:
    return values.to_numpy(zero_copy_only=False)
