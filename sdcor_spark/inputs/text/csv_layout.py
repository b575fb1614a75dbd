"""How one CSV file is written, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import needed
from sdcor_spark.inputs.text.text_files import Head
from sdcor_spark.table.text_numbers import MISSING_SPELLINGS

MAX_COLUMNS = 20_000
_SEPARATORS = [",", ";", "\t", "|"]
_TITLE_LINES = 12
_SNIFFED_CHARACTERS = 1 << 16
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?")

Row = tuple[str, ...]


@dataclass(frozen=True)
class CsvLayout:
    encoding: str
    separator: str
    quote: str
    escape: str
    multiline: bool
    names: tuple[str, ...]
    titles: tuple[Row, ...]
    header: Row | None


def sniff(head: Head, options: Mapping[str, str], file: str) -> CsvLayout | None:
    """The layout, or None for a file with no cells."""
    text = re.sub(r"\r\n?", "\n", head.text).replace("\0", "")
    if comment := options.get("comment"):
        text = re.sub(rf"(?m)^{re.escape(comment)}.*\n?", "", text)
    separator, quote, escape = _dialect(text, options)
    # The added line comes back as a row of its own unless a quote is still open.
    *rows, last = _rows(f"{text}\n.", separator, quote, escape)
    if last != (".",) and (head.is_whole_file or not rows):
        opening = separator.join(last).partition("\n")[0]
        raise InputError(
            f"{file} ends inside a quoted cell, in the row that starts {opening[:60]!r}. "
            "If the file is truncated, export it again; otherwise close the quote."
        )
    if not any(map(any, rows)):
        return None
    start = _first_row(rows, options, file)
    header, names = _header(rows[start], [row for row in rows[start + 1 :] if any(row)], options, file)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    multiline = (
        any("\n" in cell for row in rows for cell in row)
        or head.encoding.startswith(("utf-16", "utf-32"))
        or _is_true(options, "multiline", default=False)
    )
    titles = tuple(row for row in rows[:start] if any(row))
    return CsvLayout(head.encoding, separator, quote, escape, multiline, _unique(names), titles, header)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_true(options: Mapping[str, str], name: str, *, default: bool) -> bool:
    value = options.get(name, str(default)).lower()
    if value not in ("true", "false"):
        raise InputError(f"The option {name} must be true or false, not {value!r}.")
    return value == "true"


def _dialect(text: str, options: Mapping[str, str]) -> tuple[str, str, str]:
    given = options.get("sep", options.get("delimiter", "")).replace("\\t", "\t")
    separators = [given] if given else _SEPARATORS
    found = needed("clevercsv", "CSV").Detector().detect(text[:_SNIFFED_CHARACTERS], delimiters=separators)
    quote = options.get("quote", '"')
    escape = options.get("escape", "\\" if found and found.escapechar == "\\" else quote)
    return given or (found and found.delimiter) or ",", quote, escape


def _rows(text: str, separator: str, quote: str, escape: str) -> list[Row]:
    # Python's reader takes one character as a separator, and Spark's takes several.
    reader = csv.reader(
        io.StringIO(text.replace(separator, "\x1f")),
        delimiter="\x1f",
        quotechar=quote[:1] or None,
        escapechar=escape[:1] if escape and escape != quote else None,
        skipinitialspace=True,
    )
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        return [tuple(cell.replace("\x1f", separator).strip(" \t") for cell in row) for row in reader]
    finally:
        csv.field_size_limit(limit)


def _first_row(rows: Sequence[Row], options: Mapping[str, str], file: str) -> int:
    """Titles are the rows at the top that are too short for the table, or leave half its columns empty."""
    skipped = options.get("skiprows")
    if skipped is not None and not (skipped.isdecimal() and any(map(any, rows[int(skipped) :]))):
        raise InputError(f"The option skipRows must be the number of lines above the table in {file}.")
    if skipped is not None or not _is_true(options, "header", default=True):
        return next(n for n in range(int(skipped or 0), len(rows)) if any(rows[n]))
    width = Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)[0][0]
    used = {n for row in rows if len(row) == width for n, cell in enumerate(row) if cell}
    for position, row in enumerate(rows):
        named = {n for n, cell in enumerate(row) if cell} & used
        # A saved index has no name.
        if named and len(row) > max(used) and (2 * len(named) > len(used) or used - named == {0}):
            if any(map(is_number, row)) and position and len(rows[position - 1]) == width - 1:
                break  # The row above is no title, but a header that lacks a name.
            _refuse_later_header(rows, position, file)
            return position
    raise InputError(
        f"No row at the top of {file} names all its {width} columns. Correct the header, "
        "or give the separator with the option sep, or the lines above the table with skipRows."
    )


def _refuse_later_header(rows: Sequence[Row], start: int, file: str) -> None:
    """A title such as `Region:,North` is as wide as a header. Only the user knows that it is no data."""
    for position in range(start + 2, min(start + _TITLE_LINES, len(rows))):
        row = rows[position]
        is_set_off = not any(rows[position - 1]) and row != rows[start]
        if (
            is_set_off
            and all(row)
            and _names_numbers(row, [each for each in rows[position + 1 :] if any(each)])
        ):
            raise InputError(
                f"The header of {file} may be {', '.join(row)[:60]!r}, below other lines. If it is, give the "
                f"option skipRows={position}, and otherwise skipRows={start}."
            )


def _header(
    first: Row, below: Sequence[Row], options: Mapping[str, str], file: str
) -> tuple[Row | None, Row]:
    """The header as it is written, and the names that it gives."""
    if not _is_true(options, "header", default=True):
        return None, tuple(f"f{n}" for n in range(len(first)))
    if "header" not in options and _looks_like_data(first, below):
        raise InputError(
            f"The first row of {file}, {', '.join(first)[:60]!r}, looks like data and not column names. "
            "Say which it is with the option header=false or header=true."
        )
    # Some exports end each row but the header with a separator.
    spare = bool(below) and all(row[len(first) :] == ("",) for row in below)
    return first, (*first, "") if spare else first


def _looks_like_data(first: Row, below: Sequence[Row]) -> bool:
    """It holds numbers, and nothing shows that they are names."""
    numbers = [cell for cell in first if is_number(cell)]
    if not numbers:
        return False
    # pandas' default names count up from 0, and years from a year.
    if len(numbers) > 1 and re.fullmatch(r"0|(19|20)\d\d", numbers[0]):
        start = int(numbers[0])
        if numbers == [str(start + n) for n in range(len(numbers))]:
            return False
    return not _names_numbers(first, below)


def _names_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has a word above a column of numbers."""
    for name, *cells in zip(row, *below, strict=False):
        is_word = not is_number(name) and name.lower() not in MISSING_SPELLINGS
        if is_word and any(cells) and all(map(is_number, filter(None, cells))):
            return True
    return False


def _unique(header: Row) -> Row:
    """Names as pandas gives them. Spark ignores letter case, so `a` and `A` clash."""
    names: dict[str, str] = {}
    for position, written in enumerate(header):
        name, copies = written or f"Unnamed: {position}", 0
        while name.lower() in names:
            copies += 1
            name = f"{written}.{copies}"
        names[name.lower()] = name
    return tuple(names.values())
