"""The first pass over text files: it counts their rows and cells, and finds those that fit no layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.text.cache import CachedReader, SpanCache
from sdcor_spark.inputs.text.decoding import Misread, decoded
from sdcor_spark.inputs.text.reading import Layout, TextReader
from sdcor_spark.inputs.text.spans import Contents, Span
from sdcor_spark.inputs.text.survey import CellSurvey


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


@dataclass(frozen=True)
class Surveyor:
    """With `suggest`, it also keeps each span under the types that the cells so far call for.

    If those turn out to be the table's, the span is not parsed again.
    """

    uris: Sequence[str]
    layouts: Mapping[int, Layout]
    wanted: pa.Schema | None
    cache: SpanCache | None
    suggest: Callable[[CellSurvey], TextReader] | None

    def __call__(self, contents: Contents) -> Surveyed:
        found = Surveyed()
        for span, content in contents:
            if span.file in found.faults and found.faults[span.file].start < span.number:
                continue
            try:
                found.spans.append(span._replace(rows=self._rows_of(found, span, content)))
            except Misread as misread:
                found.note(span.file, Fault(span.number, misread.problem, misread.cure))
        return found

    def _rows_of(self, found: Surveyed, span: Span, content: Iterator[bytes]) -> int:
        layout, rows, keep = self.layouts[span.file], 0, None
        with ExitStack() as keeping:
            for table, breaks in layout.tables(
                decoded(content, layout.encoding), not span.number, self.wanted
            ):
                found.survey.count(table, self.uris[span.file])
                if breaks:
                    found.with_line_breaks.add(span.file)
                if table.num_rows and not rows:
                    keep = self._keeper(found.survey, span, keeping)
                if keep:
                    keep(table)
                rows += table.num_rows
        return rows

    def _keeper(
        self, survey: CellSurvey, span: Span, keeping: ExitStack
    ) -> Callable[[pa.Table], None] | None:
        if not (self.cache and self.suggest):
            return None
        try:
            reader = self.suggest(survey)
        except InputError:  # Later cells may settle it.
            return None
        keep = keeping.enter_context(CachedReader(reader, self.cache).keeping(span))
        return lambda table: keep(reader.converted(table, span.file, reader.schema))
