"""CSV files, read by Spark as text, checked in one pass, and then given their types."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved, shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.text.cells import FILE, REMARK, Remark
from sdcor_spark.inputs.text.column_types import ColumnTypes, text_columns
from sdcor_spark.inputs.text.csv_layout import CsvLayout, sniff
from sdcor_spark.inputs.text.csv_rows import RAW_ROW, read_rows
from sdcor_spark.inputs.text.survey import Survey
from sdcor_spark.inputs.text.text_files import read_head, require_utf8, spark_encoding
from sdcor_spark.spark.names import column

MAX_LAYOUTS = 50


def read_csv(files: Files, options: Mapping[str, str], where: str | None) -> tuple[DataFrame, int]:
    """The table, and its number of rows if there is no condition."""
    sniffed = (layout for uri in files.uris if (layout := _sniff(files, uri, options)))
    if (first := next(sniffed, None)) is None:
        raise InputError(f"{files.source} holds no rows. Export it again.")
    table = _Table(files, dict.fromkeys(files.uris, first), options, where)
    if (layouts := table.own_layouts()) != table.layouts:
        table = _Table(files, layouts, options, where)
    table.require_decoded()
    if broken := table.broken_row():
        # Below the head there may be a quoted line break, or a quote escaped as Spark's own writer does it.
        escaped = '\\"' in broken.text and "escape" not in options
        layouts = {
            uri: replace(layout, multiline=True, escape="\\" if escaped else layout.escape)
            for uri, layout in table.layouts.items()
        }
        if layouts == table.layouts or (table := _Table(files, layouts, options, where)).has_broken_rows():
            broken = table.broken_row() or broken
            raise InputError(
                f"{shown(broken.uri)} has a row with {broken.problem}: {broken.text.strip()[:120]!r}. "
                "If the file is truncated, export it again; otherwise correct the row."
            )
    return table.typed(), sum(count for (_, remark), count in table.survey.rows.items() if not remark)


def _sniff(files: Files, uri: str, options: Mapping[str, str]) -> CsvLayout | None:
    return sniff(read_head(files, uri, options), options, shown(uri))


class _BrokenRow(NamedTuple):
    uri: str
    text: str
    problem: str


class _Table:
    """The files as text under given layouts, and the survey of them."""

    def __init__(
        self, files: Files, layouts: Mapping[str, CsvLayout], options: Mapping[str, str], where: str | None
    ) -> None:
        self.files, self.layouts, self.options = files, layouts, options
        groups: dict[CsvLayout, list[str]] = {}
        for uri, layout in layouts.items():
            groups.setdefault(replace(layout, titles=()), []).append(uri)
        if len(groups) > MAX_LAYOUTS:
            raise InputError(
                f"{files.source} holds more than {MAX_LAYOUTS} kinds of CSV file. Narrow it with a glob."
            )
        spellings = {name.lower(): name for layout in reversed(groups) for name in layout.names}
        self.names = list(
            dict.fromkeys(spellings[name.lower()] for layout in groups for name in layout.names)
        )
        parts = [self._rows(layout, uris) for layout, uris in groups.items()]
        rows = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), parts)
        ours = {FILE, REMARK, RAW_ROW, *map(cell_name, range(len(self.names)))}
        self.partitions = [
            name for name in rows.columns if name not in ours and name.lower() not in spellings
        ]
        if where and self.partitions and not re.search(r"(?i)\brand\w*\s*\(", where):
            # A condition on partition columns alone spares the other folders from being read.
            # A random one would pick other rows each time.
            with suppress(AnalysisException, ParseException):
                rows = resolved(rows.where(where))
        self.rows = rows
        cells = F.when(F.col(REMARK).isNull(), F.array(*map(cell_name, range(len(self.names)))))
        self.survey = Survey.of(rows, cells, len(self.names))
        self.remarks = self.survey.remarks()

    def own_layouts(self) -> dict[str, CsvLayout]:
        """The layouts again, with a look at each file that may differ from the first."""
        layouts = dict(self.layouts)
        for uri, layout in self.layouts.items():
            found = self.remarks.get(shown(uri))
            # Titles differ from file to file.
            alike = found == ({Remark.HEADER} if layout.header else set()) and not layout.titles
            if found is not None and not alike and len(layouts) > 1:
                layouts[uri] = _sniff(self.files, uri, self.options) or layout
        return layouts

    def require_decoded(self) -> None:
        if doubtful := [
            uri
            for uri, layout in self.layouts.items()
            if shown(uri) in self.survey.undecoded_files and spark_encoding(layout.encoding) == "UTF-8"
        ]:
            require_utf8(self.files, doubtful)

    def has_broken_rows(self) -> bool:
        return any(Remark.BROKEN in found for found in self.remarks.values())

    def broken_row(self) -> _BrokenRow | None:
        if not self.has_broken_rows():
            return None
        broken = self.rows.where(F.col(REMARK) == int(Remark.BROKEN))
        cells = F.concat_ws(",", *map(cell_name, range(len(self.names))))
        uri, raw, text = broken.select(
            FILE, F.col(RAW_ROW).isNotNull(), F.substring(F.coalesce(RAW_ROW, cells), 1, 10_000)
        ).head(1)[0]
        return _BrokenRow(
            uri, text, "more or fewer cells than its header" if raw else "a quote that is not closed"
        )

    def typed(self) -> DataFrame:
        commas = all(layout.separator == "," for layout in self.layouts.values())
        types = ColumnTypes(self.survey, self.options, usual_mark="." if commas else None)
        as_text = text_columns(self.options, self.names)
        columns = [
            (
                F.col(cell_name(position))
                if name in as_text
                else types.typed(position, name, F.col(cell_name(position)))
            ).alias(name)
            for position, name in enumerate(self.names)
            # A separator at the end of each row makes a column with no name and no values.
            if types.tallies[position].cells or not name.startswith("Unnamed: ")
        ]
        return self.rows.where(F.col(REMARK).isNull()).select(*columns, *map(column, self.partitions))

    def _rows(self, layout: CsvLayout, uris: Sequence[str]) -> DataFrame:
        """Cells under their places in `names`, so that files line up by column name."""
        places = {name.lower(): cell_name(position) for position, name in enumerate(self.names)}
        titles = tuple(sorted({title for uri in uris for title in self.layouts[uri].titles}))
        cells = [places[name.lower()] for name in layout.names]
        return read_rows(self.files, uris, replace(layout, titles=titles), cells, self.options)


def cell_name(position: int) -> str:
    return f"sdcor_{position}"
