import bz2
import gzip
from datetime import date, datetime
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from sdcor_spark import scan
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.text import cache, decoding, spans
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.direct.refusals import NeedsSpark
from tests.job.both_readers import direct_rows, out_of_reach, rows_of
from tests.viewfs import mounted_lake

CLEAN = (
    "id,zip,amount,items,ok,day,city\n"
    "9007199254740993,01234,1234.5,3,true,2024-01-15,Zürich €\n"
    "9007199254740995,00501,-20.25,,false,2024-02-01,São Paulo\n"
    "9007199254740997,98765,0.125,1200,true,2024-03-20,Köln\n"
)
TYPES = [
    ("id", "bigint"),
    ("zip", "string"),
    ("amount", "double"),
    ("items", "bigint"),
    ("ok", "boolean"),
    ("day", "date"),
    ("city", "string"),
]
ROWS = [
    (9007199254740993, "01234", 1234.5, 3, True, date(2024, 1, 15), "Zürich €"),
    (9007199254740995, "00501", -20.25, None, False, date(2024, 2, 1), "São Paulo"),
    (9007199254740997, "98765", 0.125, 1200, True, date(2024, 3, 20), "Köln"),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("1234,5", "1.234,5").replace("1200", "1.200")
UNTIDY = CLEAN.replace(",,", ",N/A,").replace(",", " , ").replace("true", "TRUE").replace("-20.", "−20.")
SAVED = {
    "clean.csv": CLEAN.encode(),
    "german_excel.CSV": ("Umsatz März;;;;;;\n;;;;;;\n" + GERMAN + ";;;;;;\n")
    .replace("\n", "\r\n")
    .encode("utf-8-sig"),
    "big_endian.csv": CLEAN.encode("utf-16-be"),
    "excel_unicode.tsv": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "titled.csv.gz": gzip.compress(
        ("Sales\n\n" + CLEAN.replace(",", "|").replace("\n", "|\n  \n")).encode("utf-8-sig")
    ),
    "untidy.csv.bz2": bz2.compress(UNTIDY.encode()),
}
# Longer than the head that is sniffed.
LONG = "n,amount,note\n" + "".join(f"{n},{n * 3},word\n" for n in range(300))


@pytest.fixture
def read(spark, tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        opened = read_input(spark, str(tmp_path / name), options=options)
        return opened.frame.dtypes, rows_of(opened)

    return read


@pytest.mark.parametrize("name", SAVED)
def test_a_csv_reads_the_same_however_it_was_saved(read, name):
    assert read(SAVED[name], name) == (TYPES, ROWS)


def test_keys_names_times_and_a_saved_index_stay_as_they_were(read):
    types, rows = read(
        ",a.b `c`,long,phone,at,x,X\n"
        "0,9223372036854775807,9223372036854775808,+4915112345678,2024-03-31 02:30:00,inf,NA\n"
        '1,-1,12,+4915112345679,2024-04-01,1e3,"say ""no"", #1"\n'
    )
    assert [name for name, _ in types] == ["Unnamed: 0", "a.b `c`", "long", "phone", "at", "x", "X.1"]
    assert rows == [
        (0, 2**63 - 1, str(2**63), "+4915112345678", datetime(2024, 3, 31, 2, 30), float("inf"), "NA"),
        (1, -1, "12", "+4915112345679", datetime(2024, 4, 1), 1000.0, 'say "no", #1'),
    ]


def test_grouped_digits_are_numbers_and_addresses_are_not(read):
    types, rows = read('"n ";x;ip\n1.234.567;"\u00a01 234,5";192.168.100.200\n12;-;192.168.100.201\n')
    assert types == [("n", "bigint"), ("x", "double"), ("ip", "string")]
    assert rows == [(1234567, 1234.5, "192.168.100.200"), (12, None, "192.168.100.201")]


def test_money_and_percentages_are_the_numbers_that_a_spreadsheet_shows_so(read):
    assert read('a,b\n"($1,200.50)",7.3%\n $ -  ,-5 %\n-$3,N/A\n')[1] == [
        (-1200.5, 0.073),
        (0, -0.05),
        (-3, None),
    ]
    assert read("a;b\n1.200,50 €;7,5%\n-3\u00a0€;8%\n")[1] == [(1200.5, 0.075), (-3, 0.08)]


def test_keys_codes_and_sizes_keep_their_spelling(read):
    lines = "536365,1.10,8 GB,38,0.8\n" * 20 + "C536379,1.1,16 GB,XL,1\n" * 5
    rows = read("InvoiceNo,version,ram,size,mach_number\n" + lines)[1]
    assert rows[19:21] == [("536365", "1.10", "8 GB", "38", 0.8), ("C536379", "1.1", "16 GB", "XL", 1.0)]


def test_a_key_that_pandas_wrote_with_a_gap_is_still_a_number(read):
    assert read("store_id,x\n3.0,1\n,2\n")[1] == [(3, 1), (None, 2)]


def test_a_fraction_an_accent_and_a_line_break_below_the_head_are_all_read(read):
    types, rows = read((LONG + '300,0.5,"café\nnoir"\n').encode("cp1252"), encoding="Windows-1252")
    assert types[1] == ("amount", "double")
    assert (len(rows), rows[-1]) == (301, (300, 0.5, "café\nnoir"))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a;b\n1.234;x\n5.678;y\n", r"holds '1.234'.*decimal=\."),
        (LONG + "300,9", r"table.csv has a row with more or fewer cells.*'300,9'.*truncated"),
        ('a,b\n1,"5 inch\n2,x\n3,y\n4,"z"\n', "a quote that is not closed"),
        (bytes(range(256)), "table.csv is not .* text"),
        ("", "table.csv is empty"),
        ("\n\n", "table.csv holds no rows"),
    ],
    ids=[
        "ambiguous",
        "truncated",
        "stray quote",
        "binary",
        "empty",
        "blank",
    ],
)
def test_what_cannot_be_read_is_named(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "#DIV/0!"],
        ["1,5", "2,5", "3.5"],
        ["$5", "$6", "€7"],
        ["5", "6", "7%"],
        ["5", "6 kg"],
        ["9007199254740993", "9.0072E+15"],
    ],
)
def test_a_cell_that_is_no_number_like_the_others_keeps_its_columns_text(read, cells):
    assert read("a;b\n" + "".join(f"{each};x\n" for each in cells))[1] == [(each, "x") for each in cells]


