import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.text.csv_layout import MAX_COLUMNS, sniff
from sdcor_spark.inputs.text.decoding import Head


def layout_of(text, **options):
    return sniff(Head.of(text.encode(), options), options, "table.csv")


@given(
    width=st.integers(2, 6),
    values=st.lists(st.floats(-1e6, 1e6), min_size=24, max_size=24),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["none", "bare", "padded"]),
    decimal_comma=st.booleans(),
)
def test_the_separator_and_header_are_found_however_a_table_is_saved(
    width, values, separator, line_end, quoting, title, decimal_comma
):
    names = tuple(f"column {n}" for n in range(width))
    cells = [f"{value:.2f}".replace(".", "," if decimal_comma else ".") for value in values]
    above = {"none": [], "bare": [["Sales"], []], "padded": [["Sales"] + [""] * (width - 1), [""] * width]}
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([*above[title], names, *(cells[n * width : (n + 1) * width] for n in range(4))])
    layout = layout_of(stream.getvalue())
    assert (layout.dialect.separator, layout.names) == (separator, names)
    assert layout.top.count("\n") == len(above[title]) + 1


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# Exported: today\n# Source: shop\na,b\n1,2\n3,4\n5,6\n", ("a", "b")),
        ("sep=;\na;b;c\n1;2;3\n", ("a", "b", "c")),
        ("Details,,Values,\na,b,c,d\n1,2,3,4\n", ("a", "b", "c", "d")),
        ("Report, 2024\na;b;c\n1,5;2;3\n2,5;3;4\n", ("a", "b", "c")),
        (",a\n0,1.5\n", ("Unnamed: 0", "a")),
        ("country,2020,2021\nPeru,1,2\n", ("country", "2020", "2021")),
        ("id,400.5\n1,2\n", ("id", "400.5")),
        ("a,b\n1,padded\0\n", ("a", "b")),
        ("a\n1.5\n2.5\n", ("a",)),
        ("a\tb\nr1\t1\t2\nr2\t3\t4\n", ("Unnamed: 0", "a", "b")),
        ('Cars\n\n"a","b"\n"1",1.5,2\n"2",3.5,4\n', ("Unnamed: 0", "a", "b")),
        ("Report,2024\ncountry,2020,2021\nPeru,1,2\nChad,3,4\n", ("country", "2020", "2021")),
    ],
)
def test_the_header_is_told_from_what_lies_above_and_below_it(text, names):
    assert layout_of(text).names == names


@pytest.mark.parametrize(
    ("row", "is_units"),
    [
        (",kg,°C", True),
        ("yyyy-mm-dd,[m/s],1/min", True),
        ("-,mm,mm", True),
        (",%,", True),
        ("2024-01-01,error,error", False),
        (",#DIV/0!,#REF!", False),
        (",NA,NA", False),
        (",kg,5", False),
        ("Monday,error,", False),
    ],
)
def test_a_row_of_units_is_told_from_a_row_of_bad_values(row, is_units):
    top = layout_of(f"day,a,b\n{row}\n2024-01-02,1.5,2\n2024-01-03,2.5,3\n").top
    assert top == "day,a,b\n" + f"{row}\n" * is_units


def test_backslashes_escape_quotes_only_where_they_are_used_so():
    assert layout_of('a,b\n"x \\"y\\", z",1\nq,2\n').dialect.escape == "\\"
    assert layout_of('a,p,b\n1,"C:\\dir\\",2\n3,"D:\\x",4\n').dialect.escape is None


def test_skip_rows_overrules_a_title_that_looks_like_a_header():
    assert layout_of("From,To\na,b\n1,2\n", skiprows="1").names == ("a", "b")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1,2.5\n3,4.5\n", "header=false"),
        ("Peru,7\nChad,8\n", "header=false"),
        ("Region:,North\nPeriod:,Q1\n\nname,amount\nx,1\n", "may be 'name, amount'.*skipRows=3"),
        ("a\n1,5\n2,5\n", "option sep"),
        ("a\tb\n0.5\t1\t2\n1.5\t3\t4\n", "names all its 3 columns"),
        ('a,b\n1,x\n2,"cut', "ends inside a quoted cell.*'2,cut'"),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)), "the limit is 20,000"),
    ],
    ids=["numbers", "no header", "wide titles", "one column", "short header", "open quote", "too wide"],
)
def test_a_doubtful_top_is_refused_and_not_guessed(text, complaint):
    with pytest.raises(InputError, match=complaint):
        layout_of(text)
