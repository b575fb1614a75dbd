"""CSV and JSON files as an input: find each file's layout, survey every cell, and choose the types."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from sdcor_spark.columns.meanings import names_a_key
from sdcor_spark.columns.number_styles import CellKinds
from sdcor_spark.columns.spellings import CellKind
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.base import Input
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.text import csv_layout, json_rows
from sdcor_spark.inputs.text.cache import CachedReader, SpanCache
from sdcor_spark.inputs.text.column_types import ColumnTypes, text_columns
from sdcor_spark.inputs.text.csv_rows import CsvLayout
from sdcor_spark.inputs.text.decoding import MAX_COLUMNS, Head, Misread
from sdcor_spark.inputs.text.options import refuse_unknown
from sdcor_spark.inputs.text.reading import Layout, TextReader
from sdcor_spark.inputs.text.spans import Span, TextFiles
from sdcor_spark.inputs.text.survey import TEXT_TYPES, CellSurvey
from sdcor_spark.inputs.text.surveying import Surveyed, Surveyor
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.pieces import PieceReader
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.fields import NUMBER_STYLE
from sdcor_spark.spark.shipping import ship_package

Sniff = Callable[[Head, Mapping[str, str], str], Layout | None]


def open_csv(files: Files, options: Mapping[str, str]) -> Input:
    refuse_unknown(options, "CSV")
    table = _Table(files, options, csv_layout.sniff, "rows")
    return table.as_input("csv", _CsvColumns.of(table.untyped, options)(table.surveyed.survey))


@dataclass(frozen=True)
class _CsvColumns:
    """Gives the reader that suits the cells of a survey. It is pickled to tasks."""

    untyped: TextReader
    options: Mapping[str, str]
    names: Sequence[str]
    usual_mark: str | None

    @classmethod
    def of(cls, untyped: TextReader, options: Mapping[str, str]) -> _CsvColumns:
        layouts = [each for each in dict.fromkeys(untyped.layouts.values()) if isinstance(each, CsvLayout)]
        names = list(dict.fromkeys(name for layout in layouts for name in layout.names))
        commas = all(layout.dialect.separator == "," for layout in layouts)
        return cls(untyped, options, names, "." if commas else None)

    def __call__(self, survey: CellSurvey) -> TextReader:
        types = ColumnTypes(survey, self.options, self.usual_mark)
        as_text = text_columns(self.options, self.names)
        # A separator at the end of each row makes a column with no name and no values.
        names = [name for name in self.names if types.columns[name].cells or not name.startswith("Unnamed: ")]
        conversions = [types.conversion(name) for name in names if name not in as_text]
        return self.untyped.with_columns(dict.fromkeys(names, pa.string()), conversions)


def open_json(files: Files, options: Mapping[str, str]) -> Input:
    refuse_unknown(options, "JSON")
    table = _Table(files, options, json_rows.sniff, "records")
    survey = table.surveyed.survey
    if (record := _settled(pa.struct(survey.types), files.source)) is None:
        raise InputError(f"{files.source} holds no records. Export it again.")
    parsed = {field.name: field.type for field in record}
    as_text = text_columns(options, list(parsed))
    texts = [name for name, kind in parsed.items() if kind in TEXT_TYPES and name not in as_text]
    if survey.uncounted.intersection(texts):
        # One word makes a key text, and its numbers elsewhere in the table are then cells like any other.
        survey = table.survey(pa.schema([(name, parsed[name]) for name in texts])).survey
    types = ColumnTypes(survey, options, usual_mark=".")
    numeric = (name for name in texts if types.columns[name].holds_numbers)
    conversions = [types.conversion(name) for name in numeric if not _is_key(name, types.columns[name])]
    return table.as_input("json", table.untyped.with_columns(parsed, conversions))


class _Table:
    """The files under layouts that fit them, and the survey of their cells."""

    def __init__(self, files: Files, options: Mapping[str, str], sniff: Sniff, rows: str) -> None:
        self._files, self._options, self._sniff = files, options, sniff
        self._cache: SpanCache | None = None
        self._texts = TextFiles(files)
        self._spellings: dict[str, str] = {}
        places = range(len(files.uris))
        first = next(((file, layout) for file in places if (layout := self._sniffed(file))), None)
        if first is None:
            raise InputError(f"{files.source} holds no {rows}. Export it again.")
        # Nearly always the first file speaks for all, so another is sniffed only once it does not fit.
        self.layouts: dict[int, Layout] = dict.fromkeys(places[first[0] :], first[1])
        sniffed = {first[0]}
        while (surveyed := self.survey()).faults:
            for file, fault in sorted(surveyed.faults.items()):
                layout = self.layouts[file]
                own = layout if file in sniffed else self._sniffed(file)
                sniffed.add(file)
                if own is None:
                    del self.layouts[file]
                elif (cured := replace(own, **fault.cure) if own == layout else own) != layout:
                    self.layouts[file] = cured
                else:
                    raise InputError(f"{shown(files.uris[file])} {fault.problem}")
        self.surveyed = surveyed

    @property
    def untyped(self) -> TextReader:
        texts, keys = self._texts, arrow_schema(self._files.keys)
        return TextReader(texts.uris, texts.stores, self.layouts, {}, {}, self._key_values, keys)

    @cached_property
    def _key_values(self) -> list[Mapping[str, pa.Scalar]]:
        folders = {posixpath.dirname(uri): uri for uri in self._files.uris}
        in_folder = {folder: self._files.key_values(uri) for folder, uri in folders.items()}
        return [in_folder[posixpath.dirname(uri)] for uri in self._files.uris]

    def survey(self, wanted: pa.Schema | None = None) -> Surveyed:
        # What an earlier survey kept may be of other layouts.
        self._cache = None if self._texts.needs_spark else SpanCache.of(self._files.spark, self._texts.weight)
        # Where files have different columns, no span can tell the types of all.
        headers = {each.names for each in self.layouts.values() if isinstance(each, CsvLayout)}
        suggest = _CsvColumns.of(self.untyped, self._options) if self._cache and len(headers) == 1 else None
        work = Surveyor(self._files.uris, self.layouts, wanted, self._cache, suggest)
        uncut = {file: layout.in_one_piece for file, layout in self.layouts.items()}
        return reduce(Surveyed.joined, self._texts.run(uncut, work, Surveyed.joined), Surveyed())

    def as_input(self, format: str, reader: TextReader) -> Input:
        files = self._files
        if (columns := len(reader.parsed)) > MAX_COLUMNS:
            raise InputError(f"{files.source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
        files.require_no_rule(format, from_arrow_schema(reader.schema, prefer_timestamp_ntz=True))
        spans = sorted(span for span in self.surveyed.spans if span.rows)

        def pieces(frame: DataFrame, where: str | None) -> tuple[PieceReader, list[Span]]:
            if self._texts.needs_spark:
                raise self._texts.needs_spark
            if where:
                raise NeedsSpark("Only Spark runs a condition on the files' own columns.")
            if not self._cache:
                return reader, spans
            cached = CachedReader(reader, self._cache)
            return cached, list(map(cached.weighed, spans))

        return Input(self._frame(reader), format, pieces=pieces, rows=sum(span.rows for span in spans))

    def _frame(self, reader: TextReader) -> DataFrame:
        ship_package(self._files.spark)
        broken = self.surveyed.with_line_breaks
        uncut = {file: layout.in_one_piece or file in broken for file, layout in self.layouts.items()}
        schema = from_arrow_schema(reader.schema, prefer_timestamp_ntz=True)
        for each in reader.conversions.values():
            if each.style and each.target == pa.string():
                schema[each.name].metadata = {NUMBER_STYLE: [each.style.mark or "", each.style.unit]}
        return self._texts.lines(uncut).mapInArrow(reader.read_lines, schema)

    def _sniffed(self, file: int) -> Layout | None:
        name = shown(self._files.uris[file])
        try:
            layout = self._sniff(Head.of(self._texts.head(file), self._options), self._options, name)
        except Misread as misread:
            raise InputError(f"{name} {misread.problem}") from None
        if isinstance(layout, CsvLayout):  # Files line up by their columns' names, in any letter case.
            names = tuple(self._spellings.setdefault(each.lower(), each) for each in layout.names)
            layout = replace(layout, names=names)
        if layout and "\n".encode(layout.encoding) != b"\n":
            layout = replace(layout, in_one_piece=True)
        return layout


def _settled(kind: pa.DataType, source: str) -> pa.DataType | None:
    """With keys in alphabetical order, and without objects that never have any."""
    if pa.types.is_list(kind):
        item = _settled(kind.value_type, source)
        return None if item is None else pa.list_(item)
    if not pa.types.is_struct(kind):
        return pa.string() if pa.types.is_null(kind) else kind
    fields, spellings = {}, dict[str, str]()
    for field in sorted(kind, key=lambda field: field.name):
        if (other := spellings.setdefault(field.name.lower(), field.name)) != field.name:
            raise InputError(
                f"{source} has the keys {other!r} and {field.name!r}, which differ only in letter case. "
                "Spell them alike, or rename one."
            )
        if (inner := _settled(field.type, source)) is not None:
            fields[field.name] = inner
    return pa.struct(fields) if fields else None


def _is_key(name: str, column: CellKinds) -> bool:
    """Whole numbers that their writer quoted so that they stay text, as "zip": "98765"."""
    if column.cells[CellKind.POINT] or column.cells[CellKind.POINT_ZERO] or any(column.units):
        return False
    return names_a_key(name) or bool(column.cells[CellKind.LONG_INTEGER])
