"""What kind of value a cell of a text file spells. The patterns suit both Arrow and Java."""

from enum import IntEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.core.arrays import Bools, Ints
from sdcor_spark.table.text_numbers import MISSING_SPELLINGS

PADDING = " \t\u00a0"
GROUP_SIGNS = " \u00a0\u202f'’"


class Kind(IntEnum):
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
    UNDECODED = auto()  # text with bytes that are not UTF-8
    TEXT = auto()


def _decimal(mark: str, group: str) -> str:
    plain = rf"(?:\d+[{mark}]\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}{GROUP_SIGNS}]\d{{3}})+[{mark}]\d*"
    return f"{plain}|{grouped}"


_SIGN = "[-+−]?"
_SPACE = r"[\t\p{Zs}]"
_UNIT = r"[\p{Sc}%]"
_DIGITS = rf"{_SPACE}*(?:{_SIGN}[.,]?\d[\d.,{GROUP_SIGNS}]*|\(\d[\d.,]*\)|-){_SPACE}*"
# Money and percentages as spreadsheets show them: $5, -5 €, 5%, and in accounts ($5) for -5 and $ - for 0.
_WITH_UNIT = rf"{_SIGN}\p{{Sc}}{_DIGITS}|{_DIGITS}{_UNIT}|\(\p{{Sc}}{_DIGITS}\)"
UNIT_REMOVALS = ((rf"{_SPACE}*{_UNIT}{_SPACE}*|\)", ""), ("^-$", "0"), (r"^\(", "-"))
# Only days and times that exist, so that Spark's cast cannot fail on one.
_DAY = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_LEAP_YEAR = r"\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00"
_DATE = rf"(?:\d{{4}}-(?:{_DAY})|(?:{_LEAP_YEAR})-02-29)"
_MINUTE, _SECONDS = rf"{_DATE}[T ](?:[01]\d|2[0-3]):[0-5]\d", r":[0-5]\d(?:\.\d{1,6}0*)?"
# The first match wins, so the commonest shapes come first.
_SHAPES = (
    (Kind.INTEGER, r"0|-?[1-9]\d{0,14}|[+−]\d{1,7}|-0"),
    (Kind.POINT_ZERO, r"-?(?:0|[1-9]\d{0,14})\.0"),
    (Kind.POINT_OR_GROUP, rf"{_SIGN}[1-9]\d{{0,2}}\.\d{{3}}"),
    (Kind.KEY, rf"{_SIGN}\d{{16,}}[.,]0"),
    (Kind.POINT, rf"{_SIGN}(?:{_decimal('.', ',')})"),
    (Kind.LOCAL_TIME, rf"{_MINUTE}(?:{_SECONDS})?"),
    (Kind.INSTANT, rf"{_MINUTE}{_SECONDS}(?:Z|[-+](?:0\d|1[0-7]):?[0-5]\d)"),
    (Kind.DATE, _DATE),
    (Kind.COMMA_OR_GROUP, rf"{_SIGN}[1-9]\d{{0,2}},\d{{3}}"),
    (Kind.COMMA, rf"{_SIGN}(?:{_decimal(',', '.')})"),
    (Kind.LONG_INTEGER, r"-?[1-9]\d{15,18}"),
    (Kind.KEY, rf"{_SIGN}\d+"),
    (Kind.TEXT, r"[12]\d\d(?:\.[12]\d\d){3}"),  # an IP address
    (Kind.COMMA_GROUPS, rf"{_SIGN}[1-9]\d{{0,2}}(?:,\d{{3}}){{2,5}}"),
    (Kind.POINT_GROUPS, rf"{_SIGN}[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,5}}"),
    (Kind.FLOAT, rf"{_SIGN}\d+[eE][-+]?\d+"),
    (Kind.GROUPED_INTEGER, rf"{_SIGN}[1-9]\d{{0,2}}(?:[{GROUP_SIGNS}]\d{{3}}){{1,5}}"),
    (Kind.DECORATED, rf"\(?{_SIGN}\d+(?:,\d{{3}})*(?:[.,]\d+)?(?:{_SPACE}[\p{{L}}°/]{{1,4}})?[-)]?"),
    (Kind.INFINITY, rf"{_SIGN}(?i:inf|infinity)"),
    (Kind.BOOLEAN, "(?i:true|false)"),
)


def are_plain(cells: pa.Array) -> Bools:
    """Whether a number can be cast as it is."""
    return _fit(cells, r"[-\d.e]*")


def units_and_kinds(written: pa.Array, plain: Bools) -> tuple[pa.Array, Ints]:
    """Each unpadded cell's currency or percent sign, or "", and its kind without that."""
    has_unit = ~plain
    has_unit[has_unit] = _fit(written.filter(pa.array(has_unit)), _WITH_UNIT)
    mask = pa.array(has_unit)
    amounts = written.filter(mask)
    signs = pc.extract_regex(amounts, f"(?P<sign>{_UNIT})").field("sign")
    for pattern, replacement in UNIT_REMOVALS:
        amounts = pc.replace_substring_regex(amounts, pattern, replacement)
    units = pc.replace_with_mask(pa.repeat("", len(written)), mask, signs)
    return units, _kinds(pc.replace_with_mask(written, mask, amounts))


def _kinds(cells: pa.Array) -> Ints:
    kinds = np.full(len(cells), Kind.TEXT, np.int8)
    # Most text is spared the patterns.
    open_places = np.flatnonzero(
        _bools(pc.match_substring_regex(cells, r"^(?:[^A-Za-z]|(?i:inf|true|false))"))
    )
    rest = cells.take(open_places)
    for kind, pattern in _SHAPES:
        if len(rest) and (fits := _fit(rest, pattern)).any():
            if kind is Kind.LONG_INTEGER:
                fits &= _fit_64_bits(rest)
            kinds[open_places[fits]] = kind
            open_places, rest = open_places[~fits], rest.filter(pa.array(~fits))
    words = np.flatnonzero(kinds == Kind.TEXT)
    rest = cells.take(words)
    kinds[words[_bools(pc.is_in(pc.ascii_lower(rest), pa.array(MISSING_SPELLINGS)))]] = Kind.MISSING
    kinds[words[_bools(pc.match_substring(rest, "\ufffd"))]] = Kind.UNDECODED
    return kinds


def _fit_64_bits(integers: pa.Array) -> Bools:
    limits = pc.if_else(pc.starts_with(integers, "-"), str(-(2**63)), str(2**63 - 1))
    shorter = pc.less(pc.binary_length(integers), pc.binary_length(limits))
    return _bools(pc.or_(shorter, pc.less_equal(integers, limits)))


def _fit(cells: pa.Array, pattern: str) -> Bools:
    return _bools(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _bools(values: pa.Array) -> Bools:
    return values.to_numpy(zero_copy_only=False)
