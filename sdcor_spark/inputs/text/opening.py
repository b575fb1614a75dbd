"""CSV and JSON files as an input: find each file's layout, survey every cell, and choose the types."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce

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
from sdcor_spark.inputs.text.column_types import ColumnTypes, Conversion, text_columns
from sdcor_spark.inputs.text.csv_rows import CsvLayout
from sdcor_spark.inputs.text.decoding import MAX_COLUMNS, Head, Misread
from sdcor_spark.inputs.text.options import refuse_unknown
from sdcor_spark.inputs.text.reading import Layout, Surveyed, TextReader, survey_spans
from sdcor_spark.inputs.text.spans import Span, TextFiles
from sdcor_spark.inputs.text.survey import TEXT_TYPES
from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.parsed_once import parsed_once
from sdcor_spark.spark.direct.pieces import PieceReader
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.fields import NUMBER_STYLE
from sdcor_spark.spark.shipping import ship_package

Sniff = Callable[[Head, Mapping[str, str], str], Layout | None]


def open_csv(files: Files, options: Mapping[str, str]) -> Input:
    refuse_unknown(options, "CSV")
    table = _Table(files, options, csv_layout.sniff, "rows")
    layouts = [layout for layout in table.layouts.values() if isinstance(layout, CsvLayout)]
    names = list(dict.fromkeys(name for layout in dict.fromkeys(layouts) for name in layout.names))
    commas = all(layout.dialect.separator == "," for layout in layouts)
    types = ColumnTypes(table.surveyed.survey, options, usual_mark="." if commas else None)
    as_text = text_columns(options, names)
    # A separator at the end of each row makes a column with no name and no values.
    names = [name for name in names if types.columns[name].cells or not name.startswith("Unnamed: ")]
    conversions = [types.conversion(name) for name in names if name not in as_text]
    return table.as_input("csv", dict.fromkeys(names, pa.string()), conversions)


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
    return table.as_input(
        "json", parsed, [types.conversion(name) for name in numeric if not _is_key(name, types.columns[name])]
    )


class _Table:
    """The files under layouts that fit them, and the survey of their cells."""

    def __init__(self, files: Files, options: Mapping[str, str], sniff: Sniff, rows: str) -> None:
        self._files, self._options, self._sniff = files, options, sniff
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

    def survey(self, wanted: pa.Schema | None = None) -> Surveyed:
        work = partial(survey_spans, self._files.uris, self.layouts, wanted)
        uncut = {file: layout.in_one_piece for file, layout in self.layouts.items()}
        return reduce(Surveyed.joined, self._texts.run(uncut, work, Surveyed.joined), Surveyed())

    def as_input(
        self, format: str, parsed: dict[str, pa.DataType], conversions: list[Conversion | None]
    ) -> Input:
        files, by_name = self._files, {each.name: each for each in conversions if each}
        if len(parsed) > MAX_COLUMNS:
            raise InputError(f"{files.source} has {len(parsed):,} columns, and the limit is {MAX_COLUMNS:,}.")
        own = [
            pa.field(name, by_name[name](pa.nulls(0, kind)).type if name in by_name else kind)
            for name, kind in parsed.items()
        ]
        taken = {name.lower() for name in parsed}
        keys = [field for field in arrow_schema(files.keys) if field.name.lower() not in taken]
        folders = {posixpath.dirname(uri): uri for uri in files.uris}
        in_folder = {folder: files.key_values(uri) for folder, uri in folders.items()}
        values = [in_folder[posixpath.dirname(uri)] for uri in files.uris]
        schema = pa.schema(own + keys)
        files.require_no_rule(format, from_arrow_schema(schema, prefer_timestamp_ntz=True))
        reader = TextReader(
            self._texts.uris, self._texts.stores, self.layouts, parsed, by_name, values, schema
        )
        spans = sorted(span for span in self.surveyed.spans if span.rows)

        def pieces(frame: DataFrame, where: str | None) -> tuple[PieceReader, list[Span]]:
            if self._texts.needs_spark:
                raise self._texts.needs_spark
            if where:
                raise NeedsSpark("Only Spark runs a condition on the files' own columns.")
            return parsed_once(files.spark, reader, spans), spans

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
