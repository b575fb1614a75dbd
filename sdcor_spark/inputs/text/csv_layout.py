"""How one CSV file is written, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sdcor_spark.columns.meanings import names_a_key
from sdcor_spark.columns.text_numbers import MISSING_SPELLINGS
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import needed
from sdcor_spark.inputs.text.csv_rows import CsvLayout, Dialect, Row
from sdcor_spark.inputs.text.decoding import MAX_COLUMNS, Head
from sdcor_spark.redact import logger_for

log = logger_for(__name__)

_SEPARATORS = [",", ";", "\t", "|"]
_TITLE_LINES = 12
_SNIFFED_CHARACTERS = 1 << 16
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?")
# Such as kg, [m/s], °C or 1/min, but neither a date nor a spreadsheet's #DIV/0!.
_UNIT = re.compile(r"(?![#]\w|\d\d?[-.:/]?\d).{0,20}")


def sniff(head: Head, options: Mapping[str, str], file: str) -> CsvLayout | None:
    """The layout, or None for a file with no cells."""
    dialect = _dialect(head.text, options)
    # The added line comes back as a row of its own unless a quote is still open.
    lines = re.findall(r".*\n", f"{head.text}\n.\n")
    *found, (last, _) = _rows(lines, dialect)
    rows = [row for row, _ in found]
    if last != (".",) and (head.is_whole_file or not rows):
        opening = dialect.separator.join(last).partition("\n")[0]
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
    above = start + (header is not None)
    if header and _gives_units(rows[above:]):
        log.warning("The row under the header of %s is taken for units, and left out.", file)
        above += 1
    # These may come again further down, unless a row of data could equal the header.
    like_data = header and (len(header) == 1 or all(map(is_number, filter(None, header))))
    again = (row for n, row in enumerate(rows[:above]) if any(row) and not (like_data and n == start))
    return CsvLayout(
        encoding=head.encoding,
        in_one_piece=_is_true(options, "multiline", default=False),
        dialect=dialect,
        names=_unique(names),
        top="".join(lines[: found[above - 1][1]]) if above else "",
        not_data=frozenset(tuple(filter(None, row)) for row in again),
        nulls=_null_spellings(options.get("nullvalue", "")),
    )


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_true(options: Mapping[str, str], name: str, *, default: bool) -> bool:
    value = options.get(name, str(default)).lower()
    if value not in ("true", "false"):
        raise InputError(f"The option {name} must be true or false, not {value!r}.")
    return value == "true"


def _dialect(text: str, options: Mapping[str, str]) -> Dialect:
    given = options.get("sep", options.get("delimiter", "")).replace("\\t", "\t")
    quote, comment = options.get("quote", '"').strip("\0"), options.get("comment", "")
    if len(quote.encode()) > 1:
        raise InputError(f"The option quote must be one ASCII character, not {quote!r}.")
    text = re.sub(rf"(?m)^{re.escape(comment)}.*\n?", "", text) if comment else text
    found = (
        needed("clevercsv", "CSV")
        .Detector()
        .detect(text[:_SNIFFED_CHARACTERS].replace("\0", ""), delimiters=[given] if given else _SEPARATORS)
    )
    escape = options.get("escape", "\\" if found and found.escapechar == "\\" else None)
    return Dialect(given or (found and found.delimiter) or ",", quote, escape, comment)


def _rows(lines: Sequence[str], dialect: Dialect) -> list[tuple[Row, int]]:
    """Each with the number of lines up to its end."""
    rows: list[tuple[Row, int]] = []
    taken = 0

    def taking() -> Iterator[str]:
        nonlocal taken
        open_row = None
        for line in lines:
            taken += 1
            if open_row == len(rows) or not (dialect.comment and line.startswith(dialect.comment)):
                open_row = len(rows)
                yield line.replace("\0", "").replace(dialect.separator, dialect.delimiter)

    reader = csv.reader(
        taking(),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        escapechar=dialect.own_escape[:1] or None,
        skipinitialspace=dialect.delimiter != " ",
    )
    limit = csv.field_size_limit(max(sum(map(len, lines)), csv.field_size_limit()))
    try:
        for row in reader:
            cells = (cell.replace(dialect.delimiter, dialect.separator).strip(" \t") for cell in row)
            rows.append((tuple(cells), taken))
        return rows
    finally:
        csv.field_size_limit(limit)


def _null_spellings(given: str) -> tuple[str, ...]:
    """A number stands for a gap however many zeros follow it, as -200 and -200.0 do in one file."""
    if not (number := re.fullmatch(r"(-?\d+)(?:[.,](\d*?)0*)?", given)):
        return ("", given)
    whole, decimals = number[1], number[2] or ""
    longer = (f"{whole}{mark}{decimals}{'0' * zeros}" for mark in ".," for zeros in range(19))
    return ("", given if decimals else whole, *longer)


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
            above, table = rows[position - 1] if position else (), [*filter(any, rows[position:])]
            if above and len(above) == width - 1 and _looks_like_data(row, table[1:]):
                # The row above is no title, but a header that lacks a name.
                if _labels_rows(above, table):
                    return position - 1
                break
            _refuse_later_header(rows, position, file)
            return position
    raise InputError(
        f"No row at the top of {file} names all its {width} columns. Correct the header, "
        "or give the separator with the option sep, or the lines above the table with skipRows."
    )


def _labels_rows(header: Row, below: Sequence[Row]) -> bool:
    """Whether each row starts with a label of its own that has no name in the header, as R writes them."""
    labels = {row[0] for row in below if len(row) == len(header) + 1 and row[0]}
    if len(labels) < len(below) or not below or not all(header) or names_a_key(header[0]):
        return False
    # Under one name, 1,5 is a decimal comma. Fractions are values, whose row lacks a name somewhere else.
    return not any(map(is_number, labels)) or (len(header) > 1 and all(map(str.isdecimal, labels)))


def _gives_units(rows: Sequence[Row]) -> bool:
    """Whether the first row has short words above all columns of numbers, and no value of any column."""
    first, *below = [*rows[:1], *filter(any, rows[1:])] or [()]
    units, other_words = [], False
    for cell, *cells in zip(first, *below, strict=False):
        values = [each for each in cells if each.lower() not in MISSING_SPELLINGS]
        if cell.lower() in MISSING_SPELLINGS:
            continue
        if is_number(cell) or cell in values or not _UNIT.fullmatch(cell):
            return False
        if values and all(map(is_number, values)):
            units.append(cell)
        else:
            other_words = True
    # One word beside other text is more likely a bad value in a row of data.
    return len(units) > 1 or (bool(units) and not other_words and len(first) > 1)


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
    if spare:
        return first, (*first, "")
    return first, ("", *first) if _labels_rows(first, below) else first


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
