"""What tasks do with the spans of text files: survey them once, and then read them with their types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.text.column_types import Conversion
from sdcor_spark.inputs.text.csv_rows import CsvLayout
from sdcor_spark.inputs.text.decoding import Misread, decoded
from sdcor_spark.inputs.text.json_rows import JsonLayout
from sdcor_spark.inputs.text.spans import Contents, Span, content_of, contents_of_lines
from sdcor_spark.inputs.text.survey import CellSurvey
from sdcor_spark.storage.filesystems import Stores

Layout = CsvLayout | JsonLayout


class Fault(NamedTuple):
    start: int  # of its span
    problem: str
    cure: dict[str, Any]


@dataclass
class Surveyed:
    """Files go by their places."""

    survey: CellSurvey = field(default_factory=CellSurvey)
    spans: list[Span] = field(default_factory=list)  # with their rows
    with_line_breaks: set[int] = field(default_factory=set)  # inside a row
    faults: dict[int, Fault] = field(default_factory=dict)

    def note(self, file: int, fault: Fault) -> None:
        """Only a file's first fault is sure, since a later span may start in the middle of a row."""
        if file not in self.faults or fault.start < self.faults[file].start:
            self.faults[file] = fault

    def joined(self, other: Surveyed) -> Surveyed:
        self.survey.absorb(other.survey)
        self.spans += other.spans
        self.with_line_breaks |= other.with_line_breaks
        for file, fault in other.faults.items():
            self.note(file, fault)
        return self


def survey_spans(
    uris: Sequence[str], layouts: Mapping[int, Layout], wanted: pa.Schema | None, contents: Contents
) -> Surveyed:
    found = Surveyed()
    for span, content in contents:
        if span.file in found.faults and found.faults[span.file].start < span.number:
            continue
        layout, rows = layouts[span.file], 0
        try:
            for table, breaks in layout.tables(decoded(content, layout.encoding), not span.number, wanted):
                found.survey.count(table, uris[span.file])
                rows += table.num_rows
                if breaks:
                    found.with_line_breaks.add(span.file)
        except Misread as misread:
            found.note(span.file, Fault(span.number, misread.problem, misread.cure))
        found.spans.append(span._replace(rows=rows))
    return found


@dataclass(frozen=True)
class TextReader:
    """Both readers parse with it, so their rows and types are the same."""

    uris: Sequence[str]
    stores: Stores
    layouts: Mapping[int, Layout]
    parsed: Mapping[str, pa.DataType]  # the files' own columns, before their conversions
    conversions: Mapping[str, Conversion]
    keys: Sequence[Mapping[str, pa.Scalar]]  # the values that each file's folders spell
    schema: pa.Schema

    def read(self, spans: Iterable[Span], schema: pa.Schema) -> Iterator[tuple[Span, pa.RecordBatch]]:
        for span in spans:
            rows, uri = 0, self.uris[span.file]
            for batch in self._batches(span, content_of(span, uri, self.stores), schema):
                rows += batch.num_rows
                yield span, batch
            if rows != span.rows:
                raise _changed(uri)

    def read_lines(self, lines: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for span, content in contents_of_lines(self.uris, lines):
            yield from self._batches(span, content, self.schema)

    def _batches(self, span: Span, content: Iterator[bytes], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        layout = self.layouts[span.file]
        wanted = pa.schema([(name, self.parsed[name]) for name in schema.names if name in self.parsed])
        try:
            for table, _ in layout.tables(decoded(content, layout.encoding), not span.number, wanted):
                for batch in filter(len, table.to_batches()):
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    arrays = [self._values(each, found, span.file, len(batch)) for each in schema]
                    yield pa.RecordBatch.from_arrays(arrays, schema=schema)
        except (Misread, pa.ArrowInvalid, pa.ArrowTypeError):  # The survey met none of these.
            raise _changed(self.uris[span.file]) from None

    def _values(self, column: pa.Field, found: Mapping[str, pa.Array], file: int, rows: int) -> pa.Array:
        if column.name not in self.parsed:
            return pa.repeat(self.keys[file][column.name], rows)
        if (values := found.get(column.name)) is None:
            return pa.nulls(rows, column.type)
        return self.conversions[column.name](values) if column.name in self.conversions else values


def _changed(uri: str) -> InputError:
    return InputError(f"{shown(uri)} changed during the scan. Run again when nothing is rewriting the input.")
