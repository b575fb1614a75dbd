"""The records of a JSON file as Arrow tables.

Arrow parses what it can take as one object a line, with one type for each key. Python parses the rest, such
as keys that hold both numbers and words, which become text.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE
from sdcor_spark.inputs.text.decoding import MAX_COLUMNS, MAX_ROW_CHARACTERS, Head, Misread, blocks

_BETWEEN = re.compile(r"[\s,\ufeff]*")
_NO_OBJECT = re.compile(r"\n(?!\{|\n|$)")
_NEXT_ITEM = re.compile(r"\}\s*,\s*\{")
_TAIL = 1 << 16
_DECODER = json.JSONDecoder()
_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


@dataclass(frozen=True)
class JsonLayout:
    encoding: str
    in_one_piece: bool

    def tables(
        self, texts: Iterable[str], at_start: bool, wanted: pa.Schema | None
    ) -> Iterator[tuple[pa.Table, bool]]:
        """Each with whether a value in it has several lines. Without `wanted`, the types are inferred."""
        records, rest = _Records(), ""
        for text, is_last in blocks(texts):
            text = rest + text
            end = text.rfind("\n") + 1
            table = _by_arrow(text[:end], wanted) if records.is_at_line_start else None
            if table is not None:
                rest = text[end:]
                yield table, False
                continue
            lines, after = records.items_as_lines(text)
            if (table := _by_arrow(lines, wanted)) is not None:
                records.in_array, text = True, after
                yield table, True
            found, rest = records.take(text, is_last)
            yield _table(found, wanted), records.spans_lines


def sniff(head: Head, options: Mapping[str, str], file: str) -> JsonLayout | None:
    text = head.text.lstrip()
    return JsonLayout(head.encoding, in_one_piece=text.startswith("[")) if text else None


def merged(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The type that holds the values of both."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    if {first, second} == {pa.int64(), pa.float64()}:
        return pa.float64()
    if pa.types.is_list(first) and pa.types.is_list(second):
        return pa.list_(merged(first.value_type, second.value_type))
    if pa.types.is_struct(first) and pa.types.is_struct(second):
        fields = {field.name: field.type for field in first}
        fields |= {field.name: merged(fields.get(field.name, pa.null()), field.type) for field in second}
        return pa.struct(fields)
    return pa.string()


def with_leaves(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(with_leaves(kind.value_type, change))
    if pa.types.is_struct(kind):
        return pa.struct({field.name: with_leaves(field.type, change) for field in kind})
    return change(kind)


def _by_arrow(lines: str, wanted: pa.Schema | None) -> pa.Table | None:
    if not lines.lstrip("\n").startswith("{") or _NO_OBJECT.search(lines):
        return None
    data = lines.encode()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(wanted, unexpected_field_behavior="ignore" if wanted else "infer"),
        )
        table.validate()
    except pa.ArrowException:
        return None
    if wanted:
        return table
    if table.num_rows != data.count(b"\n{") + data.startswith(b"{") or any(
        map(_may_be_rounded, table.columns)
    ):
        return None
    # Arrow takes text that looks like a time for one, and would lose its spelling.
    found = pa.struct(table.schema)
    as_text = with_leaves(found, lambda leaf: pa.string() if pa.types.is_timestamp(leaf) else leaf)
    return table if as_text == found else _by_arrow(lines, pa.schema(as_text))


def _may_be_rounded(values: pa.ChunkedArray) -> bool:
    """Arrow takes a whole number of over 64 bits for a double."""
    if pa.types.is_list(values.type):
        return _may_be_rounded(pc.list_flatten(values))
    if pa.types.is_struct(values.type):
        return any(map(_may_be_rounded, values.flatten()))
    return pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_IN_A_DOUBLE


class _Records:
    """Takes objects from text that comes in blocks, whether or not they are the items of an array."""

    def __init__(self) -> None:
        self.in_array = self._after_value = self.spans_lines = False

    @property
    def is_at_line_start(self) -> bool:
        return not (self.in_array or self._after_value)

    def items_as_lines(self, text: str) -> tuple[str, str]:
        """An array's items but the last, and the text after them.

        A line break inside a string or an inner array is no JSON, so a wrong guess fails to parse.
        """
        items = text.lstrip(", \t\n")
        if not self.in_array:
            items = items[1:].lstrip() if self.is_at_line_start and items.startswith("[") else ""
        if not (gaps := list(_NEXT_ITEM.finditer(items, max(len(items) - _TAIL, 0)))):
            return "", text
        whole = items[: gaps[-1].start() + 1].replace("\n", " ")
        return _NEXT_ITEM.sub("}\n{", whole) + "\n", items[gaps[-1].end() - 1 :]

    def take(self, text: str, is_last: bool) -> tuple[list[dict[str, Any]], str]:
        """The whole objects, and the text that is left."""
        found: list[dict[str, Any]] = []
        end = 0
        while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            self._pass(text, end, start)
            if text[start] == ("]" if self.in_array else "["):
                self.in_array, end = not self.in_array, start + 1
                self.spans_lines = True
            else:
                try:
                    record, end = _DECODER.raw_decode(text, start)
                except (ValueError, RecursionError):
                    if is_last or len(text) - start > MAX_ROW_CHARACTERS:
                        raise _broken(text[start : start + 120]) from None
                    return found, text[start:]
                if not isinstance(record, dict):
                    raise _broken(text[start:end])
                found.append(record)
                self.spans_lines = self.spans_lines or text.find("\n", start, end) >= 0
            self._after_value = not self.in_array
        self._after_value &= "\n" not in text[end:]
        if is_last and self.in_array:
            raise _broken(text.rstrip()[-120:].rpartition("\n")[2])
        return found, ""

    def _pass(self, text: str, start: int, end: int) -> None:
        if self._after_value and text.find("\n", start, end) < 0:
            raise Misread(
                "has several JSON values in one line. "
                "Save every file with one object a line, or every file as one array."
            )
        self._after_value = False


def _broken(text: str) -> Misread:
    start = text.strip().partition("\n")[0][:120]
    return Misread(
        f"has a record that is not a whole JSON object: {start!r}. "
        "If the file is truncated, export it again; otherwise correct the record.",
        in_one_piece=True,
    )


def _table(records: list[dict[str, Any]], wanted: pa.Schema | None) -> pa.Table:
    try:
        rows = _array(records, pa.struct(wanted) if wanted else _type_of(records or [{}]))
    except (RecursionError, UnicodeError):
        raise Misread("has a record that is nested too deeply, or that holds half a character.") from None
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(rows)])


def _type_of(values: list[Any]) -> pa.DataType:
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {dict}:
        if len(keys := dict.fromkeys(chain.from_iterable(values))) > MAX_COLUMNS:
            raise Misread(f"has over {MAX_COLUMNS:,} different keys in one object, which is the limit.")
        return pa.struct({key: _type_of([value.get(key) for value in values]) for key in keys})
    if kinds == {list}:
        return pa.list_(_type_of(list(chain.from_iterable(values))))
    if int in kinds and not all(-(2**63) <= value < 2**63 for value in values if type(value) is int):
        return pa.string()
    if kinds == {int, float}:
        return pa.float64()
    return _SCALARS.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string() if kinds else pa.null()


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    if not (pa.types.is_struct(kind) or pa.types.is_list(kind)):
        if kind == pa.string():
            values = [value if value is None or type(value) is str else _text(value) for value in values]
        elif kind == pa.float64():
            values = [float(value) if type(value) is int else value for value in values]
        return pa.array(values, kind)
    missing = pa.array([value is None for value in values], pa.bool_())
    if pa.types.is_list(kind):
        starts = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
        items = _array(list(chain.from_iterable(filter(None, values))), kind.value_type)
        return pa.ListArray.from_arrays(starts, items, mask=missing)
    if not kind.num_fields:
        return pa.array(values, kind)
    filled = [value or {} for value in values]
    fields = [_array([value.get(field.name) for value in filled], field.type) for field in kind]
    return pa.StructArray.from_arrays(fields, fields=list(kind), mask=missing if missing.true_count else None)


def _text(value: Any) -> str:
    if type(value) in (int, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
