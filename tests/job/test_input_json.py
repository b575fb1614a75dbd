import json

import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.inputs import read_input
from tests.job.both_readers import rows_of

RECORDS = [
    {"a.id": 2**53 + 1, "amount": 1.5, "count": 1, "zip": "98765"},
    {"a.id": 2**53 + 3, "amount": "n/a", "count": "2", "zip": "10001"},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def read(spark, tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "a.JSONL").write_text(text, encoding)
        return read_input(spark, str(tmp_path / "a.JSONL"), options=options)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(LINES, "utf-8-sig"), (json.dumps(RECORDS, indent=2), "utf-8")],
    ids=["lines", "array"],
)
def test_numbers_stay_numbers_and_quoted_keys_stay_text(read, text, encoding):
    opened = read(text, encoding)
    assert opened.frame.dtypes == [
        ("a.id", "bigint"),
        ("amount", "double"),
        ("count", "bigint"),
        ("zip", "string"),
    ]
    assert rows_of(opened) == [(2**53 + 1, 1.5, 1, "98765"), (2**53 + 3, None, 2, "10001")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (LINES + '{"count": 3, "zi', r"""a.JSONL has a record .*'\{"count": 3, "zi'.*truncated"""),
        ('{"amount": 1}\n{"Amount": 2}\n', "'Amount' and 'amount', which differ only in letter case"),
        ('{"v": [{"x": 1}]}\n{"v": [{"X": 2}]}\n', "'X' and 'x'"),
        (LINES + '{"count": 1}{"count": 2}\n', "a.JSONL has several JSON values in one line"),
        ('{"count": 1}, {"count": 2}\n', "several JSON values in one line"),
        (json.dumps(RECORDS, indent=2) * 2, "several JSON values in one line"),
        ("\n", "holds no records"),
    ],
    ids=[
        "truncated",
        "letter case",
        "nested letter case",
        "run together",
        "commas",
        "two arrays",
        "blank",
    ],
)
def test_what_cannot_be_read_is_named(read, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_folder_of_arrays_is_read_whole(spark, tmp_path, indent):
    records = [{"note": "}{", "v": [{"x": float("nan")}, {"x": 1.0}]}] * 2
    for name in ("a.json", "b.json"):
        (tmp_path / name).write_text(json.dumps(records, indent=indent), "utf-8-sig")
    assert read_input(spark, str(tmp_path)).frame.count() == 4


@pytest.mark.parametrize("above", ["", LINES * 150], ids=["in the head", "below it"])
def test_text_that_is_not_utf8_is_named(read, above):
    with pytest.raises(InputError, match=r"a.JSONL is not UTF-8 text, as in .*K\ufffdln"):
        read(above + '{"city": "Köln"}\n', "cp1252")


def test_quoted_whole_numbers_are_numbers_unless_they_are_keys(read):
    record = {"items": "3", "order_id": "12345", "shop": "007", "tweet": "1234567890123456789"}
    assert rows_of(read(json.dumps(record))) == [(3, "12345", "007", "1234567890123456789")]


def test_nested_values_times_and_empty_keys_keep_what_spark_gives_them(spark, tmp_path):
    (tmp_path / "a.json").write_text(
        '{"z": {"y": [1, 2.5], "at": "2024-01-15"}, "none": null, "empty": {}, "list": [], "v": [1, "2"]}\n'
    )
    (tmp_path / "b.json").write_text('{"z": null, "ok": true, "v": null}\n{"v": ["NA", 3]}')
    opened, by_spark = read_input(spark, str(tmp_path)), spark.read.json(str(tmp_path))
    assert dict(opened.frame.dtypes) == dict(by_spark.dtypes) | {"v": "array<bigint>"}
    assert opened.frame.drop("v").exceptAll(by_spark.drop("v")).isEmpty()
    assert sorted(repr(row[3]) for row in rows_of(opened)) == ["None", "[1, 2]", "[None, 3]"]


def test_a_word_among_numbers_keeps_its_columns_text(read):
    opened = read('{"n": 1, "v": [1.5]}\n{"n": "many", "v": ["x"]}\n')
    assert list(map(tuple, opened.frame.collect())) == [("1", ["1.5"]), ("many", ["x"])]
