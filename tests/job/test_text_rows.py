"""The parsers of CSV and JSON against Python's own, with no Spark."""

import csv
import io
import json
from itertools import pairwise
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.inputs.text import csv_layout, decoding, json_rows
from sdcor_spark.inputs.text.decoding import Head, Misread, decoded
from sdcor_spark.inputs.text.spans import Span, content_of
from sdcor_spark.storage.filesystems import Stores, locate


def in_blocks(layout, data, size, wanted=None):
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    with patch.object(decoding, "BLOCK_BYTES", 2 * size):
        return [table for table, _ in layout.tables(decoded(chunks, layout.encoding), True, wanted)]


def csv_rows(text, size=1 << 20, **options):
    layout = csv_layout.sniff(Head.of(text.encode(), options), options, "table.csv")
    tables = in_blocks(layout, text.encode(), size)
    return [tuple(row.values()) for table in tables for row in table.to_pylist()]


@given(
    cells=st.lists(st.text('a1 ,;"\né\\#', max_size=6), min_size=2, max_size=24),
    separator=st.sampled_from([",", "\t", "||"]),
    pad=st.sampled_from(["", "  "]),
    escape=st.sampled_from('"\\'),
    line_end=st.sampled_from(["\n", "\r\n"]),
    size=st.integers(40, 200),
)
def test_any_quoted_cells_come_back_wherever_the_blocks_end(cells, separator, pad, escape, line_end, size):
    def quoted(cell):
        cell = cell.replace("\\", "\\\\") if escape == "\\" else cell
        return pad + '"' + cell.replace('"', escape + '"') + '"' + pad

    rows = list(zip(cells[::2], cells[1::2], strict=False))
    lines = [["a", "b", "n"], *([*map(quoted, row), f"{pad}{n}"] for n, row in enumerate(rows))]
    text = '# a comment,"open\n' + line_end.join(map(separator.join, lines))
    found = csv_rows(text, size, sep=separator, escape=escape, comment="#", header="true", skiprows="0")
    assert found == [(a or None, b or None, str(n)) for n, (a, b) in enumerate(rows)]


@given(st.lists(st.text('ab,"\n', min_size=1, max_size=5), min_size=1, max_size=20), st.integers(8, 60))
def test_what_pythons_writer_writes_is_read(cells, size):
    rows = [(cell, str(n)) for n, cell in enumerate(cells)]
    csv.writer(stream := io.StringIO()).writerows([("x", "n"), *rows])
    assert csv_rows(stream.getvalue(), size, sep=",", header="true", skiprows="0") == rows


def test_headers_titles_and_empty_rows_further_down_are_no_data():
    page = "Sales\nx,y\n1,2\n,\n  \n"
    assert csv_rows(page + "\ufeff" + page + "x,3\n\x1a") == [("1", "2"), ("1", "2"), ("x", "3")]


@pytest.mark.parametrize(
    ("null", "gaps"), [("-200", 4), ("-200.0", 4), ("-200,00", 4), ("-200.5", 2), ("-20", 0), ("none", 1)]
)
def test_a_number_that_stands_for_a_gap_is_one_in_any_spelling(null, gaps):
    cells = ["-200", "-200.0", "-200.000", "-200,0", "-200.5", "-200.50", "-2000", "none"]
    rows = csv_rows("n;x\n" + "".join(f"1;{cell}\n" for cell in cells), nullvalue=null)
    assert sum(x is None for _, x in rows) == gaps


@given(st.lists(st.binary(max_size=9), max_size=12), st.sets(st.integers(1, 90), max_size=6))
def test_spans_share_out_every_line_once_wherever_they_are_cut(tmp_path_factory, lines, cuts):
    (path := tmp_path_factory.getbasetemp() / "lines").write_bytes(data := b"\n".join(lines))
    spans = [Span(0, *ends) for ends in pairwise([0, *sorted(cuts), 1000])]
    parts = [b"".join(content_of(span, str(path), Stores([str(path)], locate)))[:-1] for span in spans]
    assert b"".join(parts) == data
    assert all(part.endswith(b"\n") for part in [*filter(None, parts)][:-1])


FRACTIONS = st.floats(allow_nan=False) | st.integers(-99, 99)
RECORDS = st.lists(
    st.fixed_dictionaries(
        {"n": st.integers(-(2**63), 2**63 - 1)},
        optional={
            "x": st.none() | FRACTIONS,
            "text": st.none() | st.text(max_size=4) | st.sampled_from(["2024-01-15", "}, {"]),
            "objects": st.lists(st.just({"k": 1}), max_size=3),
            "list": st.none() | st.lists(st.none() | FRACTIONS, max_size=3),
            "object": st.none()
            | st.fixed_dictionaries({"at": st.just("2024-01-15T10:00:00"), "ok": st.booleans()}),
        },
    ),
    min_size=1,
    max_size=12,
)
SAVED = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "indented": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
    "array": json.dumps,
    "indented array": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
}


def json_records(text, size=1 << 20):
    layout, kind = json_rows.JsonLayout("utf-8", False), pa.null()
    for table in in_blocks(layout, text.encode(), size):
        kind = json_rows.merged(kind, pa.struct(table.schema))
    wanted = pa.schema(json_rows.with_leaves(kind, lambda leaf: pa.string() if leaf == pa.null() else leaf))
    return [row for table in in_blocks(layout, text.encode(), size, wanted) for row in table.to_pylist()]


@pytest.mark.parametrize("form", SAVED)
@given(records=RECORDS, size=st.integers(5, 400))
def test_any_records_come_back_wherever_the_blocks_end(form, records, size):
    keys = {key: None for record in records for key in record}
    assert json_records(SAVED[form](records), size) == [keys | record for record in records]


def test_a_key_of_several_types_and_a_number_too_long_become_text_and_lose_nothing():
    text = '{"a": 1.5, "b": 18446744073709551617}\n{"a": {"x": [true]}, "b": 1}\n{"a": "word"}\n'
    assert json_records(text) == [
        {"a": "1.5", "b": "18446744073709551617"},
        {"a": '{"x":[true]}', "b": "1"},
        {"a": "word", "b": None},
    ]


@pytest.mark.parametrize(
    "text", ['[{"a": 1},\n{"a": 2}', '{"a": 1}\nnull\n', '{"a": 1} 2', "[1, 2]", '{"a": ' * 5000]
)
def test_what_is_no_whole_object_is_refused(text):
    with pytest.raises(Misread):
        json_records(text)
