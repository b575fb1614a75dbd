"""The spans of text files, read with their types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.text.column_types import Conversion
from sdcor_spark.inputs.text.csv_rows import CsvLayout
from sdcor_spark.inputs.text.decoding import Misread, decoded
from sdcor_spark.inputs.text.json_rows import JsonLayout
from sdcor_spark.inputs.text.spans import Span, content_of, contents_of_lines
from sdcor_spark.storage.filesystems import Stores

Layout = CsvLayout | JsonLayout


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

    def with_columns(
        self, parsed: Mapping[str, pa.DataType], conversions: Iterable[Conversion | None]
    ) -> Self:
        """From a reader whose only columns are those that the folders spell."""
        by_name, taken = {each.name: each for each in conversions if each}, set(map(str.lower, parsed))
        own = [
            pa.field(name, by_name[name](pa.nulls(0, kind)).type if name in by_name else kind)
            for name, kind in parsed.items()
        ]
        keys = [field for field in self.schema if field.name.lower() not in taken]
        return replace(self, parsed=parsed, conversions=by_name, schema=pa.schema(own + keys))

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
                yield from self.converted(table, span.file, schema)
        except (Misread, pa.ArrowInvalid, pa.ArrowTypeError):  # The survey met none of these.
            raise _changed(self.uris[span.file]) from None

    def converted(self, table: pa.Table, file: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """From rows as their layout gives them."""
        for batch in filter(len, table.to_batches()):
            found = dict(zip(batch.schema.names, batch.columns, strict=True))
            arrays = [self._values(each, found, file, len(batch)) for each in schema]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _values(self, column: pa.Field, found: Mapping[str, pa.Array], file: int, rows: int) -> pa.Array:
        if column.name not in self.parsed:
            return pa.repeat(self.keys[file][column.name], rows)
        if (values := found.get(column.name)) is None:
            return pa.nulls(rows, column.type)
        return self.conversions[column.name](values) if column.name in self.conversions else values


def _changed(uri: str) -> InputError:
    return InputError(f"{shown(uri)} changed during the scan. Run again when nothing is rewriting the input.")
