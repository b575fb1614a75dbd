"""The rows of a CSV file as Arrow text, without its titles, headers and empty rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sdcor_spark.inputs.text.decoding import MAX_ROW_CHARACTERS, Misread, blocks

Row = tuple[str, ...]

# With the signs that old programs leave at the end of a file, and that joining files leaves between them.
_PADDING = " \t\0\x1a\ufeff"
_GAP = "\ud800"  # No decoded text holds half a surrogate pair.


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str | None  # None until the user or the file shows one
    comment: str

    @property
    def delimiter(self) -> str:
        """The separator, or a stand-in for one that is longer than the one byte that parsers take."""
        return self.separator if len(self.separator.encode()) == 1 else "\x1f"

    @property
    def own_escape(self) -> str:
        return self.escape if self.escape and self.escape != self.quote else ""

    def padding_in(self, text: str) -> str:
        return "".join(sign for sign in _PADDING if sign not in self.separator and sign in text)

    def is_standard(self, text: str) -> bool:
        signs = filter(None, [self.own_escape, self.comment])
        return self.delimiter == self.separator and not any(sign in text for sign in signs)

    def standard(self, text: str) -> str:
        """As Arrow reads it: with no comments, no padding outside quotes, and doubled quotes inside."""
        padding = self.padding_in(text)
        parts = self._quoted.split(text) if self.comment or self.quote in text else [text]
        outside = f"\n{_GAP.join(parts[::2])}".replace(self.separator, self.delimiter)
        padded = [(pad, edge) for pad in padding for edge in (self.delimiter, "\n", _GAP)]
        before = None
        while before != len(outside):
            before = len(outside)
            for pad, edge in padded:
                outside = outside.replace(pad + edge, edge).replace(edge + pad, edge)
        parts[::2] = outside[1:].split(_GAP)
        if escape := self.own_escape:
            meant = {escape + self.quote: 2 * self.quote, 2 * escape: escape}
            escaped = re.compile("|".join(map(re.escape, meant)))
            parts[1::2] = [cell and escaped.sub(lambda sign: meant[sign[0]], cell) for cell in parts[1::2]]
        return "".join(filter(None, parts))

    @cached_property
    def _quoted(self) -> re.Pattern[str]:
        """Its group is a quoted cell, which may still be open, or None for a comment."""
        separator, quote, escape = map(re.escape, (self.separator, self.quote, self.own_escape))
        comment = rf"^{re.escape(self.comment)}[^\n]*|" if self.comment else ""
        padding = f"[{self.padding_in(_PADDING)}]*+"
        inside = f"[^{quote}{escape}]++|{quote}{quote}" + (f"|{escape}." if escape else "")
        cell = f"{quote}(?:{inside})*+{quote}?" if quote else "(?!)"
        return re.compile(rf"(?ms){comment}(?:^|(?<={separator})){padding}({cell})")


@dataclass(frozen=True)
class CsvLayout:
    encoding: str
    in_one_piece: bool
    dialect: Dialect
    names: Row
    top: str  # all the text above the first row of data
    not_data: frozenset[Row]  # the filled cells of its titles and header
    nulls: Row

    def tables(
        self, texts: Iterable[str], at_start: bool, wanted: pa.Schema | None
    ) -> Iterator[tuple[pa.Table, bool]]:
        """Each with whether a row of it has several lines."""
        rest = ""
        for text, _ in blocks(texts):
            if at_start and not text.startswith(self.top):
                raise Misread("no longer starts as it did. Run again when nothing is rewriting the input.")
            text, at_start = rest + text[len(self.top) if at_start else 0 :], False
            end = text.rfind("\n") + 1
            table, open_lines = self._checked(text[:end])
            rest = (
                "\n".join(text.rsplit("\n", open_lines + 1)[-open_lines - 1 :]) if open_lines else text[end:]
            )
            if len(rest) > MAX_ROW_CHARACTERS:
                raise _broken(f"a quote that is not closed, or over {MAX_ROW_CHARACTERS:,} characters", rest)
            yield self._only_data(table), self.dialect.quote in text and self._has_line_breaks(table)
        if rest:
            raise _broken("a quote that is not closed", rest, in_one_piece=True)

    def _checked(self, text: str) -> tuple[pa.Table, int]:
        """With the number of lines at the end whose row is still inside a quote."""
        dialect = self.dialect
        if dialect.escape is None and dialect.quote == '"' and "\\" in text and self._escapes_quotes(text):
            # Spark's own writer does this.
            raise Misread("escapes quotes. Give the option escape.", dialect=replace(dialect, escape="\\"))
        is_standard = dialect.is_standard(text)
        if is_standard:
            table, misfits, open_lines = self._parsed(text)
            padding = dialect.padding_in(text)
            is_standard = not padding or not (misfits or _padded(table, padding))
        if not is_standard:
            table, misfits, open_lines = self._parsed(dialect.standard(text))
        for row in misfits:
            cells = (cell.strip(_PADDING + dialect.quote) for cell in row.split(dialect.delimiter))
            filled = tuple(filter(None, cells))
            if filled and not self._is_title(filled):
                escaped = dialect.escape is None and '\\"' in row
                cure = {"dialect": replace(dialect, escape="\\")} if escaped else {}
                raise _broken("more or fewer cells than its header", row, **cure)
        return table, open_lines

    def _parsed(self, text: str) -> tuple[pa.Table, list[str], int]:
        delimiter, quote, misfits = self.dialect.delimiter, self.dialect.quote, []

        def skip(row: csv.InvalidRow) -> str:
            misfits.append(row.text)
            return "skip"

        # It closes any open quote and has too many cells, so the last misfit shows whether one was open.
        data = f"{text}.{quote}{delimiter * len(self.names)}\n".encode()
        table = csv.read_csv(
            pa.BufferReader(data),
            # Spark runs a task on every core, so more threads would only compete.
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self.names),
            csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quote or False,
                newlines_in_values=True,
                invalid_row_handler=skip,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(self.names, pa.string()),
                null_values=self.nulls,
                strings_can_be_null=True,
            ),
        )
        return table, misfits[:-1], misfits[-1].count("\n")

    def _only_data(self, table: pa.Table) -> pa.Table:
        """The first filled cell settles it for nearly all rows."""
        first = pc.coalesce(*table.columns) if table[0].null_count else table[0]
        starts = pa.array([mark + row[0] for row in self.not_data for mark in ("", "\ufeff")], pa.string())
        keep = np.array(first.is_valid())
        if len(doubtful := np.flatnonzero(pc.is_in(first, starts))):
            rows = zip(*table.take(doubtful).to_pydict().values(), strict=True)
            keep[doubtful] = [not self._is_title(tuple(filter(None, row))) for row in rows]
        return table if keep.all() else table.filter(keep)

    def _is_title(self, filled: Row) -> bool:
        return _letters(filled) in self._titles

    @cached_property
    def _titles(self) -> set[str]:
        return set(map(_letters, self.not_data))

    def _has_line_breaks(self, table: pa.Table) -> bool:
        if not pc.any(pc.match_substring(_cells(table), "\n")).as_py():
            return False
        # A stray quote in the last column takes the rows below into one cell, and no cell goes missing.
        sign, cells = rf"\x{{{ord(self.dialect.separator[0]):x}}}", min(len(self.names) - 1, 20)
        row = rf"\n[^{sign}\n]*(?:{sign}(?:[^ {sign}\n][^{sign}\n]*)?){{{cells}}}(?:{sign}[^\n]*)?"
        swallowing = table[-1].filter(pc.match_substring_regex(table[-1], rf"{row}{row}(?:\n|$)"))
        if cells and len(swallowing):
            raise _broken("a quote that is not closed", swallowing[0].as_py())
        return True

    def _escapes_quotes(self, text: str) -> bool:
        """A path such as "C:\\" has a separator after its quote."""
        return bool(re.search(rf'\\"(?!"|\s*(?:{re.escape(self.dialect.separator)}|$))', text, re.MULTILINE))


def _broken(problem: str, row: str, **cure: object) -> Misread:
    return Misread(
        f"has a row with {problem}: {row.strip()[:120]!r}. "
        "If the file is truncated, export it again; otherwise correct the row.",
        **cure,
    )


def _letters(row: Row) -> str:
    return re.sub(r"[\s\ufeff]", "", "\0".join(row))


def _cells(table: pa.Table) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in table.columns for chunk in column.chunks], pa.string())


def _padded(table: pa.Table, padding: str) -> bool:
    cells = _cells(table)
    return pc.sum(pc.binary_length(pc.utf8_trim(cells, padding))) != pc.sum(pc.binary_length(cells))
