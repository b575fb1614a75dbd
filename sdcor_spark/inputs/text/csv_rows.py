"""The rows of CSV files that share a layout, as text, with headers and broken rows marked."""

import re
from collections.abc import Collection, Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.text.cells import FILE, REMARK, Remark
from sdcor_spark.inputs.text.csv_layout import MAX_COLUMNS, CsvLayout, Row, is_number
from sdcor_spark.inputs.text.text_files import recoding, spark_encoding

# The line itself, where it has more or fewer cells than the header.
RAW_ROW = "sdcor_raw_row"


def read_rows(
    files: Files, uris: Sequence[str], layout: CsvLayout, cells: Sequence[str], options: Mapping[str, str]
) -> DataFrame:
    """`cells` names the columns. Titles and empty rows are left out."""
    # Spark cannot skip lines, so a header is known by its cells, unless a row of data could equal it.
    header = layout.header or ()
    like_data = len(header) == 1 or all(map(is_number, filter(None, header)))
    by_position = bool(header) and like_data and not layout.titles
    schema = StructType([StructField(name, StringType()) for name in (*cells, RAW_ROW)])
    rows = files.load("csv", _spark_options(layout, options, by_position), schema, only=uris)
    rows = rows.withColumn(FILE, F.col("_metadata.file_path"))
    if letters := recoding(layout.encoding):
        rows = rows.withColumns({name: F.translate(name, *letters) for name in schema.names})
    separator = "".join(rf"\x{{{ord(sign):x}}}" for sign in layout.separator)
    broken = F.col(RAW_ROW).isNotNull()
    if layout.multiline and len(cells) > 1:
        # A stray quote in the last column takes the rows below into one cell, and no cell goes missing.
        row = rf"\n(?:[^{separator}\n]*+[{separator}](?! )){{{min(len(cells) - 1, 20)}}}[^\n]*+"
        broken |= F.col(cells[-1]).rlike(row * 2)
    is_header = _is_one_of(cells, [] if by_position else [header])
    remark = F.when(is_header, int(Remark.HEADER)).when(broken, int(Remark.BROKEN))
    # An overlong row whose first cells are empty is broken, not empty.
    has_values = F.coalesce(*cells).isNotNull() | F.col(RAW_ROW).rlike(rf'[^\s"\x00{separator}]')
    return rows.where(has_values & ~_is_one_of(cells, layout.titles)).withColumn(REMARK, remark)


def _spark_options(layout: CsvLayout, given: Mapping[str, str], skip_header: bool) -> dict[str, str]:
    usual = {
        "ignoreleadingwhitespace": "true",
        "ignoretrailingwhitespace": "true",
        "maxcolumns": str(2 * MAX_COLUMNS),
    }
    settled = {
        "sep": layout.separator,
        "quote": layout.quote,
        "escape": layout.escape,
        "encoding": spark_encoding(layout.encoding),
        "multiline": str(layout.multiline),
        "header": str(skip_header),
        "mode": "PERMISSIVE",
        "enforceschema": "true",
        "columnnameofcorruptrecord": RAW_ROW,
    }
    # Databricks has a skipRows of its own, which would skip the titles a second time.
    return usual | {name: value for name, value in given.items() if name != "skiprows"} | settled


def _is_one_of(cells: Sequence[str], rows: Collection[Row]) -> Column:
    """Whether a row has the same filled cells as one of these. The first cell settles it for nearly all."""
    filled = [cut for row in rows if (cut := [cell for cell in row[: len(cells)] if cell])]
    if not filled:
        return F.lit(False)
    starts_alike = F.trim(F.coalesce(*cells, F.lit(""))).isin([row[0] for row in filled])
    joined = F.regexp_replace(F.concat_ws("\x1f", *cells), r"\s", "")
    return starts_alike & joined.isin([re.sub(r"(?a)\s", "", "\x1f".join(row)) for row in filled])