def test_options_settle_what_is_ambiguous(read):
    assert read("1.234;7\n5.678;x\n", header="false", decimal=",", textColumns="f1")[1] == [
        (1234, "7"),
        (5678, "x"),
    ]


def test_a_row_that_equals_pandas_default_header_is_kept(read):
    assert read("0,1\n5,6\n0,1\n")[1] == [(5, 6), (0, 1)]


def test_a_truncated_archive_is_named(read):
    archive = gzip.compress("".join(f"{n},{n**3}\n" for n in range(20_000)).encode())
    with pytest.raises(InputError, match=r"cut.csv.gz .*cut short"):
        read(archive[:-2000], "cut.csv.gz", header="false")


def test_files_of_a_folder_are_matched_by_column_name(spark, tmp_path):
    for name, text in {
        "day=1/a.csv": "Monday,\nx,y\n1,2.5\n",
        "day=2/b.csv": "Tuesday,\nx,y\n3,4.5\n",
        "day=3/c.CSV": "z;y;x\nnew;6.5;5\n",
        "day=3/empty.csv": "",
        "day=3/README.md": "Notes",
        "day=4/d.csv": "x,y\nbroken\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    frame = read_input(spark, str(tmp_path), where="day < 4").frame
    assert frame.columns == ["x", "y", "z", "day"]
    assert sorted(map(tuple, frame.collect())) == [(1, 2.5, None, 1), (3, 4.5, None, 2), (5, 6.5, "new", 3)]
    assert read_input(spark, str(tmp_path / "day=[12]"), where="x > 2").frame.collect() == [(3, 4.5, 2)]


@pytest.mark.parametrize(
    ("city", "encoding", "above"),
    [("Łódź", "cp1250", ""), ("Plzeň", "cp1250", LONG), ("Köln €", "cp1252", ""), ("Москва", "cp1251", "")],
    ids=["Polish", "Czech below the head", "German", "Russian"],
)
def test_a_legacy_encoding_is_never_guessed_and_is_read_once_named(read, city, encoding, above):
    content = f"{above or LONG[:14]}1,2,{city}\n".encode(encoding)
    with pytest.raises(InputError, match=r"table.csv is not UTF-8 text, as in '.*1,2,.*encoding=windows"):
        read(content)
    assert read(content, encoding=encoding)[1][-1] == (1, 2, city)


def test_each_file_of_a_folder_keeps_its_own_form_of_unicode(spark, tmp_path):
    (tmp_path / "a.csv").write_text("n,city\n1,K\ufffdln\n", "utf-8")
    (tmp_path / "b.csv").write_text("n,city\n2,Köln\n", "utf-16")
    rows = read_input(spark, str(tmp_path)).frame.collect()
    assert sorted(map(tuple, rows)) == [(1, "K\ufffdln"), (2, "Köln")]
    (tmp_path / "c.csv").write_text("n,city\n3,Köln\n", "cp1252")
    with pytest.raises(InputError, match=r"c.csv is not UTF-8"):
        read_input(spark, str(tmp_path))


def test_quotes_escaped_as_spark_writes_them_are_read_below_the_head(read):
    assert read(LONG + '300,1,"a \\"b\\", c"\n')[1][-1] == (300, 1, 'a "b", c')
    assert read(LONG + '300,1,"a \\"b\\" c"\n')[1][-1] == (300, 1, 'a "b" c')


def test_row_labels_with_no_name_a_row_of_units_and_a_number_for_gaps_are_understood(read):
    assert read('"mpg","hp"\n"Fiat",32.4,66\n"Volvo",21.4,109\n') == (
        [("Unnamed: 0", "string"), ("mpg", "double"), ("hp", "bigint")],
        [("Fiat", 32.4, 66), ("Volvo", 21.4, 109)],
    )
    assert read("co,temp\nmg/m3,°C\n2.5,-200\n-200.0,13\n", nullValue="-200")[1] == [(2.5, None), (None, 13)]


def test_times_keep_their_instant_and_every_microsecond(spark, tmp_path):
    (tmp_path / "a.csv").write_text(
        "n,local,zoned\n1,9999-12-31T23:59,2024-01-01 05:30:00.000001000+0530\n2,NA,1970-01-01T00:00:00Z\n"
    )
    opened = read_input(spark, str(tmp_path))
    assert list(map(tuple, opened.frame.selectExpr("string(local)", "unix_micros(zoned)").collect())) == [
        ("9999-12-31 23:59:00", 1704067200_000001),
        (None, 0),
    ]


@pytest.fixture(params=["PyArrow reaches them", "only Spark does"])
def cut_files(request, spark, monkeypatch):
    """Both readers cut a file of a few thousand bytes."""
    monkeypatch.setattr(spans, "SPAN_BYTES", 1500)
    if request.param == "only Spark does":
        monkeypatch.setattr(spans, "StoreAccess", out_of_reach)
    with configured(spark, {"spark.sql.files.maxPartitionBytes": "2500"}):
        yield request.param == "PyArrow reaches them"


def test_large_files_are_cut_unless_a_cut_could_fall_inside_a_row(spark, tmp_path, cut_files):
    note = "\n" * 3000 + "1,2,three"
    (tmp_path / "a.csv").write_text(LONG)
    (tmp_path / "b.csv").write_text(LONG + f'300,1,"{note}"\n')
    (tmp_path / "c.csv").write_text(LONG, "utf-16")
    opened = read_input(spark, str(tmp_path))
    expected = sorted([(n, 3 * n, "word") for n in range(300)] * 3 + [(300, 1, note)])
    assert (sorted(map(tuple, opened.frame.collect())), opened.rows) == (expected, len(expected))
    if cut_files:
        assert [piece.file for piece in opened.pieces(opened.frame, None)[1]] == [0, 0, 0, 1, 2]
        assert sorted(tuple(row.values()) for row in direct_rows(opened)) == expected
    else:
        with pytest.raises(NeedsSpark):
            direct_rows(opened)


def test_a_broken_row_deep_in_a_cut_file_is_named(spark, tmp_path, cut_files):
    (tmp_path / "a.csv").write_text(LONG + "300,9\n" + LONG)
    with pytest.raises(InputError, match=r"a.csv has a row with more or fewer cells.*'300,9'"):
        read_input(spark, str(tmp_path))


def test_files_on_a_store_that_pyarrow_lacks_are_scanned_with_their_folders(spark, tmp_path):
    for token, header in {"007": "x,y", "7": "y,x"}.items():
        (tmp_path / f"in put/token={token}").mkdir(parents=True)
        rows = [f"{n % 7},{n % 5 + 100}" if token == "007" else f"{n % 5 + 100},{n % 7}" for n in range(99)]
        (tmp_path / f"in put/token={token}/a.csv").write_text("\n".join([header, *rows]))
    with mounted_lake(spark, tmp_path) as lake:
        summary = scan(spark, f"{lake}/in put", tmp_path / "out", report=False)
    assert "PyArrow cannot reach" in summary["reader_reason"]
    scores = pd.read_parquet(tmp_path / "out/scores")
    assert scores.groupby("token").x.agg(["max", "size"]).values.tolist() == [[6, 99], [6, 99]]


def test_a_codec_that_only_spark_has_is_read_by_spark(spark, tmp_path):
    spark.range(0, 3, 1, 1).write.csv(str(tmp_path / "t"), header=True, compression="deflate")
    assert [row.id for row in read_input(spark, str(tmp_path / "t")).frame.collect()] == [0, 1, 2]


def test_a_file_that_changes_after_its_check_is_named(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "is_local", lambda spark: False)  # On one machine, it is not read again.
    for after in ("x,y\n1,2\n", "x,y\n1,2\n3,word\n", "y,x\n1,2\n3,4\n"):
        (tmp_path / "a.csv").write_text("x,y\n1,2\n3,4\n")
        opened = read_input(spark, str(tmp_path))
        (tmp_path / "a.csv").write_text(after)
        with pytest.raises(InputError, match=r"a.csv changed"), opened.guard.explaining():
            direct_rows(opened)


def test_a_mistyped_option_is_refused_and_sparks_own_change_nothing(read):
    with pytest.raises(InputError, match=r"no option 'nullvalues'. Did you mean 'nullValue'"):
        read(CLEAN, nullValues="-200")
    assert read(CLEAN, inferSchema="true", mode="PERMISSIVE", dateFormat="yyyy-MM-dd") == (TYPES, ROWS)


@pytest.mark.parametrize("span_bytes", [1_500, 1 << 20])
@pytest.mark.parametrize(
    ("late", "values"),
    [("2.5", [399.0, 2.5]), ("007", ["399", "007"]), ("nan", [399, None]), ("12 oz", ["399", "12 oz"])],
)
def test_a_late_cell_decides_how_the_rows_before_it_are_read(
    spark, tmp_path, monkeypatch, span_bytes, late, values
):
    for module in decoding, spans:
        monkeypatch.setattr(module, "BLOCK_BYTES", 400)
    monkeypatch.setattr(spans, "SPAN_BYTES", span_bytes)
    lines = (f"{row},{cell}\n" for row, cell in enumerate([*range(400), late, *range(100)]))
    (path := tmp_path / "in.csv").write_text("row,size\n" + "".join(lines))
    rows = sorted(rows_of(read_input(spark, str(path))))
    assert [size for _, size in rows[399:401]] == values


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_scratch_disk_loses_no_row(spark, tmp_path, monkeypatch):
    (path := tmp_path / "in.csv").write_text(CLEAN)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(cache.SpanCache, "of", lambda *_: cache.SpanCache(scratch))
    monkeypatch.setattr(
        cache, "uuid4", lambda: (scratch / "full").symlink_to("/dev/full") or Mock(hex="full")
    )
    assert rows_of(read_input(spark, str(path))) == ROWS
    assert not list(scratch.iterdir())
